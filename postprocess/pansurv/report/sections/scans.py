"""Scans of one feature at a time."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ... import first_format
from ..blocks import Block, Chart
from ..data import ReportData, once
from ..panels import Axis, Panel, Plot
from ..rows import NO_ROWS, Rows, finite, known, split, values_of, where
from ..style import BLUE, FAINT, MUTED, RED, interval, listed, term_label
from .common import Cells, Scope, listing, per_outcome
from .ratios import FURTHEST, ratio_forest, strongest_first

MOST_SCANS = 6
# A scan of no more features than this is about them, and is drawn across outcomes.
MOST_EXPOSURES = 4


class Scan(NamedTuple):
    """`rows` has the adjusted ratios, or else the crude ones, each for one standard deviation or a level."""

    name: str
    adjustment: str
    rows: pd.DataFrame
    of_outcome: dict[tuple[str, ...], Rows]

    def rows_of(self, outcome: str) -> Rows:
        return self.of_outcome.get((outcome,), NO_ROWS)

    @property
    def is_of_exposures(self) -> bool:
        return bool(self.rows.feature.nunique() <= MOST_EXPOSURES and self.rows.outcome.nunique() > 2)


@once
def scans_of(results: ReportData) -> list[Scan]:
    table, found = known(results.table("associations"), "hazard_ratio"), []
    for name in values_of(table, "scan")[:MOST_SCANS]:
        rows = where(table, scan=name)
        adjustment = "adjusted" if (rows.adjustment == "adjusted").any() else "crude"
        rows = where(rows, adjustment=adjustment)
        if "deviation" in rows:
            lower, upper = rows.lower**rows.deviation, rows.upper**rows.deviation
        else:
            lower, upper = first_format.intervals_per_sd(rows, results.path("scans", name), adjustment)
        rows = rows.assign(ratio=rows.hazard_ratio_per_sd, lower=lower, upper=upper)
        found.append(Scan(name, adjustment, rows, split(rows, "outcome")))
    return found


def adjustment_of(results: ReportData, scan: Scan) -> str:
    columns = results.settings.get(f"scan.{scan.name}", {}).get("adjust", [])
    return (
        f"adjusted for {listed(columns, 8)}" if columns and scan.adjustment == "adjusted" else scan.adjustment
    )


def strongest_panel(most: int, rows: Rows) -> Panel:
    kept = rows[strongest_first(rows)[:most]]
    panel = ratio_forest([*map(term_label, kept["term"])], kept, "Hazard ratio")
    panel.note = f"The {most} smallest p-values of {len(rows):,}" if len(rows) > most else ""
    return panel


def forests(results: ReportData, scope: Scope) -> Iterator[Chart]:
    for scan in scans_of(results):
        if scope.outcome is None and scan.is_of_exposures and scan.rows.term.nunique() == 1:
            continue
        caption = f"One feature at a time, {adjustment_of(results, scan)}, with the smallest p-value on top. Ratios are for one standard deviation of a number or for a level of a category, with 95% confidence intervals."
        panel = partial(strongest_panel, 50 if scope.outcome is None and len(scan.of_outcome) == 1 else 12)
        yield from per_outcome(
            results,
            scope,
            scan.rows_of,
            panel,
            f"scan-{scan.name}",
            f"Hazard ratios of the scan {scan.name}",
            caption,
        )


def blocks(results: ReportData) -> Iterator[Block]:
    everything, cells = Scope([]), Cells(results)
    yield from forests(results, everything)
    shares = known(results.table("selected_features"), "importance")
    for scan in scans_of(results):
        if len(scan.of_outcome) == 1 and not shares.empty:
            model = shares.model.iloc[0]
            if not (
                both := scan.rows.merge(where(shares, model=model)[["outcome", "feature", "importance"]])
            ).empty:
                caption = f"The same ratios for the features that matter most to {model}, beside their share of its mean absolute SHAP value."
                yield Chart(
                    f"scan-{scan.name}-importance",
                    f"Hazard ratios and importance: {scan.name}",
                    caption,
                    partial(beside_importance, both),
                )
        if scan.rows.term.nunique() >= 20:
            caption = f"Each dot is a feature's {scan.adjustment} association, and higher is stronger evidence. Coloured ones pass the scan's correction for many tests."
            yield from per_outcome(
                results,
                everything,
                scan.rows_of,
                volcano,
                f"volcano-{scan.name}",
                f"All associations of the scan {scan.name}",
                caption,
            )
    if not (curved := known(results.table("associations"), "nonlinear_p")).empty:
        yield from listing(
            results,
            "associations",
            curved.drop_duplicates(["scan", "outcome", "feature", "nonlinear_p"]).nsmallest(
                30, "nonlinear_p"
            ),
            "Tests of non-linearity",
            "The 30 smallest p-values at most. A small one is evidence that a curve fits better than a straight line; q is corrected for many tests.",
            {"Scan": cells.text("scan"), "Outcome": cells.outcome, "Feature": cells.text("feature")},
            {"p": cells.p("nonlinear_p"), "q": cells.p("nonlinear_q")},
            "non-linearity",
        )
    if not (pairs := known(results.table("interactions"), "p")).empty:
        yield from listing(
            results,
            "interactions",
            pairs.nsmallest(15, "p"),
            "Interactions",
            "The products of two features with the smallest p-values; q is corrected for many tests.",
            {
                "Scan": cells.text("scan"),
                "Outcome": cells.outcome,
                "Features": lambda row: f"{row['first']} × {row['second']}",
            },
            {
                "Hazard ratio": cells.interval("hazard_ratio", "ratio"),
                "p": cells.p(),
                "q": cells.p("q"),
            },
        )
    gains = known(results.table("gain_in_c"), "gain")
    for name in values_of(gains, "scan")[:MOST_SCANS]:
        caption = "What one feature adds to the C of the scan's adjusting columns, among held-out people, with 95% confidence intervals."
        panel = partial(gain_panel, 50 if where(gains, scan=name).outcome.nunique() == 1 else 12)
        yield from per_outcome(
            results,
            everything,
            partial(gains_of, results, name),
            panel,
            f"gain-{name}",
            f"Gain in C from one feature: {name}",
            caption,
        )


def gains_of(results: ReportData, scan: str, outcome: str) -> Rows:
    return finite(results.rows("gain_in_c", scan=scan, outcome=outcome), "gain")


def gain_panel(most: int, rows: Rows) -> Panel:
    rows = rows[np.argsort(-rows["gain"], kind="stable")[:most]]
    panel = Panel.of_rows("", rows["feature"], Axis("Gain in C"))
    panel.guide(x=0)
    panel.whiskers(rows["gain"], rows["lower"], rows["upper"])
    panel.beside = [interval(row["gain"], row["lower"], row["upper"], "+.3f") for row in rows]
    return panel


def beside_importance(frame: pd.DataFrame) -> Plot:
    rows = frame.sort_values("importance", ascending=False, kind="stable").head(50).to_records(index=False)
    labels = [*map(term_label, rows["term"])]
    shares = Panel.of_rows("", labels, Axis("Share of importance (%)"))
    shares.bars(rows["importance"], MUTED)
    return Plot([ratio_forest(labels, rows, "Hazard ratio"), shares])


def evidence(p: np.ndarray) -> np.ndarray:
    return -np.log10(np.maximum(p, 1e-300))


def volcano(rows: Rows) -> Panel:
    panel = Panel("", Axis("Hazard ratio for one standard deviation or a level", log=True), Axis("−log10 p"))
    panel.guide(x=1)
    shades = np.where(rows["significant"] == "yes", np.where(rows["ratio"] > 1, RED, BLUE), FAINT)
    panel.dots(np.clip(rows["ratio"], 1 / FURTHEST, FURTHEST), evidence(rows["p"]), shades, 3.4)
    return panel
