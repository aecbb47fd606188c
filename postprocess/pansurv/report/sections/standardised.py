"""Risks by exposure, standardised over the confounders."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from ..blocks import Block, Chart, Table
from ..data import ReportData
from ..panels import Axis, Panel, Plot, dodge
from ..rows import known, values_of, where
from ..style import colours, interval, listed, years
from .common import Cells, Scope, listing
from .incidence import MOST_GROUPS, group_label

MOST_ROWS = 30
DIFFERENCE = ("difference", "difference_lower", "difference_upper")


def explanation(results: ReportData) -> str:
    confounders = listed(results.settings.get("describe", {}).get("standardise", []), 12)
    return (
        f"The risk that each group would have if it were like everyone in {confounders}, with 95% confidence "
        f"intervals. The groups may still differ in other ways.{results.competing_sentence}"
    )


def blocks(results: ReportData) -> Iterator[Block]:
    rows = results.table("standardised_risks")
    compared = known(rows, "difference")
    for by in values_of(compared, "by")[:4]:
        own = where(compared, by=by)
        # The longest horizon may lie beyond most outcomes' follow-up.
        counts = own.groupby("horizon").size()
        horizon = counts.index[counts >= counts.max() / 2].max()
        own = where(own, horizon=horizon)
        # By the end of the interval that is nearer to 0, so that no rare outcome leads by its noise.
        sure = np.maximum(own.difference_lower, -own.difference_upper).fillna(-np.inf)
        outcomes = list(own.outcome[sure.sort_values(ascending=False, kind="stable").index].unique())
        shown = [name for name in outcomes if name in (results.chosen_outcomes or outcomes)][:MOST_ROWS]
        sizes = own.groupby("outcome").difference.max()
        shown.sort(key=lambda name: -sizes[name])
        note = f" These are the {len(shown)} clearest differences, of {len(outcomes):,} outcomes."
        if shown:
            yield Chart(
                f"standardised-{by}",
                f"Standardised risks within {years(horizon)}, by {by}",
                explanation(results) + note * (len(outcomes) > MOST_ROWS == len(shown)),
                partial(plot, results, where(rows, by=by, horizon=horizon), shown),
            )
    yield from table(results, rows, names_outcomes=True)


def of_outcome(results: ReportData, scope: Scope) -> Iterator[Table]:
    if len(rows := results.rows("standardised_risks", outcome=str(scope.outcome))):
        yield from table(results, pd.DataFrame(rows).drop(columns="outcome"), names_outcomes=False)


def in_points(difference: float, lower: float, upper: float) -> str:
    return interval(100 * difference, 100 * lower, 100 * upper, "+.2f")


def table(results: ReportData, rows: pd.DataFrame, names_outcomes: bool) -> Iterator[Table]:
    cells = Cells(results)
    yield from listing(
        results,
        "standardised_risks",
        rows,
        "Standardised risks, in numbers",
        explanation(results) + " Differences and ratios are against the first group.",
        ({"Outcome": cells.outcome} if names_outcomes else {})
        | {"Group": lambda row: group_label(row["by"], row["group"]), "Note": cells.text("note")},
        {
            "Years": cells.number("horizon", "g"),
            "Cases": cells.count("events"),
            "Risk": cells.interval("risk", ".2%"),
            "Difference in points": lambda row: in_points(*(row[end] for end in DIFFERENCE)),
            "Risk ratio": cells.interval("ratio", "ratio", "ratio_lower", "ratio_upper"),
        },
    )


def plot(results: ReportData, rows: pd.DataFrame, outcomes: list[str]) -> Plot:
    by, reference = rows.by.iloc[0], rows.reference.iloc[0]
    palette, labels = colours(rows.group.unique()[:MOST_GROUPS]), [*map(results.label, outcomes)]
    risks = Panel.of_rows("", labels, Axis("Standardised risk", percent=True, low=0), outcomes)
    gaps = Panel.of_rows(
        "", labels, Axis(f"Percentage points above {group_label(by, reference)}", include=[0]), outcomes
    )
    gaps.guide(x=0)
    for place, (group, colour) in enumerate(palette.items()):
        own = where(rows, group=group).set_index("outcome").reindex(outcomes)
        places = np.arange(len(outcomes)) + dodge(place, len(palette))
        risks.whiskers(own.risk, own.lower, own.upper, colour, places)
        ends = 100 * own.difference, 100 * own.difference_lower, 100 * own.difference_upper
        gaps.whiskers(*ends, colour, places if len(palette) > 2 else None)
        if len(palette) == 2 and group != reference:
            gaps.beside = [interval(*three, "+.2f") for three in zip(*ends, strict=True)]
    legend = {group_label(by, group): colour for group, colour in palette.items()}
    return Plot([risks, gaps], legend, max(1.4, 0.55 * len(palette)))
