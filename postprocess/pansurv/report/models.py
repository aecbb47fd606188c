"""A study's models: what each one is, what to call it, and which of them get figures."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from .. import stored
from ..errors import require_known
from .rows import known, where
from .style import MUTED, colours, counted, listed

if TYPE_CHECKING:
    from .data import ReportData

MOST_DETAILED = 5
MOST_GROUPS_NAMED = 4
RECALIBRATED = "_recalibrated"
SCALES = {"age": "age", "followup": "follow-up"}
TYPES = {
    "cox": "Cox regression",
    "lasso_cox": "Cox regression with a lasso penalty",
    "mtl_cox": "multi-task Cox regression",
    "weibull": "Weibull regression",
    "lognormal": "log-normal regression",
    "fine_gray": "Fine and Gray regression",
    "logistic": "logistic regression",
    "boosted_trees": "boosted trees",
    "random_forest": "random forest",
    "deepsurv": "neural network with a Cox loss",
    "fcnn": "neural network classifier",
    "vae": "variational autoencoder",
    "ascvd": "Pooled Cohort Equations",
    "score2": "SCORE2",
    "given": "score given in the data",
    "auto": "blend of several models",
    "trajectory": "model of the dated record",
}


class Models:
    def __init__(self, results: "ReportData", chosen: list[str]) -> None:
        self.results, self.chosen = results, chosen
        names = [name for table in ("models", "c_index") for name in results.table(table).get("model", [])]
        # A study that applies stored models to new people has no table of them.
        applied = (
            []
            if results.out_of_date or "predict" not in results.settings
            else results.folder.glob("predictions/*.h5")
        )
        self.names: list[str] = list(dict.fromkeys(names)) or sorted(path.stem for path in applied)
        require_known(chosen, self.names, "model")

    @cached_property
    def c_index(self) -> pd.DataFrame:
        return known(self.results.table("c_index"), "c_index")

    @cached_property
    def types(self) -> dict[str, str]:
        fitted = self.results.table("models")
        return {} if fitted.empty else dict(zip(fitted.model, fitted.type, strict=True))

    def kind(self, model: str) -> str:
        name = self.types.get(model) or stored.read(self.file_of(model), "type") or "stored model"
        return TYPES.get(name, name)

    def file_of(self, model: str) -> Path:
        """It is in another study's folder if this one applies stored models."""
        folder = self.results.folder / self.results.tables.study["models"]
        return (folder / "models" if (folder / "models").is_dir() else folder) / f"{model}.h5"

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The models that the program could rank on the same people and outcomes, the leader first."""
        ranking = known(self.results.table("model_ranking"), "rank")
        if ranking.empty:
            return ranking
        # A recalibrated copy has the scores of its model.
        return ranking[~ranking.model.isin(self.recalibrated.values())].sort_values("rank", kind="stable")

    @cached_property
    def ranked(self) -> list[str]:
        """The program's ranking, and after it the other models that have a C, in the study's order."""
        judged = set(self.c_index.get("model", []))
        return [
            model for model in dict.fromkeys([*self.ranking.get("model", []), *self.names]) if model in judged
        ]

    @cached_property
    def references(self) -> dict[str, str]:
        differences = self.results.table("differences")
        return {} if differences.empty else differences.groupby("model").reference.first().to_dict()

    @cached_property
    def families(self) -> dict[str, list[str]]:
        """For each model with `steps`, the models that they make, and then itself."""
        written = [title[6:] for title in self.results.settings if title.startswith("model.")]
        families: dict[str, list[str]] = {}
        for model in self.names:
            parents = [name for name in written if model.startswith(f"{name}-") and model not in written]
            if parents:
                families.setdefault(max(parents, key=len), []).append(model)
        return {name: [*steps, name] for name, steps in families.items()}

    @cached_property
    def steps(self) -> dict[str, str]:
        """The model that each step belongs to."""
        return {step: name for name, family in self.families.items() for step in family[:-1]}

    def keys(self, model: str) -> dict[str, list[str]]:
        settings = self.results.settings
        written = self.steps.get(model, model)
        written = written if f"model.{written}" in settings else written.removesuffix(RECALIBRATED)
        return settings.get(f"model.{written}", {})

    @cached_property
    def recalibrated(self) -> dict[str, str]:
        """For each published risk, the model that the program made of it with this cohort's risks."""
        pairs = {model: model + RECALIBRATED for model in self.names}
        return {
            model: other
            for model, other in pairs.items()
            if other in self.names and f"model.{other}" not in self.results.settings
        }

    def groups(self, model: str) -> list[str]:
        """The words of its `features`. A step has those that docs/methods/stacking.md gives it."""
        words = self.keys(model).get("features", [])
        if model not in self.steps:
            return words
        suffix = f"-{model.removeprefix(self.steps[model])[1:]}-"
        named = [word for word in words if f"-{word.replace(':', '_')}-" in suffix]
        if not named:
            return [suffix.strip("-")]
        match self.keys(model).get("steps"):
            case ["cumulative"]:
                return words[: words.index(named[-1]) + 1]
            case ["without"]:
                return [word for word in words if word not in named]
            case ["alone"]:
                return named
        return list(dict.fromkeys([words[0], *named]))

    def is_stacked(self, model: str) -> bool:
        """Whether other models' scores are among its features."""
        return any(
            word.endswith(":scores") or (word in self.names and word not in self.results.feature_groups)
            for word in self.groups(model)
        )

    def quoted(self, model: str) -> str:
        """For a sentence. A model with steps is often named after its first step, so its features go with it."""
        has_steps = model in self.steps or model in self.families
        return f"“{model}”" + f" ({self.features(model)})" * has_steps

    def features(self, model: str) -> str:
        """In a few words."""
        keys = self.keys(model)
        left_out = f" without {listed(keys['exclude'], 3)}" if keys.get("exclude") else ""
        if not keys.get("columns"):
            return self._groups_in_words(model) + left_out
        columns = listed(keys["columns"], MOST_GROUPS_NAMED)
        # Steps share their columns, and differ in their groups.
        is_step = model in self.steps or model in self.families
        return (f"{self._groups_in_words(model)} (only {columns})" if is_step else columns) + left_out

    def _groups_in_words(self, model: str) -> str:
        groups = [word.removesuffix(":scores") for word in self.groups(model)]
        whole = [word.removesuffix(":scores") for word in self.keys(model).get("features", [])]
        if groups == ["*"]:
            return "all features"
        if len(groups) <= MOST_GROUPS_NAMED:
            return " + ".join(groups)
        if groups == whole:
            return f"all {counted(len(groups), 'group')}"
        if self.keys(model).get("steps") == ["cumulative"]:
            return f"groups up to {groups[-1]}"
        return f"all but {listed(word for word in whole if word not in groups)}"

    @cached_property
    def labels(self) -> dict[str, str]:
        """With the features and the time scale, where the models differ in them."""
        features = {model: self.features(model) for model in self.names}
        differ = len(set(features.values())) > 1
        labels = {
            model: f"{self.steps.get(model, model)}: {features[model]}"
            if differ and features[model] not in ("", model)
            else model
            for model in self.names
        }
        if len(set(labels.values())) < len(labels):
            labels = {model: f"{model}: {features[model]}" for model in self.names}
        if len(set(self.scales.values())) > 1:
            labels |= {model: f"{labels[model]} ({scale} scale)" for model, scale in self.scales.items()}
        return labels

    def label(self, model: str) -> str:
        return self.labels.get(model, model)

    def comparison(self, model: str) -> str:
        """What the difference from its reference measures."""
        reference, family = self.references[model], self.steps.get(model, model)
        if self.steps.get(reference, reference) == family:
            own, other = self.groups(model), self.groups(reference)
            added = " + ".join(word.removesuffix(":scores") for word in own if word not in other)
            if set(other) < set(own):
                return f"{family}: adding {added}" + (
                    f" to {self.features(reference)}" if len(other) == 1 else ""
                )
            return f"{self.label(model)}, against {self.features(reference)}"
        return f"{self.label(model)}, against {self.steps.get(reference, reference) if self.groups(model) == self.groups(reference) else reference}"

    @cached_property
    def detailed(self) -> list[str]:
        """The models whose curves are drawn: the first ranked, its reference, and the next that are no mere steps."""
        if self.chosen or not self.ranked:
            return self.chosen or sorted(self.names, key=self.steps.__contains__)[:MOST_DETAILED]
        whole = sorted(self.ranked, key=self.steps.__contains__)
        if self.ranking.empty:
            # Nothing says which is best, so a model that the study compares with another comes first.
            whole.sort(key=lambda model: (model in self.steps, model not in self.families))
        first = whole[0]
        order = [first, self.references.get(first, first), *whole]
        return [model for model in dict.fromkeys(order) if model in self.names][:MOST_DETAILED]

    def preferred(self, models: Iterable[str], most: int) -> list[str]:
        """Up to `most` of these models: the chosen ones, the detailed ones and the others, with steps last."""
        present = set(models)
        others = sorted([*self.detailed, *self.ranked, *self.names], key=self.steps.__contains__)
        return [model for model in dict.fromkeys([*self.chosen, *others]) if model in present][:most]

    def in_rank_order(self, models: Iterable[str], most: int) -> list[str]:
        """Up to `most` of these models: the chosen ones, and then by rank, whichever is another's reference."""
        present = set(models)
        order = [
            *self.chosen,
            *sorted(
                [*self.ranking.get("model", []), *self.detailed, *self.names], key=self.steps.__contains__
            ),
        ]
        return [model for model in dict.fromkeys(order) if model in present][:most]

    @cached_property
    def colours(self) -> dict[str, str]:
        """The detailed models have a colour each, the same in every figure."""
        return dict.fromkeys(self.names, MUTED) | colours(self.detailed)

    def palette(self, models: Iterable[str]) -> dict[str, str]:
        """For a figure that tells these models apart by colour."""
        models = list(models)
        shades = colours(self.detailed + models)
        return {model: shades[model] for model in models}

    def legend(self, palette: dict[str, str]) -> dict[str, str]:
        return {self.label(model): colour for model, colour in palette.items()}

    @cached_property
    def scales(self) -> dict[str, str]:
        first = self.c_index.drop_duplicates("model") if not self.c_index.empty else None
        return (
            {}
            if first is None
            else {row.model: SCALES.get(row.scale, row.scale) for row in first.itertuples()}
        )

    def c_name(self, models: Iterable[str]) -> str:
        """C depends on its time scale, so it never goes without it."""
        scales = {self.scales[model] for model in models if model in self.scales}
        return f"C on the {scales.pop()} scale" if len(scales) == 1 else "C on each model's time scale"

    def c_of(self, model: str) -> pd.DataFrame:
        return where(self.c_index, model=model)
