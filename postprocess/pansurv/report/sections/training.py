"""How the fits went: lambda paths, training curves, searches and learning curves."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from ... import stored
from ..blocks import Block, Chart
from ..data import ReportData
from ..panels import Axis, Panel, Plot
from ..rows import known, where
from ..style import BLUE, FAINT, RED, colours
from .common import Cells, listing
from .comparison import BOXES

MOST_PATHS = 3
NAMED_TERMS = 8


def blocks(results: ReportData) -> Iterator[Block]:
    with_paths = [
        m for m in results.models.types if stored.shape(results.path("models", m), "path/coefficients")
    ]
    for model in results.models.preferred(with_paths, MOST_PATHS):
        path = results.path("models", model)
        names, events = stored.read(path, "outcomes"), stored.read(path, "training/events")
        enough = set(names[events > 0]) - results.withheld(model, "outcome")
        for outcome in results.featured(enough, 1)[:1]:
            caption = f"A penalty shrinks the coefficients towards 0. This goes from the strongest on the left, with the coefficients for {results.label(outcome)}. The dashed line is the chosen penalty."
            draw = partial(lambda_path, results, model, list(names).index(outcome))
            yield Chart(f"lambda-path-{model}", f"Path of the penalty of {model}", caption, draw)
    # Trees have a loss for each outcome under the same name, but no epochs.
    trained = [m for m in results.models.types if stored.shape(results.path("models", m), "history/seconds")]
    histories = {
        m: losses for m in results.models.preferred(trained, 12) if (losses := validation_losses(results, m))
    }
    if histories:
        caption = "The loss, a measure of misfit, among the validation participants after each epoch, which is one pass over the data. A dot marks the lowest; losses of different models are not comparable."
        yield Chart("training", "Training curves", caption, partial(training_curves, histories))
    cells = Cells(results)
    yield from listing(
        results,
        "fit_notes",
        results.table("fit_notes"),
        "Notes on the fits",
        "Outcomes that were not fitted, and terms that were dropped or have no finite estimate.",
        {
            "Model": cells.model,
            "Outcome": cells.outcome,
            "Term": cells.text("term"),
            "Note": cells.text("note"),
        },
        {"Fold": lambda row: str(row["fold"] or "")},
    )
    weights = known(results.table("members"), "weight")
    if not weights.empty and weights.outcome.nunique() > 1:
        caption = f"The weight of each member in the score, across outcomes. {BOXES}"
        yield Chart("members", "Members of each automatic model", caption, partial(members, weights))
    yield from listing(
        results,
        "members",
        results.table("members"),
        "What each automatic model is made of",
        "An outcome's score is the weighted sum of the members' scores. A share is of that sum's variance.",
        {"Model": cells.model, "Outcome": cells.outcome, "Member": cells.text("member")},
        {"Weight": cells.number("weight", ".2f"), "Share": cells.number("share", ".0%")},
    )
    if not (trials := known(results.table("search_trials"), "validation_c_index")).empty:
        caption = "The validation C of each trial's last round, and the best so far."
        yield Chart("search", "Searches for settings", caption, partial(searches, results, trials))
    if not (sizes := known(results.table("learning_curve"), "c_index")).empty:
        caption = "The validation C of models fitted on a part of the training participants; the mean across outcomes."
        yield Chart("learning-curve", "Learning curve", caption, partial(learning_curve, sizes))


def members(weights: pd.DataFrame) -> Plot:
    panels = []
    for model, own in weights.groupby("model", sort=False):
        names = own.member.unique()
        panels.append(panel := Panel.of_rows(str(model), names, Axis("Weight", include=[0])))
        for row, name in enumerate(names):
            panel.spread(row, where(own, member=name).weight)
    return Plot(panels, row_height=1.5, same_x=True)


def validation_losses(results: ReportData, model: str) -> list[np.ndarray]:
    """Of the model's network, or of the first few if it has one for each outcome."""
    path = results.path("models", model)
    names = ["history/validation_loss", *(f"history/networks/{n}/validation_loss" for n in range(12))]
    found = (stored.read(path, name) for name in names)
    return [losses for losses in found if losses is not None and np.isfinite(losses).any()]


def lambda_path(results: ReportData, model: str, k: int) -> Plot:
    read = partial(stored.read, results.path("models", model))
    coefficients = read("path/coefficients", np.s_[:, :, k]) * read("preprocessing/terms/deviation")
    # Models that take one outcome at a time have a path for each.
    lambdas, losses = (
        values if values.ndim == 1 else values[:, k]
        for values in (read("path/lambda"), read("path/validation_loss"))
    )
    chosen = read("lambda") if np.ndim(read("lambda")) == 0 else read("lambda")[k]
    walked = lambdas > 0
    lambdas, losses, coefficients = lambdas[walked], losses[walked], np.nan_to_num(coefficients[walked])
    titles = ["Coefficient for one standard deviation", "Terms in the model", "Validation loss"]
    panels = [Panel("", Axis("Penalty (lambda)", log=True, reverse=True), Axis(title)) for title in titles]
    ratios = results.rows("hazard_ratios", model=model, outcome=read("outcomes")[k])
    # A path would give away a ratio that the table withholds.
    withheld = results.withheld(model, "term") | {row["term"] for row in ratios if np.isnan(row["ratio"])}
    terms = read("features")
    order = [j for j in np.argsort(-np.abs(coefficients).max(axis=0, initial=0)) if terms[j] not in withheld]
    named = colours(terms[order[:NAMED_TERMS]])
    for term in reversed(order[:100]):
        panels[0].line(
            lambdas,
            coefficients[:, term],
            named.get(terms[term], FAINT),
            1.4 if terms[term] in named else 0.6,
        )
    panels[1].line(lambdas, (coefficients[:, order] != 0).sum(axis=1), steps=True)
    panels[1].y.whole = True
    panels[2].line(lambdas, losses)
    for panel in panels:
        panel.guide(x=chosen)
    return Plot(panels, named)


def training_curves(histories: dict[str, list[np.ndarray]]) -> Plot:
    panels = [Panel(model, Axis("Epoch", whole=True), Axis("Validation loss")) for model in histories]
    for panel, curves in zip(panels, histories.values(), strict=True):
        for losses in curves:
            panel.line(np.arange(1, len(losses) + 1), losses, BLUE, 1.4 if len(curves) == 1 else 0.7)
            panel.dots(np.nanargmin(losses) + 1, np.nanmin(losses), RED)
    return Plot(panels)


def searches(results: ReportData, trials: pd.DataFrame) -> Plot:
    panels = []
    for model in results.models.preferred(trials.model, 9):
        own = (
            where(trials, model=model)
            .groupby(["trial", "round"])
            .validation_c_index.mean()
            .groupby("trial")
            .last()
        )
        panels.append(panel := Panel(model, Axis("Trial", whole=True), Axis("Validation C")))
        panel.line(own.index, own.cummax(), FAINT, steps=True)
        panel.dots(own.index, own)
    return Plot(panels)


def learning_curve(rows: pd.DataFrame) -> Plot:
    panel, shades = Panel("", Axis("Training participants", low=0), Axis("Validation C")), colours(rows.model)
    for model, colour in shades.items():
        own = where(rows, model=model).groupby("share")[["participants", "c_index"]].mean()
        panel.dotted_line(own.participants, own.c_index, colour)
    return Plot([panel], shades)
