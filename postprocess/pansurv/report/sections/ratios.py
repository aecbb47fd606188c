"""The regressions' ratios, contrasts and joint tests."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...study import matches
from ..blocks import Block, Chart, Table, Text
from ..data import ReportData, once
from ..panels import Axis, Panel
from ..rows import Rows, distinct, finite, has, where
from ..style import BLUE, MUTED, RED, counted, listed, ratio_interval, term_label
from .common import Cells, Scope, listing, per_outcome

# A ratio beyond this, or under its inverse, is drawn there.
FURTHEST = 1e3


def within_reach(rows: Rows) -> list[np.ndarray]:
    """The ratios and the ends of their intervals, as they are drawn."""
    return [np.clip(rows[name], 1 / FURTHEST, FURTHEST) for name in ("ratio", "lower", "upper")]


def strongest_first(rows: Rows) -> np.ndarray:
    """The order by p-value. The interval breaks the ties of those that underflow, and the size those of none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.abs(np.log(rows["ratio"]))
        z = np.nan_to_num(size / np.log(rows["upper"] / rows["lower"]))
    return np.lexsort((-size, -z, np.nan_to_num(rows["p"], nan=2)))


def ratio_forest(labels: list[str], rows: Rows, axis: str, groups: list[str] | None = None) -> Panel:
    """Red is a clearly higher ratio, blue a clearly lower one, and grey neither."""
    panel = Panel.of_rows("", labels, Axis(axis, log=True), groups or ())
    panel.guide(x=1)
    ratio, lower, upper = within_reach(rows)
    panel.whiskers(ratio, lower, upper, np.where(lower > 1, RED, np.where(upper < 1, BLUE, MUTED)))
    panel.beside = [
        ratio_interval(*row)
        for row in zip(*(rows[n].tolist() for n in ("ratio", "lower", "upper")), strict=True)
    ]
    return panel


def term_forest(most: int, axis: str, rows: Rows) -> Panel:
    """The strongest terms in the model's own order, which keeps levels together, each category under its reference."""
    note = f"The {most} strongest of {len(rows):,} terms" if len(rows) > most else ""
    rows = rows[np.sort(strongest_first(rows)[:most])]
    features = [term.partition("=")[0] for term in rows["term"]]
    references = rows["reference"].tolist() if has(rows, "reference") else [""] * len(rows)
    places: list[int] = []
    labels, added = [], []
    for place, (term, feature, reference) in enumerate(zip(rows["term"], features, references, strict=True)):
        if reference and "=" in term and ":" not in term and (place == 0 or features[place - 1] != feature):
            added.append(len(places))
            places.append(place)
            labels.append(f"{feature}: {reference}")
        places.append(place)
        labels.append(term_label(term))
    rows = rows[places]
    rows["ratio"][added], rows["lower"][added], rows["upper"][added] = 1, np.nan, np.nan
    panel = ratio_forest(labels, rows, axis, [features[place] for place in places])
    panel.beside = ["reference" if row in added else text for row, text in enumerate(panel.beside)]
    panel.note = note
    return panel


@once
def curved(results: ReportData, model: str) -> frozenset[str]:
    """The terms of splines. None has a meaning alone, not even the straight part."""
    terms = distinct(results.rows("hazard_ratios", model=model), "term")
    features = {found[1] for term in terms if (found := re.fullmatch(r"spline\((.*)\)\d+", term))}
    # Where the table has no rows for a spline's terms, the feature's one row has no ratio.
    named = results.models.keys(model).get("splines", [])
    return frozenset(
        term for term in terms if term in features or term.startswith("spline(") or matches(term, named)
    )


def ratios_of(results: ReportData, model: str, outcome: str) -> Rows:
    """Without the terms that a penalty removed."""
    rows = finite(results.rows("hazard_ratios", model=model, outcome=outcome), "ratio")
    if len(rows) and (left_out := curved(results, model)):
        rows = rows[[term not in left_out for term in rows["term"]]]
    return rows[rows["ratio"] != 1] if len(rows) else rows


@once
def regressions(results: ReportData) -> list[str]:
    """Those whose ratios are drawn: all that were chosen; or else whole models, those with intervals first."""
    models = results.models
    # A model of nothing but splines has curves and no ratio.
    curves = results.having("dose_response", "ratio")
    having = list(dict.fromkeys([*results.having("hazard_ratios", "ratio"), *curves]))
    if chosen := [model for model in models.chosen if model in having]:
        return chosen
    whole = [model for model in having if model not in models.steps] or having
    # A model that only rescales one score says nothing of what matters.
    whole = [
        model for model in whole if not (models.is_stacked(model) and len(models.groups(model)) == 1)
    ] or whole
    return models.in_rank_order(
        set(whole) & {*results.having("hazard_ratios", "lower"), *results.having("dose_response", "lower")}, 3
    ) or models.in_rank_order(whole, 2)


def regressions_in(results: ReportData, scope: Scope) -> list[str]:
    """An outcome's own view has only the first, unless the reader chose them."""
    return regressions(results)[: 3 if scope.outcome is None or results.models.chosen else 1]


def measure_of(results: ReportData, model: str) -> str:
    return f"{results.rows('hazard_ratios', model=model)['measure'][0].replace('_', ' ').capitalize()} ratio"


def forest(results: ReportData, scope: Scope, model: str) -> Iterator[Chart]:
    axis = measure_of(results, model)
    caption = "For one unit of a number, or for a level against its reference, adjusted for the other terms."
    if model in results.having("hazard_ratios", "lower"):
        caption += " Lines and brackets are 95% confidence intervals. Red is clearly above 1, and blue clearly below."
    else:
        caption += " This model gives no valid intervals, so read its ratios as weights in a prediction, not as findings."
    if splines := [term for term in sorted(curved(results, model)) if not term.startswith("spline(")]:
        caption += f" Left out, because a curve has no single ratio: {listed(splines)}."
    most = 40 if scope.outcome is not None or len(results.chosen_outcomes or results.outcomes) <= 2 else 15
    rows_of = partial(ratios_of, results, model)

    def panel(rows: Rows) -> Panel:
        drawn = term_forest(most, axis, rows)
        every = results.rows("hazard_ratios", model=model, outcome=rows["outcome"][0])
        if absent := sum(
            term not in curved(results, model) for term in every["term"][np.isnan(every["ratio"])]
        ):
            drawn.note = "; ".join(
                filter(None, [drawn.note, f"{counted(absent, 'term')} withheld or not estimable"])
            )
        return drawn

    yield from per_outcome(
        results, scope, rows_of, panel, f"hazard-ratios-{model}", f"{axis}s of {model}", caption
    )


def of_outcome(results: ReportData, scope: Scope) -> Iterator[Block]:
    for model in regressions_in(results, scope):
        yield from forest(results, scope, model)


def introduction(results: ReportData) -> Iterator[Block]:
    if regressions(results) or not results.table("associations").empty:
        yield Text(
            "A hazard ratio says how many times faster a disease arises with one more unit of a feature, or at one "
            "level of it than at its reference level. 1 means no difference. These are associations, and need not be causes."
        )


def blocks(results: ReportData) -> Iterator[Block]:
    for model in regressions(results):
        yield from forest(results, Scope([model]), model)
        yield from ratio_table(results, model)
    yield from contrasts_and_tests(results)


def ratio_table(results: ReportData, model: str) -> Iterator[Table]:
    cells, rows = Cells(results), where(results.table("hazard_ratios"), model=model)
    rows = rows[~rows.term.isin(curved(results, model)) & (rows.ratio != 1)]
    axis = measure_of(results, model)
    yield from listing(
        results,
        "hazard_ratios",
        rows,
        f"{axis}s of {model}, in numbers",
        "With 95% confidence intervals, where the model gives valid ones.",
        {
            "Outcome": cells.outcome,
            "Term": cells.term,
            "Against": cells.text("reference"),
            "Note": cells.text("note"),
        },
        {
            "People": lambda row: results.count(row["people"]) if "people" in row else "",
            "Cases": cells.count("events"),
            axis: cells.interval("ratio", "ratio"),
            "p": cells.p(),
        },
        f"hazard-ratios-{model}",
    )


def contrasts_and_tests(results: ReportData) -> Iterator[Table]:
    cells = Cells(results)
    about = {"Model": cells.model, "Outcome": cells.outcome, "Feature": cells.text("feature")}
    yield from listing(
        results,
        "contrasts",
        where(results.table("contrasts"), model=regressions(results)),
        "Contrasts",
        "The ratio of one value or level to another, with its 95% confidence interval.",
        about
        | {"Value": cells.text("value"), "Against": cells.text("reference"), "Note": cells.text("note")},
        {"Ratio": cells.interval("ratio", "ratio"), "p": cells.p()},
    )
    yield from listing(
        results,
        "joint_tests",
        where(results.table("joint_tests"), model=regressions(results)),
        "Tests of whole features, of non-linearity and of interaction",
        "A small p is evidence that the feature matters at all (overall), that a curve fits better than a straight line (nonlinear), or that one feature changes the other's ratio (interaction).",
        about | {"Test": cells.text("test"), "Note": cells.text("note")},
        {
            "Chi-squared": cells.number("chi_squared", ".2f"),
            "Degrees of freedom": cells.number("degrees", "g"),
            "p": cells.p(),
        },
    )
