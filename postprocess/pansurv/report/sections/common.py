"""What the sections share: a chart with a panel for each outcome, and a table that lists another's rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..blocks import Chart, Table
from ..data import ReportData
from ..panels import Panel, Plot
from ..rows import NO_ROWS, Rows
from ..style import interval, number, p_value, ratio_interval, term_label

MOST_LISTED = 300


class Scope(NamedTuple):
    """Whom a chart is about: the featured outcomes in a chapter, or one outcome in its own view."""

    models: list[str]
    outcome: str | None = None


def rows_of_models(results: ReportData, table: str, models: Sequence[str], outcome: str) -> Rows:
    parts = [rows for model in models if len(rows := results.rows(table, model=model, outcome=outcome))]
    return np.concatenate(parts) if len(parts) > 1 else parts[0] if parts else NO_ROWS


def per_outcome(
    results: ReportData,
    scope: Scope,
    rows_of: Callable[[str], Rows],
    panel_of: Callable[[Rows], Panel],
    name: str,
    title: str,
    caption: str,
    most: int = 6,
    **layout: Any,
) -> Iterator[Chart]:
    """A chart with a panel for each outcome of the scope that has rows, if any has."""
    candidates = results.outcomes.index if scope.outcome is None else [scope.outcome]
    outcomes = present = [outcome for outcome in candidates if len(rows_of(outcome))]
    if scope.outcome is None:
        outcomes = results.featured(present, most if len(present) > 1.5 * most else len(present))
        caption += results.featured_note(outcomes, len(present))

    def draw() -> Plot:
        panels = [panel_of(rows_of(outcome)) for outcome in outcomes]
        for panel, outcome in zip(panels, outcomes, strict=True):
            panel.title = results.label(outcome) if scope.outcome is None else ""
        return Plot(panels, **layout)

    if outcomes:
        yield Chart(name, title, caption, draw)


Cell = Callable[[Mapping[str, Any]], str]


class Cells:
    """Ways to write a cell from a row."""

    def __init__(self, results: ReportData) -> None:
        self.results = results

    def model(self, row: Mapping[str, Any]) -> str:
        return self.results.models.label(row["model"])

    def outcome(self, row: Mapping[str, Any]) -> str:
        return self.results.label(row["outcome"])

    @staticmethod
    def term(row: Mapping[str, Any]) -> str:
        return term_label(row["term"])

    def count(self, column: str) -> Cell:
        return lambda row: self.results.count(row[column])

    @staticmethod
    def text(column: str) -> Cell:
        return lambda row: value if isinstance(value := row.get(column, ""), str) else number(value, "g")

    @staticmethod
    def number(column: str, pattern: str = ".3f") -> Cell:
        return lambda row: number(row.get(column, np.nan), pattern)

    @staticmethod
    def p(column: str = "p") -> Cell:
        return lambda row: p_value(row.get(column, np.nan))

    @staticmethod
    def interval(column: str, pattern: str = ".3f", lower: str = "lower", upper: str = "upper") -> Cell:
        def write(row: Mapping[str, Any]) -> str:
            value, low, high = (row.get(name, np.nan) for name in (column, lower, upper))
            return (
                ratio_interval(value, low, high)
                if pattern == "ratio"
                else interval(value, low, high, pattern)
            )

        return write


def listing(
    results: ReportData,
    source: str,
    rows: pd.DataFrame,
    title: str,
    caption: str,
    labels: Mapping[str, Cell],
    numbers: Mapping[str, Cell],
    name: str = "",
    most_rows: int = MOST_LISTED,
) -> Iterator[Table]:
    """These rows of the table `source`, if there are any. If they are many, those of the featured outcomes."""
    if len(rows) > most_rows or (results.chosen_outcomes and "outcome" in rows and len(rows)):
        if "outcome" in rows:
            most = max(most_rows * rows.outcome.nunique() // len(rows), 1)
            rows = rows[rows.outcome.isin(["", *results.featured(rows.outcome, most)])]
            caption += " These are the outcomes with most cases." * (not results.chosen_outcomes)
        rows = rows.head(most_rows)
        caption += f" This is a part; the study's {source}.csv has every row."
    if rows.empty:
        return
    records = rows.to_dict("records")
    columns = {
        heading: [cell(row) for row in records] for heading, cell in (dict(labels) | dict(numbers)).items()
    }
    columns = {heading: cells for heading, cells in columns.items() if set(cells) - {"", "–"}}
    # What every row has in common is said once.
    shared = ["Model", "Scan", *["Outcome"] * (len(results.outcomes) == 1)]
    for heading in [name for name in shared if len(set(columns.get(name, []))) == 1 and len(labels) > 1]:
        caption += f" The {heading.lower()} is “{columns.pop(heading)[0]}”."
    text_columns = sum(heading in labels for heading in columns)
    yield Table(
        name or source, title, caption, list(columns), list(zip(*columns.values(), strict=True)), text_columns
    )
