"""What a prediction model's paper asks for beyond C: subgroups, centres, reclassification and optimism."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from ..blocks import Block, Chart
from ..data import ReportData
from ..panels import Axis, Panel, Plot
from ..rows import known, values_of, where
from ..style import BLUE, MUTED, interval, listed
from .common import Cell, Cells, listing
from .ratios import regressions
from .statistics import name_of, pattern_of

MAIN_STATISTICS = ["c_index", "auc_at_horizon", "observed_expected", "calibration_slope"]
# Two groups say next to nothing of the spread between groups, and their difference is shown instead.
FEWEST_POOLED = 3

RECLASSIFICATION = {
    "cases_up": "Cases moved up",
    "cases_down": "Cases moved down",
    "controls_up": "Others moved up",
    "controls_down": "Others moved down",
    "nri_cases": "Net improvement for cases",
    "nri_controls": "Net improvement for the others",
    "nri": "Net reclassification improvement (NRI)",
    "continuous_nri": "NRI without categories",
    "idi": "Integrated discrimination improvement (IDI)",
}


def statistic(row: Mapping[str, Any]) -> str:
    return name_of(row["metric"], row.get("horizon", 0))


def value_of(column: str, lower: str = "lower", upper: str = "upper") -> Cell:
    """In the format of the row's own statistic."""
    return lambda row: interval(row[column], row[lower], row[upper], pattern_of(row["metric"]))


def blocks(results: ReportData) -> Iterator[Block]:
    cells, models = Cells(results), results.models.detailed
    about = {"Model": cells.model, "Outcome": cells.outcome}
    yield from listing(
        results,
        "subgroup_differences",
        where(results.whole_table("subgroup_differences"), model=models[:1], metric=MAIN_STATISTICS),
        "Differences between subgroups",
        "Each subgroup less the one that it is compared with, with 95% confidence intervals. An interval that holds 0 shows no difference, though a wide one does not rule it out.",
        about
        | {
            "Statistic": statistic,
            "Subgroup": cells.text("subset"),
            "Against": cells.text("reference"),
            "Note": cells.text("reason"),
        },
        {"Difference": value_of("difference"), "p": cells.p()},
    )
    pooled = where(results.table("pooled_performance"), model=models[:1], metric=MAIN_STATISTICS)
    if not pooled.empty:
        pooled = pooled[pooled.groups >= FEWEST_POOLED]
    yield from listing(
        results,
        "pooled_performance",
        pooled,
        "Performance pooled over groups",
        "A random-effects average, with its 95% confidence interval. The prediction interval is where a new group's value is likely to fall, and I² is the share of the spread that chance does not explain.",
        about | {"Groups by": cells.text("by"), "Statistic": statistic, "Note": cells.text("reason")},
        {
            "Groups": cells.number("groups", "g"),
            "Pooled": value_of("estimate"),
            "Prediction interval": prediction_interval,
            "I²": cells.number("i_squared", ".0%"),
            "p": cells.p("heterogeneity_p"),
        },
    )
    c = known(where(pooled, metric="c_index"), "estimate")
    for by in values_of(c, "by")[:3]:
        own = where(c, by=by)
        if outcomes := results.featured(own.outcome, 4):
            caption = f"C of {models[0]} in each group and pooled over them, with 95% confidence intervals."
            draw = partial(pooled_forests, results, where(own, outcome=outcomes))
            yield Chart(
                f"pooled-{by}", f"C by {by}", caption + results.featured_note(outcomes, len(own)), draw
            )
    cuts = [f"{100 * float(risk):g}%" for risk in results.setting("evaluate", "risk_categories").split()]
    categories = f"between categories of risk cut at {listed(cuts)}"
    yield from listing(
        results,
        "reclassification",
        where(results.table("reclassification"), model=models),
        "Reclassification",
        f"How much better than its reference a model moves cases up and the others down {categories}, as shares of each, with 95% confidence intervals. 0 is no gain.",
        about
        | {
            "Against": cells.text("reference"),
            "Measure": lambda row: RECLASSIFICATION.get(row["measure"], row["measure"]),
            "Note": cells.text("reason"),
        },
        {"Years": cells.number("horizon", "g"), "Estimate": cells.interval("estimate")},
    )


def development(results: ReportData) -> Iterator[Block]:
    """These need no test participants."""
    if results.is_of_associations:
        return
    cells = Cells(results)
    about = {"Model": cells.model, "Outcome": cells.outcome}
    yield from listing(
        results,
        "optimism",
        results.table("optimism"),
        "Performance corrected for optimism",
        "A model looks better on the people whom it learnt from than it will on others. That optimism is estimated by fitting it again on bootstrap resamples, and taken off. The corrected shrinkage is the factor by which to multiply the coefficients.",
        about | {"Statistic": statistic, "Note": cells.text("note")},
        {
            "Cases": cells.count("events"),
            "Apparent": cells.number("apparent"),
            "Optimism": cells.number("optimism"),
            "Corrected": cells.number("corrected"),
            "Refits": cells.number("refits", ",.0f"),
        },
    )
    yield from listing(
        results,
        "sample_size",
        where(results.table("sample_size"), model=regressions(results)),
        "Whether there are enough cases",
        "The training cases are enough for a regression's terms if its coefficients would need to shrink by no more than a tenth, which is a shrinkage of at least 0.9.",
        about | {"Enough": cells.text("enough"), "Note": cells.text("note")},
        {
            "Terms": cells.number("terms", ",.0f"),
            "Cases": cells.count("events"),
            "Shrinkage": cells.number("shrinkage", ".2f"),
            "Cases needed": cells.number("events_needed", ",.0f"),
        },
    )


def prediction_interval(row: Mapping[str, Any]) -> str:
    text = value_of("estimate", "prediction_lower", "prediction_upper")(row)
    return text.partition("(")[2].removesuffix(")")


def pooled_forests(results: ReportData, pooled: pd.DataFrame) -> Plot:
    panels = []
    for row in pooled.itertuples():
        parts = known(where(results.whole_table("c_index"), model=row.model, outcome=row.outcome), "c_index")
        parts = parts[parts.subset.str.startswith(f"{row.by}=")]
        labels = [*parts.subset.str.removeprefix(f"{row.by}="), "pooled"]
        values = [
            *parts[["c_index", "lower", "upper"]].to_numpy().tolist(),
            [row.estimate, row.lower, row.upper],
        ]
        panels.append(
            panel := Panel.of_rows(
                results.label(row.outcome), labels, Axis(results.models.c_name([row.model]))
            )
        )
        panel.guide(x=row.estimate)
        value, lower, upper = zip(*values, strict=True)
        panel.whiskers(value, lower, upper, [MUTED] * len(parts) + [BLUE])
        panel.beside = [interval(*three) for three in values]
    return Plot(panels)
