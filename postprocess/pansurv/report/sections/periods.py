"""A Cox model's ratios within periods of follow-up."""

from collections.abc import Iterator
from functools import partial

from ..blocks import Block, Chart
from ..data import ReportData
from ..panels import Panel
from ..rows import Rows, distinct, finite
from ..style import p_value, term_label
from .common import Cells, Scope, listing, per_outcome
from .ratios import ratio_forest

MOST_TERMS = 4
CAPTION = (
    "The model was fitted again within each period, in years after baseline. Lines and brackets are 95% confidence "
    "intervals. A small p for change is evidence that the ratio differs between the periods."
)


def blocks(results: ReportData) -> Iterator[Block]:
    cells = Cells(results)
    yield from charts(results, Scope([]))
    yield from listing(
        results,
        "period_ratios",
        results.table("period_ratios"),
        "Hazard ratios by period, in numbers",
        CAPTION,
        {
            "Model": cells.model,
            "Outcome": cells.outcome,
            "Term": cells.term,
            "Years": cells.text("period"),
            "Note": cells.text("note"),
        },
        {
            "Cases": cells.count("events"),
            "Hazard ratio": cells.interval("ratio", "ratio"),
            "p for change": cells.p("interaction_p"),
        },
    )


def charts(results: ReportData, scope: Scope) -> Iterator[Chart]:
    for model in results.models.preferred(results.having("period_ratios", "ratio"), 3):
        yield from per_outcome(
            results,
            scope,
            partial(rows_of, results, model),
            forest,
            f"periods-{model}",
            f"Hazard ratios of {model} by period",
            CAPTION,
        )


def rows_of(results: ReportData, model: str, outcome: str) -> Rows:
    return finite(results.rows("period_ratios", model=model, outcome=outcome), "ratio")


def forest(rows: Rows) -> Panel:
    """The terms that change most clearly, each with its periods together."""
    terms = distinct(rows[rows["interaction_p"].argsort(kind="stable")], "term")
    rows = rows[[place for term in terms[:MOST_TERMS] for place in (rows["term"] == term).nonzero()[0]]]
    labels = [f"{term_label(row['term'])}, years {row['period']}" for row in rows]
    panel = ratio_forest(labels, rows, "Hazard ratio", rows["term"].tolist())
    tests = {term_label(row["term"]): p_value(row["interaction_p"]) for row in finite(rows, "interaction_p")}
    panel.note = (
        "p for change: " + ", ".join(f"{term} {p}" for term, p in list(tests.items())[:2]) if tests else ""
    )
    return panel
