"""The results that a report shows: one consistent state of an output folder, and what a figure has room for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from .. import first_format, stored
from ..errors import require_known
from ..tables import Tables
from .models import Models
from .rows import NO_ROWS, Rows, known, split, values_of, where
from .style import counted, listed

Found = TypeVar("Found")
# The outcome that takes the place of death in a study with `participants.competing`.
COMPETING_EVENT = "competing_event"


@dataclass(frozen=True)
class Choices:
    """What the reader asked for. Each list that is empty is chosen by the report."""

    models: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    exposures: Sequence[str] = ()
    exact: bool = False


def as_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def once(function: Callable[..., Found]) -> Callable[..., Found]:
    """Keeps what a function of the results found with those results, so that it is freed with them."""

    @wraps(function)
    def remembering(results: "ReportData", *arguments: Any, **named: Any) -> Found:
        if (key := (function, *arguments, *named.items())) not in results.found:
            results.found[key] = function(results, *arguments, **named)
        return results.found[key]

    return remembering


class ReportData:
    def __init__(self, folder: Path, choices: Choices) -> None:
        self.folder, self.exact = folder, choices.exact
        self.tables = Tables(folder, choices.exact)
        self.min_count = self.tables.min_count
        self.settings: dict[str, dict[str, list[str]]] = self.tables.study["settings"]
        self.cohort = folder / self.tables.study["cohort"]
        self.out_of_date = {
            name: source for name in self.tables.names if (source := self.tables.changed_source(name))
        }
        self.failures: list[str] = []
        self.found: dict[tuple, Any] = {}
        outcomes = self.whole_table("outcomes")
        columns = ["outcome", "description", "category", "at_risk", "incident", "prevalent"]
        self.outcomes = (pd.DataFrame(columns=columns) if outcomes.empty else outcomes).set_index("outcome")
        self.models = Models(self, as_list(choices.models))
        self.chosen_outcomes, self.chosen_exposures = as_list(choices.outcomes), as_list(choices.exposures)
        require_known(self.chosen_outcomes, self.outcomes.index, "outcome")

    @once
    def whole_table(self, name: str) -> pd.DataFrame:
        """A table that is absent or out of date is empty."""
        if name in self.tables.names:
            return pd.DataFrame() if name in self.out_of_date else self.tables.read(name, all_digits=False)
        # A later release may have imported again beside the first one's fits.
        is_first_format = not self.tables.schema or "models" in set(self.tables.names) - set(
            self.tables.schema
        )
        if name == "models" or not is_first_format:
            return pd.DataFrame()
        models = self.whole_table("models")
        return first_format.LaterTables(self.folder, self.cohort, self.min_count, models).make(name)

    @once
    def table(self, name: str) -> pd.DataFrame:
        """Of an evaluation's table, only the rows of the whole test set."""
        frame = self.whole_table(name)
        return where(frame, subset="all") if "subset" in frame else frame

    @once
    def _split(self, name: str, *keys: str) -> dict[tuple[str, ...], Rows]:
        return split(self.table(name), *keys)

    def rows(self, name: str, **values: str) -> Rows:
        """The rows of `table` that have these values. Quick enough to be called for each outcome and model."""
        return self._split(name, *values).get(tuple(values.values()), NO_ROWS)

    @once
    def having(self, name: str, column: str) -> list[str]:
        """The models that have a number in this column of a table."""
        return values_of(known(self.table(name), column), "model")

    def setting(self, section: str, key: str) -> str:
        return " ".join(self.settings.get(section, {}).get(key, []))

    def path(self, kind: str, model: str) -> Path:
        return self.folder / kind / f"{model}.h5"

    @cached_property
    def version(self) -> str:
        """Of the program that made the models, or else the cohort."""
        made = [stored.attributes(self.path("models", model)) for model in self.models.names[:1]]
        found = next(filter(None, made), None) or stored.attributes(self.cohort)
        return f"{found.get('version', '')} (commit {found.get('commit', '')})" if found else ""

    @cached_property
    def people(self) -> dict[str, float]:
        """The size of the cohort and of each of its sets, with NaN for a hidden count.

        With landmarks a set counts a person once at each, and "landmarks" is the sum of the sets.
        """
        table = self.table("participants")
        sets = {} if table.empty else dict(zip(table["set"], table.people, strict=True))
        if "landmarks" in self.settings and sets:
            sets["landmarks"] = sets.pop("cohort")
        # That table comes with the split, so a study that has only been imported lacks it.
        sizes = [*where(self.table("import"), what="people in the cohort").get("count", [])]
        sizes += map(float, self.settings.get("simulate", {}).get("participants", []))
        return ({"cohort": sizes[0]} if sizes else {}) | sets

    def count(self, count: float) -> str:
        """The program has already hidden the small ones."""
        return f"{count:,.0f}" if count == count else f"<{self.min_count}" if self.min_count > 1 else "–"

    @once
    def withheld(self, model: str, kind: str) -> set[str]:
        """The outcomes or terms of a model about which the program's tables say nothing, so no figure may either."""
        rows = self.rows(f"model_{kind}s", model=model)
        return {row[kind] for row in rows if row["note"].startswith("withheld")}

    def featured(self, present: Iterable[str], most: int) -> list[str]:
        """Those of these outcomes that get a panel: the ones asked for, or all, or the `most` with most cases."""
        present = set(present)
        if self.chosen_outcomes:
            return [name for name in self.chosen_outcomes if name in present]
        cases = self.outcomes.incident[self.outcomes.index.isin(present)]
        return list(cases.index if len(cases) <= most else cases.fillna(1).nlargest(most).index)

    def featured_note(self, featured: list[str], present: int) -> str:
        if self.chosen_outcomes or len(featured) >= present:
            return ""
        return f" These are the {len(featured)} outcomes with most cases, of {present:,}; each has its own view under “Each outcome”."

    @cached_property
    def _descriptions(self) -> dict[str, str]:
        return self.outcomes.description.to_dict()

    def label(self, outcome: str) -> str:
        return f"{outcome} {self._descriptions.get(outcome, '')}".strip()

    @property
    def outcomes_in_words(self) -> str:
        names = self.outcomes.index
        return listed(map(self.label, names)) if 0 < len(names) <= 6 else counted(len(names), "outcome")

    @cached_property
    def uncategorised(self) -> str:
        """What to call the outcomes without a category. Often that is death alone."""
        names = self.outcomes.index[self.outcomes.category == ""]
        return str(names[0]) if len(names) == 1 else "no category"

    def categories(self, outcomes: Iterable[str]) -> np.ndarray:
        return (
            self.outcomes.category.reindex(list(outcomes))
            .fillna("")
            .replace("", self.uncategorised)
            .to_numpy()
        )

    @cached_property
    def has_categories(self) -> bool:
        return bool(self.outcomes.category.nunique() > 1)

    @cached_property
    def declares_death(self) -> bool:
        """Only then can death compete with the diseases."""
        if not (risks := self.table("risk_calibration")).empty:
            return bool((risks.death != "not declared").any())
        if "participants" in self.settings:
            return any(self.setting("participants", key) for key in ("died", "death_date", "competing"))
        return "death" in self.outcomes.index or COMPETING_EVENT in self.outcomes.index

    @cached_property
    def competing_event(self) -> str:
        """In words, such as "transplant or death"."""
        return self._descriptions.get(COMPETING_EVENT, "death").strip("()")

    @cached_property
    def competing_sentence(self) -> str:
        """For the caption of an absolute risk."""
        if not self.declares_death:
            return ""
        if self.setting("evaluate", "death") == "censors":
            return f" These are the risks if there were no {self.competing_event} first."
        return f" The risks allow for {self.competing_event}, after which nobody can get the disease."

    @cached_property
    def holds_nobody_out(self) -> bool:
        sets = {name for name, count in self.people.items() if count != 0}
        return sets - {"cohort", "landmarks"} == {"train"} and not self.setting("split", "folds")

    @cached_property
    def is_of_associations(self) -> bool:
        """Whether the study asks what goes with the diseases, and predicts for nobody."""
        is_judged = self.models.ranked or "optimism" in self.tables.names
        has_ratios = "associations" in self.tables.names or "incidence_rates" in self.tables.names
        return has_ratios and not is_judged and (self.holds_nobody_out or not self.models.names)

    @cached_property
    def feature_groups(self) -> list[str]:
        groups = stored.read(self.cohort, "groups")
        written = [title.partition(".")[2] for title in self.settings if title.startswith("features.")]
        return written if groups is None else list(groups)
