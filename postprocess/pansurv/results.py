"""A study's results as data frames and figures."""

import contextlib
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from . import stored
from .errors import BadInput, require_known
from .frames import as_frame, frames_of
from .study import USUAL_IDS
from .tables import Tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def typed_ids(ids: np.ndarray) -> pd.Index:
    """Plain whole numbers become integers, as pandas reads them, so that results join the user's own frames."""
    with contextlib.suppress(ValueError, OverflowError):
        if ((numbers := ids.astype(np.int64)).astype(str) == ids).all():
            return pd.Index(numbers, name="id")
    return pd.Index(ids, name="id")


def scoring_keys(participants: Mapping[str, list[str]], people: pd.DataFrame) -> dict[str, Any]:
    """The keys of a study's [participants] that scoring can use, as far as the new people have their columns."""
    # A simulated cohort has no such section, and its columns have the usual names.
    named = participants or {"age": ["age"], "sex": ["male"]}
    wanted = {"id": named.get("id") or USUAL_IDS, "age": named.get("age", []), "sex": named.get("sex", [])}
    found = {key: [name for name in names if name in people.columns][:1] for key, names in wanted.items()}
    keys: dict[str, Any] = {key: names for key, names in found.items() if names}
    if "sex" in keys:
        keys["male_values"] = named.get("male_values") or None
    return keys


class Results:
    """The output folder of a study. Everything is read from it when it is asked for."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        Tables(self.folder)

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r}), with the tables {', '.join(self.tables)}"

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return Tables(self.folder).names

    @property
    def models(self) -> list[str]:
        names = Tables(self.folder).read("models").get("model", [])
        return list(names) or sorted(path.stem for path in self.folder.glob("predictions/*.h5"))

    def table(self, name: str, exact: bool = False) -> pd.DataFrame:
        """A table as it may be shared, with NaN for what is withheld; or with `exact`, the study team's own."""
        tables = Tables(self.folder, exact)
        name = name.removesuffix(".csv")
        require_known([name], tables.names, "table")
        if source := tables.changed_source(name):
            warnings.warn(
                f"{name} is out of date, since {source} has changed; run the study again", stacklevel=2
            )
        return tables.read(name)

    def _file(self, kind: str, model: str) -> Path:
        require_known([model], sorted(path.stem for path in self.folder.glob(f"{kind}/*.h5")), "model")
        return self.folder / kind / f"{model}.h5"

    def coefficients(self, model: str) -> pd.DataFrame:
        """A regression's coefficients, with a row for each term and a column for each outcome."""
        path = self._file("models", model)
        if (values := stored.read(path, "coefficients")) is None:
            raise BadInput(f"{path}: has no coefficients, since the model is no regression")
        terms = pd.Index(stored.read(path, "features"), name="term")
        return pd.DataFrame(values, terms, pd.Index(stored.read(path, "outcomes"), name="outcome"))

    def _by_person(self, path: Path, values: np.ndarray) -> pd.DataFrame:
        rows = typed_ids(stored.read(path, "id"))
        if (landmarks := stored.read(path, "landmark")) is not None:
            rows = pd.MultiIndex.from_arrays([rows, landmarks], names=["id", "landmark"])
        return pd.DataFrame(values, rows, pd.Index(stored.read(path, "outcomes"), name="outcome"))

    def scores(self, model: str) -> pd.DataFrame:
        """The scores of the held-out or new people, with a row for each and a column for each outcome."""
        path = self._file("predictions", model)
        return self._by_person(path, stored.read(path, "score"))

    def risks(self, model: str, horizon: float | None = None) -> pd.DataFrame:
        """Their absolute risks within `horizon` years, which may be left out if the study has only one."""
        path = self._file("predictions", model)
        if stored.shape(path, "risk") is None:
            raise BadInput(f"{path}: has no risks; run the study with `horizons` in [evaluate]")
        horizons = stored.read(path, "horizons").tolist()
        horizon = horizons[0] if horizon is None and len(horizons) == 1 else horizon
        if horizon not in horizons:
            raise BadInput(f"horizon: choose one of {', '.join(f'{years:g}' for years in horizons)}")
        return self._by_person(path, stored.read(path, "risk", np.s_[:, :, horizons.index(horizon)]))

    def predictions(self, models: Sequence[str] | None = None) -> pd.DataFrame:
        """Scores and risks as one long table, with a row for each model, horizon, person and outcome."""
        parts = []
        for model in [models] if isinstance(models, str) else models or self.models:
            scores = self.scores(model)
            rows = scores.index.repeat(scores.shape[1]).to_frame(index=False)
            rows = rows.assign(
                model=model, outcome=np.tile(scores.columns, len(scores)), score=scores.to_numpy().ravel()
            )
            path = self._file("predictions", model)
            horizons = stored.read(path, "horizons") if stored.shape(path, "risk") else []
            parts += [
                rows.assign(horizon=years, risk=stored.read(path, "risk", np.s_[:, :, place]).ravel())
                for place, years in enumerate(horizons)
            ] or [rows]
        if not parts:
            raise BadInput(
                f"{self.folder}: has no predictions; run a study with a model and test participants"
            )
        return pd.concat(parts, ignore_index=True)

    def predict(
        self,
        people: pd.DataFrame,
        models: Sequence[str] | None = None,
        *,
        study: Mapping[str, Any] | None = None,
        tables: Mapping[str, pd.DataFrame] | None = None,
        ranks: int | None = None,
    ) -> pd.DataFrame:
        """Applies the stored models to new people, and returns their `predictions`. Nothing is left on disk.

        people: a row for each person, with the columns that the models take. Without ids the index stands in,
            or the rows' places if it has repeats.
        study, tables: further sections and keys, and their frames, such as a table of earlier diagnoses.
        """
        from .running import run  # It returns this class.

        known = Tables(self.folder).study
        people = as_frame(people, "people")
        keys = scoring_keys(known["settings"].get("participants", {}), people)
        if "id" not in keys:
            people = people.assign(id=people.index if people.index.is_unique else range(len(people)))
            keys["id"] = ["id"]
        has_text_ids = pd.api.types.infer_dtype(people[keys["id"][0]]) == "string"
        sections = {
            "participants": keys | {"file": "new people"},
            "predict": {"models": self.folder / known["models"]},
        }
        for title, more in (study or {}).items():
            sections[title] = sections.get(title, {}) | dict(more) if isinstance(more, Mapping) else more
        with tempfile.TemporaryDirectory(prefix="pansurv-") as folder:
            frames = {"new people": people, **frames_of(tables)}
            scored = run(
                sections | {"output": Path(folder)}, frames, ranks, command="predict", progress=False
            )
            predicted = scored.predictions(models)
        return predicted.astype({"id": str}) if has_text_ids else predicted

    @property
    def figures(self) -> list[str]:
        """The names that `figure` takes."""
        from .report import writing  # Matplotlib takes a second to import.

        return list(writing.charts_of(self.folder))

    def figure(
        self,
        name: str,
        *,
        models: Sequence[str] = (),
        outcomes: Sequence[str] = (),
        exposures: Sequence[str] = (),
        exact: bool = False,
    ) -> "Figure":
        """One of the report's figures, for matplotlib. It shows in a notebook, and `savefig` writes it."""
        from .report import writing

        return writing.figure(self.folder, name, writing.Choices(models, outcomes, exposures, exact))

    def report(
        self,
        *,
        title: str | None = None,
        models: Sequence[str] = (),
        outcomes: Sequence[str] = (),
        exposures: Sequence[str] = (),
        exact: bool = False,
    ) -> Path:
        """Writes the report and its figures, and returns the page's path."""
        from .report import writing

        choices = writing.Choices(models, outcomes, exposures, exact)
        return writing.write_report(self.folder, choices, title, jobs=1)[0]
