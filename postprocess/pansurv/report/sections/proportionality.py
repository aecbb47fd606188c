"""Whether a Cox model's ratios stay the same throughout follow-up: the tests, and the curves behind them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from ..blocks import Block, Chart
from ..data import ReportData
from ..panels import Axis, Panel, Plot
from ..rows import Rows, distinct, finite, known, only, where
from ..style import BLUE, RED, p_stated, term_label
from .common import Cells, Scope, listing
from .ratios import regressions, regressions_in, within_reach

MOST_PANELS = 6
FAILING_P = 0.05
CAPTION = (
    "The curve is a smooth estimate of the hazard ratio at each time, from Schoenfeld's residuals, with its 95% "
    "confidence band. The dashed line is the model's one ratio for all times. Red marks a test of proportional "
    f"hazards with p under {FAILING_P}."
)


def blocks(results: ReportData) -> Iterator[Block]:
    cells = Cells(results)
    yield from listing(
        results,
        "proportional_hazards",
        where(known(results.table("proportional_hazards"), "p"), model=regressions(results)),
        "Tests of proportional hazards",
        "A Cox model assumes that each ratio stays the same throughout follow-up. A small p, from Schoenfeld's residuals, is evidence that it changes.",
        {"Model": cells.model, "Outcome": cells.outcome, "Term": cells.term},
        {
            "Chi-squared": cells.number("chi_squared", ".2f"),
            "Degrees of freedom": cells.number("degrees", "g"),
            "p": cells.p(),
        },
    )
    yield from charts(results, Scope([]))


def charts(results: ReportData, scope: Scope) -> Iterator[Chart]:
    outcomes = results.chosen_outcomes or results.outcomes.index if scope.outcome is None else [scope.outcome]
    for model in regressions_in(results, scope):
        tests = [test for outcome in outcomes for test in tests_with_curves(results, model, outcome)]
        tests.sort(key=lambda test: -test["chi_squared"])
        if tests:
            note = f" These are the {MOST_PANELS} smallest p-values." * (len(tests) > MOST_PANELS)
            if scope.outcome is None:
                note += against_chance(results, model)
            yield Chart(
                f"schoenfeld-{model}",
                f"Hazard ratios of {model} over time",
                CAPTION + note,
                partial(
                    plot, results, tests[:MOST_PANELS], scope.outcome is None and len(results.outcomes) > 1
                ),
            )


def tests_of_terms(results: ReportData, model: str) -> pd.DataFrame:
    tests = known(where(results.table("proportional_hazards"), model=model), "p")
    return tests if tests.empty else tests[tests.term != "(all terms)"]


def against_chance(results: ReportData, model: str) -> str:
    p = tests_of_terms(results, model).p
    return f" Of the model's {len(p):,} tests, {(p < FAILING_P).sum():,} have such a p; chance alone would give one in twenty, or {FAILING_P * len(p):,.1f}."


def tests_with_curves(results: ReportData, model: str, outcome: str) -> list[np.void]:
    terms = distinct(results.rows("schoenfeld_curves", model=model, outcome=outcome), "term")
    tests = finite(results.rows("proportional_hazards", model=model, outcome=outcome), "p")
    return [test for test in tests if test["term"] in terms]


def plot(results: ReportData, tests: list[np.void], names_outcomes: bool) -> Plot:
    panels = []
    for test in tests:
        points, overall = (
            only(results.rows(table, model=test["model"], outcome=test["outcome"]), term=test["term"])
            for table in ("schoenfeld_curves", "hazard_ratios")
        )
        panel = curve(points, RED if test["p"] < FAILING_P else BLUE)
        for row in finite(overall, "ratio"):
            panel.guide(y=row["ratio"])
        term = term_label(test["term"])
        panel.title = f"{term}, for {results.label(test['outcome'])}" if names_outcomes else term
        panel.note = p_stated(test["p"])
        panels.append(panel)
    return Plot(panels)


def curve(points: Rows, colour: str) -> Panel:
    time = "Age" if points["scale"][0] == "age" else "Years since baseline"
    panel = Panel("", Axis(time), Axis("Hazard ratio", log=True, include=[1]))
    ratio, lower, upper = within_reach(points)
    panel.band(points["years"], lower, upper, colour)
    panel.line(points["years"], ratio, colour)
    return panel
