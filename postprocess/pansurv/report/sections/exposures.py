"""One exposure against every disease."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from ...errors import require_known
from ..blocks import Block, Chart
from ..data import ReportData
from ..panels import Axis, Panel, Plot
from ..rows import known, values_of, where
from ..style import BLUE, MUTED, RED, colours, term_label
from .common import Cells, listing
from .ratios import curved, measure_of, ratio_forest, regressions, strongest_first
from .scans import adjustment_of, evidence, scans_of

MOST_ROWS = 40
MOST_TERMS = 6
MOST_LISTED_ASSOCIATIONS = 4000
MOST_NAMED = 10
FEWEST_FOR_MANHATTAN = 5


def blocks(results: ReportData) -> Iterator[Block]:
    """Of the features asked for. By default, of a scan of few, or else of a regression's first feature."""
    asked, features = results.chosen_exposures, set()
    for scan in scans_of(results):
        features |= set(scan.rows.feature)
        if asked or scan.is_of_exposures:
            rows = where(scan.rows, feature=asked) if asked else scan.rows
            about = f"In the scan {scan.name}, {adjustment_of(results, scan)}"
            yield from across_outcomes(results, rows, f"scan-{scan.name}", "Hazard ratio", about)
            yield from scan_table(results, scan.name, list(rows.feature.unique()))
    drawn = {name for scan in scans_of(results) if scan.is_of_exposures for name in scan.rows.feature}
    for model in regressions(results):
        rows = known(where(results.table("hazard_ratios"), model=model), "lower")
        if rows.empty:
            continue
        rows = rows.assign(feature=rows.term.str.partition("=")[0])
        features |= set(rows.feature)
        # Beside other models' scores, a feature's ratio is not that of an exposure.
        is_default = model == regressions(results)[0] and not results.models.is_stacked(model)
        wanted = asked or [name for name in rows.feature[:1] if is_default and name not in drawn]
        rows = where(
            rows[~rows.term.isin(curved(results, model)) & ~rows.term.str.endswith("=missing")],
            feature=wanted,
        )
        yield from across_outcomes(
            results,
            rows,
            model,
            measure_of(results, model),
            f"In the model {model}, adjusted for its other terms",
        )
    require_known(
        asked, sorted(features | set(results.table("dose_response").get("feature", []))), "exposure"
    )


def unit_of(rows: pd.DataFrame) -> str:
    """Of one term's ratios. A scan's are for one standard deviation, which it takes as 1 for a yes or no."""
    if "=" in rows.term.iloc[0]:
        return "for this level against its reference"
    if "hazard_ratio_per_sd" not in rows or (rows.hazard_ratio_per_sd == rows.hazard_ratio).all():
        return "for one unit, which for a yes or no is yes against no"
    return "for one standard deviation"


def across_outcomes(
    results: ReportData, rows: pd.DataFrame, source: str, axis: str, fit: str
) -> Iterator[Chart]:
    for term in values_of(rows, "term")[:MOST_TERMS]:
        own = where(rows, term=term)
        reference = own.reference.iloc[0] if "reference" in own else ""
        name = term_label(term) + (f" against {reference}" if reference else "")
        about = f"{fit}, {unit_of(own)}."
        if len(own) > 1:
            caption = (
                f"{about} Lines and brackets are 95% confidence intervals, not corrected for many tests."
            )
            caption += f" These are the {MOST_ROWS} smallest p-values of {len(own):,} outcomes." * (
                len(own) > MOST_ROWS
            )
            yield Chart(
                f"exposure-{source}-{term}",
                f"{axis}s of {name} across outcomes",
                caption,
                partial(forest, results, own, axis),
            )
        if own.p.notna().sum() >= FEWEST_FOR_MANHATTAN:
            caption = f"{about} Each dot is an outcome: above 0 its ratio is over 1, and further from 0 is stronger evidence. The dashed lines are Bonferroni's threshold, p = 0.05 / {own.p.notna().sum():,}."
            yield Chart(
                f"manhattan-{source}-{term}",
                f"Manhattan plot of {name}",
                caption,
                partial(manhattan, results, known(own, "p")),
            )


def forest(results: ReportData, frame: pd.DataFrame, axis: str) -> Plot:
    rows = frame.to_records(index=False)
    rows = rows[strongest_first(rows)[:MOST_ROWS]]
    rows = rows[np.argsort(-rows["ratio"], kind="stable")]
    labels = [f"{results.label(row['outcome'])} ({results.count(row['events'])} cases)" for row in rows]
    return Plot([ratio_forest(labels, rows, axis)], row_height=1.15)


def manhattan(results: ReportData, rows: pd.DataFrame) -> Plot:
    rows = rows.assign(category=results.categories(rows.outcome)).sort_values("category", kind="stable")
    height, threshold = (
        evidence(rows.p.to_numpy()) * np.where(rows.ratio < 1, -1, 1),
        -np.log10(0.05 / len(rows)),
    )
    title = "Outcomes, by category" if results.has_categories else "Outcomes"
    panel = Panel(
        "",
        Axis(title, ticked=False, include=(-0.5, len(rows) - 0.5)),
        Axis("−log10 p, negative for a ratio under 1"),
    )
    panel.line([-np.inf, np.inf], [0, 0], MUTED, 0.6)
    panel.guide(y=threshold)
    panel.guide(y=-threshold)
    legend = colours(rows.category) if results.has_categories else {}
    shades = (
        rows.category.map(legend)
        if legend
        else np.where(np.abs(height) < threshold, MUTED, np.where(height > 0, RED, BLUE))
    )
    panel.dots(np.arange(len(rows)), height, shades, 5 if len(rows) < 200 else 3.6)
    # A name is left out where it would lie on another.
    span = max(np.ptp(height), 2 * threshold)
    named: list[int] = []
    for k in np.argsort(-np.abs(height)):
        is_clear = all(abs(height[k] - height[j]) > span / 22 or abs(k - j) > len(rows) / 4 for j in named)
        if is_clear and len(named) < MOST_NAMED and abs(height[k]) > threshold:
            named.append(k)
            panel.text(k, height[k], results.label(rows.outcome.iloc[k]))
    return Plot([panel], dict(list(legend.items())[:40]), columns=1)


def scan_table(results: ReportData, scan: str, features: list[str]) -> Iterator[Block]:
    """It is the paper's main table, so it has every outcome of a biobank, with the clearest first."""
    cells, rows = Cells(results), where(results.table("associations"), scan=scan, feature=features)
    if not rows.empty and rows.outcome.nunique() > MOST_ROWS:
        rows = rows.iloc[np.argsort(rows.groupby("outcome").p.transform("last").to_numpy(), kind="stable")]
    yield from listing(
        results,
        "associations",
        rows,
        f"The scan {scan}, in numbers",
        "For one unit or a level, with 95% confidence intervals; q is p corrected for many tests.",
        {
            "Outcome": cells.outcome,
            "Term": cells.term,
            "Adjustment": cells.text("adjustment"),
            "Note": cells.text("note"),
        },
        {
            "People": cells.count("people"),
            "Cases": cells.count("events"),
            "Hazard ratio": cells.interval("hazard_ratio", "ratio"),
            "p": cells.p(),
            "q": cells.p("q"),
        },
        f"scan-{scan}",
        MOST_LISTED_ASSOCIATIONS,
    )
