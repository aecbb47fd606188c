"""Choosing rows of tables."""

import numpy as np
import pandas as pd

# Rows as a structured array. Slicing one is far quicker than slicing a data frame, which tells when every outcome
# gets its own charts.
Rows = np.ndarray
NO_ROWS: Rows = np.empty(0)


def where(frame: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows that have these values, or one of a list of them."""
    for column, value in values.items():
        if not frame.empty:
            frame = frame[frame[column].isin(value) if isinstance(value, list) else frame[column] == value]
    return frame


def known(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    """The rows that have a finite number in this column."""
    return frame[np.isfinite(frame[column].astype(float))] if column in frame else pd.DataFrame()


def values_of(frame: pd.DataFrame, column: str) -> list:
    """The distinct values of a column, in the order of their first rows. An absent table has none."""
    return [] if frame.empty else frame[column].unique().tolist()


def split(frame: pd.DataFrame, *keys: str) -> dict[tuple[str, ...], Rows]:
    """The rows for each combination of the keys' values."""
    if frame.empty:
        return {}
    groups = frame.groupby(list(keys), sort=False).ngroup().to_numpy()
    order = np.argsort(groups, kind="stable")
    rows = np.asarray(frame.iloc[order].to_records(index=False))
    parts = np.split(rows, np.flatnonzero(np.diff(groups[order])) + 1)
    return {tuple(part[key][0] for key in keys): part for part in parts}


def only(rows: Rows, **values: object) -> Rows:
    for column, value in values.items():
        rows = rows[rows[column] == value] if len(rows) else rows
    return rows


def finite(rows: Rows, column: str) -> Rows:
    return rows[np.isfinite(rows[column])] if len(rows) else rows


def distinct(rows: Rows, column: str) -> list:
    """In the order of their first rows."""
    return list(dict.fromkeys(rows[column].tolist())) if len(rows) else []


def has(rows: Rows, column: str) -> bool:
    return column in (rows.dtype.names or ())
