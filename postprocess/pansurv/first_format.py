"""Output folders of release 0.1.0, which published no schema, no settings and no sources beside its tables."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import stored
from .study import sections_in, words_of

# Its tables, by the files that they were made from.
TABLES_OF = {
    "": "outcomes import unmapped_codes lost_variants scores timings",
    "models/*.h5": "models hazard_ratios proportional_hazards fit_notes preprocessing imputation search_trials "
    "selection selected_features basis_risk risk_by_age",
    "evaluation.h5": "c_index metrics metric_summary differences comparisons calibration net_benefit "
    "tertile_curves score_hazard_ratios",
    "description.h5": "baseline completeness completeness_by_person score_correlations event_rates",
    "explanations/*.h5": "explained attributions attribution_groups attribution_categories multimorbidity "
    "latent_neighbours latent_imputation",
    "scans/*.h5": "associations interactions gain_in_c",
    "discovery/*.h5": "learning_curve stability selection_frequency",
}
MADE_FROM = {name: files for files, names in TABLES_OF.items() for name in names.split()}
TABLES = set(MADE_FROM)
TEXT_COLUMNS = re.compile(
    "adjustment|age_band|by|category|code|column|covariate|description|feature|file|first|group|grouping|hidden|"
    "level|measure|method|metric|model|note|other|other_model|other_outcome|outcome|pruned_for|reason|reference|"
    "scale|scan|second|section|settings|subset|term|tertile|type|variable|what|within_strata"
)
# The tables of scans had other names for the ends of an interval.
RENAMED_COLUMNS = {"low": "lower", "high": "upper"}
COHORT_SECTIONS = ("simulate", "participants", "features", "events", "outcome", "phecodes", "ukb")


def types_of(columns: Iterable[str]) -> dict[str, str]:
    return {column: "text" if TEXT_COLUMNS.fullmatch(column) else "number" for column in columns}


def settings_in(text: str) -> dict[str, dict[str, list[str]]]:
    return {title: {key: words_of(keys[key]) for key in keys} for title, keys in sections_in(text).items()}


def study(output: Path) -> dict[str, Any]:
    """What study.json would hold, from the newest result."""
    paths = [*output.glob("*.h5"), *output.glob("[!w]*/*.h5")]
    made = stored.attributes(max(paths, key=lambda path: path.stat().st_mtime)) if paths else {}
    settings = settings_in(made.get("study", ""))

    def place(section: str, key: str, otherwise: str) -> str:
        """A relative path starts where pansurv was run, which the study's own `output` leads back to."""
        path, own = settings.get(section, {}).get(key, [""])[0], settings[""].get("output", ["."])[0]
        if not path:
            return otherwise
        return (
            os.path.abspath(path) if os.path.isabs(path) or os.path.isabs(own) else os.path.relpath(path, own)
        )

    return {
        "settings": settings,
        "cohort": place("", "cohort", "cohort.h5"),
        "models": place("predict", "models", "models"),
    }


def origin_of_people(path: Path) -> object:
    made = stored.attributes(path)
    sections = sections_in(made.get("study", ""))
    inputs = {title: keys for title, keys in sections.items() if title.split(".")[0] in COHORT_SECTIONS}
    return made.get("input_checksums"), inputs, sections[""].get("seed")


def changed_source(output: Path, cohort: Path, table: Path) -> Path | None:
    """A copy of a folder has new times in any order, so a later time counts only beside a different origin."""
    pattern = MADE_FROM.get(table.stem)
    if not pattern or not table.exists():
        return None
    own = max(output.glob(pattern), key=lambda path: path.stat().st_mtime_ns, default=None)
    if own is None:
        return None

    def is_later(path: Path) -> bool:
        return path.exists() and path.stat().st_mtime_ns > table.stat().st_mtime_ns

    if is_later(cohort) and origin_of_people(cohort) != origin_of_people(own):
        return cohort
    # A fit rewrote its own tables, and removed those of the evaluation.
    if pattern in ("models/*.h5", "evaluation.h5"):
        return None
    names = pd.read_csv(table, usecols=lambda column: column == "model", dtype=str, keep_default_na=False)
    for model in (output / "models" / f"{name}.h5" for name in dict.fromkeys(names.get("model", []))):
        if is_later(model) and stored.attributes(model).get("study") != stored.attributes(own).get("study"):
            return model
    return None


class LaterTables:
    """The tables that later releases write for the report, made from the HDF5 files under that release's rule."""

    def __init__(self, output: Path, cohort: Path, min_count: int, models: pd.DataFrame) -> None:
        self.output, self.cohort, self.step = output, cohort, max(min_count, 1)
        self.models = list(models.get("model", []))

    def make(self, name: str) -> pd.DataFrame:
        makers = {
            "participants": self.participants,
            "model_outcomes": self.outcomes,
            "beeswarm": self.beeswarm,
        }
        parts = list(makers[name]()) if name in makers else []
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def hides(self, people: Any) -> Any:
        return (people > 0) & (people < self.step)

    def participants(self) -> Iterable[pd.DataFrame]:
        if (size := stored.shape(self.cohort, "id")) is None:
            return
        sets = {"cohort": size[0]}
        for name, dataset in (("train", "participants"), ("validation", "validation_participants")):
            found = (
                stored.read(self.output / "models" / f"{m}.h5", f"training/{dataset}") for m in self.models
            )
            sets[name] = max((np.max(count) for count in found if count is not None), default=0)
        held_out = (stored.shape(path, "id") or (0,) for path in self.output.glob("predictions/*.h5"))
        sets["test"] = max(held_out, default=(0,))[0]
        if sets["test"] == size[0]:
            sets = {"cohort": size[0], "held_out": size[0]}
        elif self.models:
            sets["unused"] = size[0] - sets["train"] - sets["validation"] - sets["test"]
        people = pd.Series(sets).loc[lambda counts: counts > 0]
        rounded = ((people + self.step // 2) // self.step * self.step).mask(self.hides(people))
        yield pd.DataFrame({"set": people.index, "people": rounded.to_numpy()})

    def outcomes(self) -> Iterable[pd.DataFrame]:
        for model in self.models:
            path = self.output / "models" / f"{model}.h5"
            # An autoencoder's "outcomes" are its own scores.
            if (
                stored.read(path, "type") != "vae"
                and (events := stored.read(path, "training/events")) is not None
            ):
                notes = np.where(self.hides(events), "withheld", "")
                yield pd.DataFrame({"model": model, "outcome": stored.read(path, "outcomes"), "note": notes})

    def beeswarm(self) -> Iterable[pd.DataFrame]:
        for model in self.models:
            path = self.output / "explanations" / f"{model}.h5"
            if (places := stored.read(path, "beeswarm/outcome")) is None:
                continue
            dots = np.stack([stored.read(path, f"beeswarm/{name}") for name in ("level", "attribution")])
            # Neighbouring dots are averaged until each stands for enough people.
            together = -(-self.step // max(int(stored.read(path, "people")) // dots.shape[-1], 1))
            parts = np.array_split(dots, max(dots.shape[-1] // together, 1), axis=-1)
            values, attributions = np.stack([part.mean(axis=-1) for part in parts], axis=-1)
            features = stored.read(path, "features")[stored.read(path, "beeswarm/feature")]
            yield pd.DataFrame(
                {
                    "model": model,
                    "outcome": stored.read(path, "outcomes")[places].repeat(values[0].size),
                    "feature": features.repeat(len(parts)),
                    "value": values.ravel(),
                    "attribution": attributions.ravel(),
                }
            )


def intervals_per_sd(rows: pd.DataFrame, scan: Path, adjustment: str) -> tuple[Any, Any]:
    """The table's own interval is for one unit, and its four digits may all be lost in rescaling."""
    if not scan.exists():
        return np.nan, np.nan
    terms, outcomes = (
        rows[column].map({name: i for i, name in enumerate(stored.read(scan, names))})
        for column, names in (("term", "features"), ("outcome", "outcomes"))
    )
    errors = (
        stored.read(scan, f"{adjustment}/standard_error")[terms, outcomes]
        * stored.read(scan, "deviation")[terms]
    )
    spread = np.exp(1.959964 * errors)
    return rows.hazard_ratio_per_sd / spread, rows.hazard_ratio_per_sd * spread
