"""How the people to whom stored models were applied differ from those whom the models learnt from."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..blocks import Block, Chart
from ..data import ReportData
from ..panels import Axis, Panel, Plot
from ..rows import known, where
from ..style import MUTED, RED, listed, number
from .common import Cell, Cells, listing

MOST_ROWS = 40
# By convention, a standardised difference beyond this is not negligible.
NOTABLE = 0.1


def both_cohorts(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """One row for both cohorts, in which the training cohort's columns end in "_training"."""
    if rows.empty:
        return rows
    return where(rows, cohort="new").merge(
        where(rows, cohort="training"), on=keys, suffixes=("", "_training")
    )


def features_of(results: ReportData) -> tuple[str, pd.DataFrame]:
    """The main model, and its features."""
    table = results.table("case_mix")
    for model in results.models.preferred(table.get("model", []), 1):
        return model, both_cohorts(where(table, model=model), ["feature", "level"])
    return "", pd.DataFrame()


def name_of(row: Mapping[str, Any]) -> str:
    return f"{row['feature']}: {row['level']}" if row["level"] else row["feature"]


def blocks(results: ReportData) -> Iterator[Block]:
    cells, (model, features) = Cells(results), features_of(results)
    caption = f"A standardised difference is that of the means or shares, in standard deviations. Under {NOTABLE} is negligible."

    def summary(side: str) -> Cell:
        def write(row: Mapping[str, Any]) -> str:
            if row["level"]:
                return f"{results.count(row['count' + side])} ({number(row['share' + side], '.1%')})"
            return f"{number(row['mean' + side], '.4g')} ({number(row['deviation' + side], '.3g')})"

        return write

    def missing(side: str) -> Cell:
        return lambda row: results.count(row["missing" + side]) if row["missing" + side] != 0 else ""

    yield from listing(
        results,
        "case_mix",
        features,
        f"This cohort beside the one that {model} learnt from",
        f"Means with their standard deviation in brackets, or people with their share. {caption}",
        {"Feature": name_of, "Note": cells.text("note")},
        {
            "Training cohort": summary("_training"),
            "Missing in training": missing("_training"),
            "This cohort": summary(""),
            "Missing here": missing(""),
            "Standardised difference": cells.number("standardised_difference", "+.2f"),
        },
    )
    if len(shifts := known(features, "standardised_difference")) > 1:
        note = f" These are the {MOST_ROWS} largest." * (len(shifts) > MOST_ROWS)
        yield Chart("case-mix", "How this cohort differs", caption + note, partial(plot, shifts))
    outcomes = results.table("case_mix_outcomes")
    outcomes = where(outcomes, model=results.models.preferred(outcomes.get("model", []), 1))
    numbers: dict[str, Cell] = {}
    for side, cohort in ("_training", "in training"), ("", "here"):
        numbers |= {
            f"People {cohort}": cells.count("people" + side),
            f"Cases {cohort}": cells.count("events" + side),
            f"Rate {cohort}": cells.number("rate" + side, "ratio"),
        }
    yield from listing(
        results,
        "case_mix_outcomes",
        both_cohorts(outcomes, ["outcome"]),
        "Outcomes in this cohort and in training",
        "A rate is the new cases for each 1,000 years of follow-up.",
        {"Outcome": cells.outcome},
        numbers,
    )


def plot(shifts: pd.DataFrame) -> Plot:
    shifts = shifts.loc[shifts.standardised_difference.abs().nlargest(MOST_ROWS).index]
    values = shifts.standardised_difference.to_numpy()
    axis = Axis("Standardised difference; above 0 is higher or commoner here", include=(-0.2, 0.2))
    panel = Panel.of_rows("", map(name_of, shifts.to_dict("records")), axis)
    panel.guide(x=-NOTABLE)
    panel.guide(x=NOTABLE)
    panel.whiskers(values, 0, values, np.where(np.abs(values) > NOTABLE, RED, MUTED))
    panel.beside = [number(value, "+.2f") for value in values]
    return Plot([panel], row_height=1.2)


def in_words(results: ReportData) -> str:
    model, features = features_of(results)
    if (shifts := known(features, "standardised_difference")).empty:
        return ""
    sizes = shifts.standardised_difference.abs().groupby(shifts.feature).max().sort_values(ascending=False)
    if not (notable := list(sizes.index[sizes > NOTABLE])):
        return f" In their features, these people are much like those whom “{model}” learnt from."
    return f" These people differ from those whom “{model}” learnt from in {len(notable)} of {len(sizes)} features, most of all in {listed(notable[:3])}."
