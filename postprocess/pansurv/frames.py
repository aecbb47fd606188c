"""Writing a data frame as a table that the program reads back without loss.

pandas' own writer formats numbers one at a time, which takes several times as long as the study itself. Here each
column becomes a matrix of bytes with a row for each cell, padded with zeros that are dropped on writing.
"""

import datetime
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .errors import BadInput

CELLS_AT_ONCE = 2_000_000
MOST_THREADS = 8
MOST_DECIMALS = 6
# The levels go on the command line, whose length is limited.
MOST_ORDERED_LEVELS = 30
# The four characters of each number from 0000 to 9999.
FOUR_DIGITS = np.array([f"{i:04}" for i in range(10_000)], "S4").view(np.uint32)
LEAST_EXPONENT = -400
EXPONENTS = np.array([f".e{i}" for i in range(LEAST_EXPONENT, -LEAST_EXPONENT)], "S6")
POWERS_OF_TEN = np.longdouble(10) ** np.arange(LEAST_EXPONENT, -LEAST_EXPONENT)
# Matrices that lie side by side.
Cells = list[np.ndarray]


def as_matrix(cells: np.ndarray) -> np.ndarray:
    return cells.view(np.uint8).reshape(len(cells), cells.itemsize)


def character(letter: str, wanted: np.ndarray) -> Cells:
    return [(wanted * np.uint8(ord(letter)))[:, None]] if wanted.any() else []


def padded_digits(numbers: np.ndarray, width: int) -> np.ndarray:
    """Of unsigned integers."""
    groups = np.empty((len(numbers), (width + 3) // 4), np.uint32)
    for place in range(groups.shape[1] - 1, 0, -1):
        higher = numbers // np.uint64(10_000)
        groups[:, place] = FOUR_DIGITS.take((numbers - higher * np.uint64(10_000)).view(np.int64))
        numbers = higher
    groups[:, 0] = FOUR_DIGITS.take(numbers.view(np.int64))
    return groups.view(np.uint8)[:, -width:]


def digits(numbers: np.ndarray) -> np.ndarray:
    cells = padded_digits(numbers, len(str(numbers.max())))
    for power in range(len(str(numbers.min())), cells.shape[1]):
        cells[:, -power - 1] *= numbers >= np.uint64(10**power)
    return cells


def short_decimals(scaled: np.ndarray, decimals: int) -> Cells:
    """Without trailing zeros, so that a code such as 250.2 keeps its spelling."""
    whole = scaled // np.uint64(10**decimals)
    fraction, needed = (
        padded_digits(scaled - whole * np.uint64(10**decimals), decimals),
        np.zeros(len(scaled), bool),
    )
    for place in reversed(range(decimals)):
        needed |= fraction[:, place] != ord("0")
        fraction[:, place] *= needed
    return [digits(whole), *character(".", needed), fraction]


def real_numbers(sizes: np.ndarray) -> Cells:
    """Finite doubles of at least 0, as short decimals if all are, or else as 18 digits and an exponent."""
    for decimals in range(MOST_DECIMALS + 1):
        scale = 10.0**decimals
        fits = sizes.max() < (1e15 if decimals else 2**63) / scale
        if fits and all((np.rint(part * scale) / scale == part).all() for part in (sizes[:50], sizes)):
            scaled = np.rint(sizes * scale).astype(np.uint64)
            return short_decimals(scaled, decimals) if decimals else [digits(scaled)]
    # 17 digits fix a double, and a long double holds 19.
    exponents = np.floor(np.log10(np.where(sizes > 0, sizes, 1))).astype(np.intp) - 17
    mantissas = (sizes * POWERS_OF_TEN[-exponents - LEAST_EXPONENT]).astype(np.uint64)
    return [digits(mantissas), as_matrix(EXPONENTS[exponents - LEAST_EXPONENT])]


def cell_of(value: object) -> bytes:
    if isinstance(value, str):
        return b'"' + value.replace('"', '""').encode() + b'"'
    if isinstance(value, bytes):
        return cell_of(value.decode())
    if isinstance(value, bool | np.bool_):
        return b"1" if value else b"0"
    if isinstance(value, float | np.floating):
        return str(int(value) if float(value).is_integer() else float(value)).encode()
    if isinstance(value, datetime.date):
        return value.isoformat()[:10].encode()
    if isinstance(value, datetime.timedelta):
        return cell_of(value / datetime.timedelta(days=1))
    return str(value).encode() if isinstance(value, int | np.integer) else cell_of(str(value))


def cells_of(column: pd.Series) -> Cells:
    missing = column.isna().to_numpy()
    if types.is_integer_dtype(column) or types.is_float_dtype(column):
        values = (column.fillna(0) if missing.any() else column).to_numpy(
            {"f": float, "u": np.uint64}.get(column.dtype.kind, np.int64)
        )
        if np.isfinite(values).all():
            sizes = np.abs(values)
            parts = real_numbers(sizes) if values.dtype == float else [digits(sizes.astype(np.uint64))]
            for part in parts if missing.any() else []:
                part[missing] = 0
            return [*character("-", values < 0), *parts]
    codes, distinct = pd.factorize(column)
    return [as_matrix(np.array([*map(cell_of, distinct.tolist()), b""], "S")[codes])]


def lines_of(block: pd.DataFrame) -> memoryview:
    columns = [cells_of(column) for _, column in block.items()]
    # As raw fields the parts are copied whole, and not byte by byte.
    lines = np.full(
        (len(block), sum(part.shape[1] for parts in columns for part in parts) + len(columns)),
        ord(","),
        np.uint8,
    )
    lines[:, -1] = ord("\n")
    start = 0
    for parts in columns:
        for part in parts:
            width = part.shape[1]
            lines[:, start : start + width].view(f"V{width}")[:] = part.view(f"V{width}")
            start += width
        start += 1
    return lines[lines != 0].data


def is_frame(value: object) -> bool:
    """Of pandas, or of a library such as polars or Arrow. Their single columns have no `columns`."""
    return isinstance(value, pd.DataFrame) or (hasattr(value, "to_pandas") and hasattr(value, "columns"))


def as_frame(value: Any, name: str) -> pd.DataFrame:
    """A pandas frame in which an index with a name, such as the ids, has become a column."""
    if not is_frame(value):
        raise BadInput(f"{name}: is a {type(value).__name__}; give a data frame")
    frame = value if isinstance(value, pd.DataFrame) else value.to_pandas()
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def frames_of(tables: Mapping[str, Any] | None) -> dict[str, pd.DataFrame]:
    if tables is not None and not isinstance(tables, Mapping):
        raise BadInput('tables: give a dict of frames by name, such as {"people": frame}')
    return {name: as_frame(frame, name) for name, frame in (tables or {}).items()}


def category_words(frame: pd.DataFrame, wanted: Callable[[str], bool]) -> Iterator[tuple[str, list[str]]]:
    """The wanted columns that the key `categorical` must name, each with its words. A category gives its levels in
    their order. Text is named only if some of it looks like a number."""
    for name, column in frame.items():
        if not wanted(str(name)):
            continue
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.remove_unused_categories().cat.categories[:MOST_ORDERED_LEVELS]
            texts = [
                level.strip() if isinstance(level, str) else cell_of(level).decode().strip('"')
                for level in levels
            ]
            yield str(name), [str(name), *(f"{name}={text}" for text in texts if text.isprintable() and text)]
        elif types.is_object_dtype(column) or types.is_string_dtype(column):
            levels = pd.Series(column.dropna().unique().tolist(), dtype=object)
            if types.infer_dtype(levels) == "string" and pd.to_numeric(levels, errors="coerce").notna().any():
                yield str(name), [str(name)]


def write_frame(frame: pd.DataFrame, name: str, path: Path) -> None:
    if frame.shape[1] == 0:
        raise BadInput(f"{name}: has no columns")
    step = max(CELLS_AT_ONCE // frame.shape[1], 20_000)
    threads = min(MOST_THREADS, len(os.sched_getaffinity(0)))
    blocks = [frame.iloc[start : start + step] for start in range(0, len(frame), step)]
    with path.open("wb") as file, ThreadPoolExecutor(threads) as pool:
        file.write(b",".join(cell_of(str(title)) for title in frame.columns) + b"\n")
        # Enough blocks are under way to keep the threads busy, but not the whole text.
        under_way: deque[Future[memoryview]] = deque()
        for block in blocks:
            under_way.append(pool.submit(lines_of, block))
            if len(under_way) > threads:
                file.write(under_way.popleft().result())
        file.writelines(lines.result() for lines in under_way)
