"""How well the models rank the test participants, and against each other."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import plots
from ..blocks import Block, Chart, Table
from ..results import Results, known, where
from ..style import MUTED, colours, number, p_value

FEWEST_FOR_BOXES = 5
MOST_MODELS = 80
QUARTILES = ["median", "lower_quartile", "upper_quartile"]
BOXES = "Boxes span the quartiles across outcomes, with the median, and whiskers the 5th to 95th percentile; under ten outcomes are dots."
AT_HORIZON = {
    "auc_at_horizon": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "youden": "Youden index",
}


def model_colours(results: Results) -> dict[str, str]:
    """The detailed models have a colour each, the same in every figure."""
    return dict.fromkeys(results.models, MUTED) | colours(results.detailed)


def blocks(results: Results) -> Iterator[Block]:
    if results.c_index.empty:
        return
    c = results.c_index.rename(columns={"c_index": "estimate"})
    metrics = known(results.table("metrics"), "estimate")
    measures = [("c_index", "C", results.c_name(results.ranked), c)]
    if not (auc := where(metrics, metric="auc")).empty:
        measures.append(("auc", "AUC", "AUC of ever having the disease", auc))
    many = c.outcome.nunique() >= FEWEST_FOR_BOXES
    if many:
        caption = f"0.5 is chance, and 1 a perfect ranking of the test participants. {BOXES}"
        yield Chart("models", "Discrimination of each model", caption, partial(overall, results, measures))
    yield from forests(results, c)
    for metric, name, axis, rows in measures if many else []:
        yield from across_outcomes(results, metric, name, axis, rows)
    if not (at_horizon := where(metrics, metric=list(AT_HORIZON))).empty:
        horizon = at_horizon.horizon.max()
        rows = where(at_horizon, horizon=horizon)
        parts = [(metric, name, name, where(rows, metric=metric)) for metric, name in AT_HORIZON.items()]
        caption = f"Of the risk at {horizon:g} years. The cut-off was chosen outside the test set. {BOXES}"
        yield Chart(
            "at-horizon",
            f"Telling cases from controls at {horizon:g} years",
            caption,
            partial(overall, results, parts),
        )
    subsets = where(known(results.whole_table("c_index"), "c_index"), model=results.detailed)
    if not subsets.empty and subsets.subset.nunique() > 1:
        caption = "C within parts of the test set, as the median and quartiles across outcomes, or for one outcome with its 95% interval."
        yield Chart(
            "subsets", "Subgroups and sensitivity analyses", caption, partial(by_subset, results, subsets)
        )
    yield from correlations(results)


def across_outcomes(
    results: Results, metric: str, name: str, axis: str, rows: pd.DataFrame
) -> Iterator[Block]:
    summary = where(results.table("metric_summary"), metric=metric)
    if summary.empty:
        return
    families = {parent: steps for parent, steps in results.families.items() if parent in set(summary.model)}
    if families:
        caption = f"Median {name} across outcomes, with its quartiles, for the steps that add or drop groups of features."
        yield Chart(
            f"steps-{metric}",
            f"{name} by groups of features",
            caption,
            partial(by_step, summary, families, axis),
        )
    if not (by_category := where(summary, grouping="category")).empty and results.has_categories:
        caption = f"Median {name} and its quartiles across the outcomes of each category, whose number is in brackets."
        shown = colours(results.detailed)
        yield Chart(
            f"by-category-{metric}",
            f"{name} by disease category",
            caption,
            partial(categories, by_category, shown, axis),
        )
        for parent in results.preferred(families, 1):
            draw = partial(categories, by_category, colours(families[parent][-8:]), axis)
            yield Chart(
                f"by-category-{metric}-steps",
                f"{name} by disease category, for the steps of {parent}",
                caption,
                draw,
            )
        if metric == "c_index":
            yield from tests_by_category(results)
    if rows.outcome.nunique() >= 2 * FEWEST_FOR_BOXES:
        caption = f"Outcomes are grouped by their incident cases in the whole cohort. {BOXES}"
        yield Chart(
            f"by-cases-{metric}",
            f"{name} by number of cases",
            caption,
            partial(by_cases, results, rows, axis),
        )


def tests_by_category(results: Results) -> Iterator[Block]:
    tests = where(results.table("comparisons"), metric="c_index", grouping="category")
    models = results.preferred(tests.get("model", []), 4)
    if models:
        cells = {
            (row.group, row.model): f"{number(row.median_difference, '+.3f')} (p {p_value(row.p)})"
            for row in tests.itertuples()
        }
        yield Table(
            "Differences in C by disease category",
            "The median difference across a category's outcomes, and Wilcoxon's signed-rank test, uncorrected.",
            ["Category", *(f"{model} less {results.references[model]}" for model in models)],
            [
                [group, *(cells.get((group, model), "–") for model in models)]
                for group in tests.group.unique()
            ],
        )


def forests(results: Results, c: pd.DataFrame) -> Iterator[Block]:
    gains = known(where(results.table("differences"), metric="c_index"), "difference")
    for name, title, rows, column, meaning in (
        ("c-index", "C of each outcome", c, "estimate", "Harrell's C among the test participants"),
        (
            "differences",
            "Differences in C",
            gains,
            "difference",
            "Each model less its reference, paired on the same people",
        ),
    ):
        if rows.empty:
            continue
        outcomes = results.featured(
            rows, 16 if rows.outcome.nunique() <= 16 else 12 if rows.model.nunique() <= 12 else 6
        )
        if outcomes:
            caption = f"{meaning}, with 95% bootstrap intervals.{results.featured_note(outcomes, rows)}"
            yield Chart(name, title, caption, partial(forest_panels, results, rows, column, outcomes))


def in_order(results: Results, rows: pd.DataFrame) -> list[str]:
    kept = set(results.preferred(rows.model.unique(), MOST_MODELS))
    return [model for model in results.models if model in kept]


def overall(results: Results, measures: list[tuple[str, str, str, pd.DataFrame]]) -> Figure:
    measures = [measure for measure in measures if not measure[3].empty]
    models = in_order(results, measures[0][3])
    height = 0.6 + (0.3 if len(models) < 15 else 0.2) * len(models)
    figure, axes = plots.panels([axis for _, _, axis, _ in measures], height=height, columns=4, sharey=True)
    shades = model_colours(results)
    for ax, (*_, rows) in zip(axes, measures, strict=True):
        plots.boxes(
            ax, [rows.estimate[rows.model == model] for model in models], [shades[model] for model in models]
        )
        plots.label_rows(ax, [results.model_labels[model] for model in models], 40)
    return figure


def forest_panels(results: Results, rows: pd.DataFrame, column: str, outcomes: list[str]) -> Figure:
    rows = where(rows, outcome=outcomes)
    models = in_order(results, rows)
    labels, axis = [results.model_labels[model] for model in models], results.c_name(models)
    if column == "difference":
        references = {results.references[model] for model in models}
        axis = f"Difference in {axis}" + (f", against {min(references)}" if len(references) == 1 else "")
        if len(references) > 1:
            labels = [f"{model} less {results.references[model]}" for model in models]
    titles = [results.label(outcome) for outcome in outcomes]
    columns = 4 if len(outcomes) > 9 else 3
    figure, axes = plots.panels(titles, axis, height=0.6 + 0.17 * len(models), columns=columns, sharey=True)
    shades = model_colours(results)
    for ax, outcome in zip(axes, outcomes, strict=True):
        own = where(rows, outcome=outcome).set_index("model").reindex(models)
        plots.forest(ax, labels, own[[column, "lower", "upper"]], [shades[model] for model in models], 44)
        if column == "difference":
            plots.guide(ax, 0)
    return figure


def by_step(summary: pd.DataFrame, families: dict[str, list[str]], axis: str) -> Figure:
    overall_rows = where(summary, grouping="all").set_index("model")
    height = 0.6 + 0.22 * max(map(len, families.values()))
    figure, axes = plots.panels(list(families), axis, height=height, sharex=True)
    for ax, (parent, steps) in zip(axes, families.items(), strict=True):
        labels = [step.removeprefix(f"{parent}-") for step in steps[:-1]] + ["all groups"]
        plots.forest(ax, labels, overall_rows.reindex(steps)[QUARTILES], most=24)
    return figure


def categories(summary: pd.DataFrame, shown: dict[str, str], axis: str) -> Figure:
    summary = where(summary, model=list(shown))
    groups = summary.groupby("group").agg(median=("median", "median"), outcomes=("outcomes", "max"))
    groups = groups.nlargest(40, "outcomes").sort_values("median", ascending=False)
    figure, ax = plots.rows_canvas(len(groups) * max(1, 0.36 * len(shown)))
    plots.dodged_forest(ax, summary, "group", list(groups.index), "model", shown, QUARTILES)
    plots.label_rows(ax, [f"{name} ({size})" for name, size in groups.outcomes.items()], 44)
    ax.set_xlabel(axis)
    plots.legend(figure, shown)
    return figure


def by_cases(results: Results, rows: pd.DataFrame, axis: str) -> Figure:
    edges = [0, 100, 300, 1000, 3000, 10000]
    names = [f"{low:,} to {high - 1:,}" for low, high in zip(edges, edges[1:], strict=False)] + [
        "10,000 or more"
    ]
    rows = where(rows, model=results.detailed)
    band = np.digitize(results.outcomes.incident.reindex(rows.outcome).fillna(0), edges) - 1
    bands, shown = np.unique(band), colours(results.detailed)
    figure, ax = plots.canvas(3.4)
    width = 0.8 / len(shown)
    for place, (model, colour) in enumerate(shown.items()):
        samples = [rows.estimate[(rows.model == model) & (band == b)] for b in bands]
        places = np.arange(len(bands)) - 0.4 + width * (place + 0.5)
        plots.boxes(ax, samples, [colour] * len(bands), places, 0.8 * width, upright=True)
    ax.set_xticks(
        range(len(bands)), [f"{names[b]}\n({rows.outcome[band == b].nunique()} outcomes)" for b in bands]
    )
    ax.set(xlabel="Incident cases", ylabel=axis)
    ax.grid(axis="y")
    plots.legend(figure, shown, "s")
    return figure


def by_subset(results: Results, rows: pd.DataFrame) -> Figure:
    subsets, shown = list(rows.subset.unique()[:30]), colours(results.detailed)
    values = ["c_index", "lower", "upper"]
    if rows.outcome.nunique() > 1:
        spread = rows.groupby(["model", "subset"]).c_index.quantile([0.5, 0.25, 0.75]).unstack()
        rows = spread[[0.5, 0.25, 0.75]].set_axis(values, axis=1).reset_index()
    figure, ax = plots.rows_canvas(len(subsets) * max(1, 0.4 * len(shown)))
    plots.dodged_forest(ax, rows, "subset", subsets, "model", shown, values)
    plots.label_rows(ax, subsets)
    ax.set_xlabel(results.c_name(shown))
    plots.legend(figure, shown)
    return figure


def correlations(results: Results) -> Iterator[Block]:
    rows = known(results.table("score_correlations"), "spearman")
    if rows.empty:
        return
    within, across = rows[rows.model == rows.other_model], rows[rows.model != rows.other_model]
    for model in results.preferred(within.model, 3):
        own = where(within, model=model)
        outcomes = results.featured(pd.DataFrame({"outcome": [*own.outcome, *own.other_outcome]}), 25)
        if len(outcomes) > 1:
            caption = (
                "Spearman's correlation between the scores of two outcomes, among the test participants."
            )
            draw = partial(correlation_map, own, "outcome", outcomes)
            yield Chart(f"score-correlations-{model}", f"Correlation of the scores of {model}", caption, draw)
    if not across.empty:
        caption = "Spearman's correlation between two models' scores for the same outcome; the median across outcomes."
        draw = partial(
            correlation_map, across, "model", results.preferred([*across.model, *across.other_model], 25)
        )
        yield Chart("score-correlations", "Correlation between models", caption, draw)


def correlation_map(rows: pd.DataFrame, kind: str, names: list[str]) -> Figure:
    half = (
        rows.groupby([kind, f"other_{kind}"]).spearman.median().unstack().reindex(index=names, columns=names)
    )
    return plots.heat_map(half.combine_first(half.T), "Spearman's correlation", True, ".2f", 1)
