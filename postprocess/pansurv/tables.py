"""A folder of tables, read by the schema that the program publishes beside them."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import first_format, stored
from .errors import BadInput

# These describe the other tables.
ABOUT_TABLES = {"schema", "sharing", "sources"}


def unguarded(name: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return name[1:] if name[:1] == "'" and name[1:2] in tuple("=+-@\t\r") else name


class Tables:
    """The tables that may be shared or, with `exact`, the study team's own."""

    def __init__(self, output: Path, exact: bool = False) -> None:
        if not (output / "tables" / "sharing.csv").is_file():
            raise BadInput(f"{output}: has no pansurv tables; name a study's `output`, after `pansurv run`")
        self.output, self.folder = output, output / "tables"
        if exact and self.rule_of(self.folder) > 1:
            self.folder = output / "private" / "tables"
            if not (self.folder / "sharing.csv").is_file():
                raise BadInput(f"{self.folder}: has no exact tables; run the study again, which writes them")
        self.min_count = self.rule_of(self.folder)
        self._fingerprints: dict[str, str] = {}

    @staticmethod
    def rule_of(folder: Path) -> int:
        return int(pd.read_csv(folder / "sharing.csv").min_count[0])

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.csv"

    def _about(self, name: str) -> dict[str, pd.DataFrame]:
        if not self.path(name).exists():
            return {}
        return dict(list(pd.read_csv(self.path(name), dtype=str, keep_default_na=False).groupby("table")))

    @cached_property
    def schema(self) -> dict[str, dict[str, str]]:
        """The type of each column of each table."""
        return {
            name: dict(rows[["column", "type"]].to_numpy()) for name, rows in self._about("schema").items()
        }

    @cached_property
    def names(self) -> list[str]:
        present = {path.stem for path in self.folder.glob("*.csv")} - ABOUT_TABLES
        return sorted(present & (self.schema.keys() | first_format.TABLES))

    @cached_property
    def study(self) -> dict[str, Any]:
        """The `settings` of the last run with every default, and where its `cohort` and its `models` are."""
        path = self.folder / "study.json"
        return (
            json.loads(path.read_text("utf-8", "replace"))
            if path.exists()
            else first_format.study(self.output)
        )

    def read(self, name: str, all_digits: bool = True) -> pd.DataFrame:
        """A hidden count becomes NaN. Names stay text, even "008" and "NA". A table that is absent is empty."""
        if name not in self.names:
            return pd.DataFrame()
        columns = pd.read_csv(self.path(name), nrows=0).columns
        types = self.schema.get(name) or first_format.types_of(columns)
        texts = [column for column in columns if types.get(column) in ("text", "note")]
        frame = pd.read_csv(
            self.path(name),
            dtype=dict.fromkeys(texts, "category"),
            keep_default_na=False,
            na_values={
                column: ["NaN", "", f"<{self.min_count}"] for column in columns if column not in texts
            },
            float_precision="round_trip" if all_digits else None,
            encoding_errors="replace",
        )
        for column in texts:
            levels = np.array([unguarded(name) for name in frame[column].cat.categories], dtype=object)
            frame[column] = levels[frame[column].cat.codes]
        return frame.rename(columns=first_format.RENAMED_COLUMNS)

    @cached_property
    def _sources(self) -> dict[str, pd.DataFrame]:
        return self._about("sources")

    def changed_source(self, name: str) -> Path | None:
        """The cohort or model that has changed since a table was written, if any has."""
        if name not in self._sources:
            return first_format.changed_source(
                self.output, self.output / self.study["cohort"], self.path(name)
            )
        for file, fingerprint in self._sources[name][["file", "fingerprint"]].to_numpy():
            if file not in self._fingerprints:
                self._fingerprints[file] = stored.attributes(self.output / file).get("fingerprint", "")
            # Tables that have left the cluster come without the files that they were made from.
            if self._fingerprints[file] not in ("", fingerprint):
                return self.output / file
        return None
