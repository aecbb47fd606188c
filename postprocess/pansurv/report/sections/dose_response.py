"""How a ratio changes with the dose, for the features that a regression takes as curves."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..blocks import Block
from ..data import ReportData, once
from ..panels import Axis, Panel
from ..rows import Rows, finite, values_of, where
from .common import Scope, per_outcome
from .ratios import measure_of, regressions_in, within_reach

MOST_FEATURES = 8


@once
def features_of(results: ReportData, model: str) -> list[str]:
    """Those asked for as exposures come first."""
    features = values_of(where(results.table("dose_response"), model=model), "feature")
    return sorted(features, key=lambda name: name not in results.chosen_exposures)[:MOST_FEATURES]


def blocks(results: ReportData) -> Iterator[Block]:
    yield from charts(results, Scope([]))


def charts(results: ReportData, scope: Scope) -> Iterator[Block]:
    for model in regressions_in(results, scope):
        for feature in features_of(results, model):
            caption = f"The ratio at each value of {feature} against the reference value, at which it is 1, adjusted for the other terms of {model}. Any band is a 95% confidence interval."
            yield from per_outcome(
                results,
                scope,
                partial(points, results, model, feature),
                partial(curve, measure_of(results, model)),
                f"dose-response-{model}-{feature}",
                f"Dose and response for {feature} in {model}",
                caption,
            )


def points(results: ReportData, model: str, feature: str, outcome: str) -> Rows:
    return finite(results.rows("dose_response", model=model, feature=feature, outcome=outcome), "ratio")


def curve(axis: str, rows: Rows) -> Panel:
    panel = Panel("", Axis(rows["feature"][0]), Axis(axis, log=True))
    panel.note = f"against {rows['reference'][0]:.4g}"
    rows = rows[np.argsort(rows["value"])]
    ratio, lower, upper = within_reach(rows)
    panel.guide(y=1)
    panel.band(rows["value"], lower, upper)
    panel.line(rows["value"], ratio)
    return panel
