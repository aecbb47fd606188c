"""What the report says first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ... import stored
from ..blocks import Block, Table, Text
from ..data import ReportData
from ..rows import distinct, known, where
from ..style import counted, interval, listed, number, years
from . import case_mix, findings
from .risk_sources import input_flags

WHAT_C_IS = (
    "C measures how well a model orders people: it is the chance that, of two people, the one who falls ill first "
    "has the higher score. 0.5 is chance and 1 is perfect."
)


class Gain(NamedTuple):
    """A model's C less its reference's. Across several outcomes it is their mean, or else their median."""

    value: float
    lower: float
    upper: float
    measure: str

    def __str__(self) -> str:
        return interval(self.value, self.lower, self.upper, "+.3f")


def gain_of(results: ReportData, model: str) -> Gain | None:
    own = known(where(results.table("differences"), model=model, metric="c_index"), "difference")
    if len(own) == 1:
        return Gain(own.difference.iloc[0], own.lower.iloc[0], own.upper.iloc[0], "")
    across = where(results.table("comparisons"), model=model, metric="c_index", grouping="all")
    for row in known(across, "mean_difference").itertuples():
        return Gain(row.mean_difference, row.lower, row.upper, "mean")
    return None if own.empty else Gain(own.difference.median(), np.nan, np.nan, "median")


def blocks(results: ReportData) -> Iterator[Block]:
    yield from out_of_date(results)
    if losses := list(substantial_losses(results)):
        yield Text(
            f"{' '.join(losses[:5])} “What was studied?” has the full account.",
            "Check the data",
            warning=True,
        )
    if not (flags := input_flags(results)).empty:
        features = listed(filter(None, flags.feature.unique()))
        text = f"Some people have values unlike those that the models learnt from{f', in {features}' if features else ''}, so their predictions may be wrong. “Can the risks be trusted?” counts them."
        yield Text(text, "Check the new data", warning=True)
    yield Text(studied(results) + case_mix.in_words(results), "What was studied")
    if not results.is_of_associations:
        yield Text(" ".join([*performance(results), *optimism(results)]), "How well it predicts")
    if text := " ".join([*ranking(results), *gains(results)]):
        yield Text(text, "Which model is best")
    if text := " ".join(calibration(results)):
        yield Text(text, "Whether the risks can be trusted")
    if text := " ".join(findings.in_words(results)):
        yield Text(text, "What matters")
    yield from models_table(results)
    yield Text(sharing(results), "Small counts", warning=results.min_count <= 1)


def out_of_date(results: ReportData) -> Iterator[Text]:
    if not results.out_of_date:
        return
    changed = sorted(
        {
            "the cohort" if p.parent.name != "models" else f"the model {p.stem}"
            for p in results.out_of_date.values()
        }
    )
    names = [name.replace("_", " ") for name in results.out_of_date]
    yield Text(
        f"Some results were made before {listed(changed)} changed, so this report leaves them out: {listed(names, 40)}. "
        "Run the study again with `pansurv run` to bring them up to date, and then write the report again.",
        "Out of date",
        warning=True,
    )


def substantial_losses(results: ReportData) -> Iterator[str]:
    for row in results.table("import_warnings").to_dict("records"):
        share = f" ({results.count(row['count'])} of {results.count(row['of'])})" if row["of"] > 0 else ""
        yield f"{row['file'] or row['section']}: {row['warning'].rstrip('.')}{share}."


def studied(results: ReportData) -> str:
    outcomes = results.outcomes
    people = (
        f"{results.count(results.people['cohort'])} participants"
        if "cohort" in results.people
        else "participants"
    )
    if outcomes.empty:
        return f"The study has {people}, and no outcomes."
    text = f"The study follows {people} for {results.outcomes_in_words}"
    if np.isfinite(span := (outcomes.person_years / outcomes.at_risk).replace(np.inf, np.nan).max()):
        text += f", over {span:.1f} years on average"
    if len(outcomes) == 1:
        return f"{text}. During follow-up there were {results.count(outcomes.incident.iloc[0])} cases."
    fewest, most = outcomes.incident.min(skipna=False), outcomes.incident.max()
    return f"{text}. During follow-up an outcome had from {results.count(fewest)} to {results.count(most)} new cases."


def performance(results: ReportData) -> Iterator[str]:
    models = results.models
    if not (shown := [model for model in models.detailed if model in models.ranked] or models.ranked):
        if "c_index" in results.out_of_date or "models" in results.out_of_date:
            why = "its models are out of date"
        elif any(count != 0 for count in results.table("evaluated").get("left_out_as_training", [])):
            why = "the models had learnt from these people, and too few others are left to judge them"
        elif not results.table("c_index").empty:
            why = "no outcome has enough test events to show"
        else:
            why = "nothing was evaluated on held-out people"
        yield f"This report gives no performance, since {why}."
        return
    model = shown[0]
    c, name = models.c_of(model), models.c_name([model])
    features = f", on {models.features(model)}" if models.features(model) else ""
    start = f"Among people whom it had not seen, the model “{model}” ({models.kind(model)}{features}) has a"
    if len(c) == 1:
        row = c.iloc[0]
        ends = (
            f" (95% confidence interval {number(row.lower)} to {number(row.upper)})" if row.lower > 0 else ""
        )
        yield f"{start} {name} of {number(row.c_index)}{ends}, from {results.count(row.events)} cases in {results.count(row.people)} people."
    elif len(c) < 5:
        each = (
            f"{interval(row.c_index, row.lower, row.upper)} for {results.label(row.outcome)}"
            for row in c.itertuples()
        )
        yield f"{start} {name} of {listed(each)}, with 95% confidence intervals in brackets."
    else:
        low, high = c.c_index.quantile([0.25, 0.75])
        yield f"{start} median {name} of {c.c_index.median():.3f} across {counted(len(c), 'outcome')}. The middle half of the outcomes lie between {low:.3f} and {high:.3f}."
    for row in results.rows("evaluated", model=model):
        if row["left_out_as_training"] != 0:
            yield f"{results.count(row['left_out_as_training'])} people whom it had learnt from were left out."
        if row["weights"]:
            yield f"People count by their sampling weights, in {row['weights']}."
    if "landmarks" in results.settings:
        yield "In the results of the models, a person counts once at each landmark that they reach."
    yield WHAT_C_IS
    if models.scales[model] == "age":
        yield "On the age scale people are compared with others of the same age, so age itself earns nothing."


def optimism(results: ReportData) -> Iterator[str]:
    rows = known(where(results.table("optimism"), metric="c_index"), "corrected")
    for model in results.models.preferred(rows.get("model", []), 1):
        own = where(rows, model=model)
        across = " for the median outcome" * (len(own) > 1)
        yield f"Among the people whom “{model}” learnt from, its C is {own.apparent.median():.3f}{across}, or {own.corrected.median():.3f} once the optimism of that is taken off."


def ranking(results: ReportData) -> Iterator[str]:
    models, table = results.models, results.models.ranking
    if len(set(models.ranked) - set(models.recalibrated.values())) < 2:
        return
    if len(table) < 2:
        yield "These results do not rank the models on the same people, so none is called the best."
        return
    first, others = table.iloc[0], table.iloc[1:]
    on_test = first.judged_on != "validation"
    where_judged = (
        "held-out participants" if on_test else "validation participants, who are not the test participants"
    )
    measure = "C" if first.outcomes == 1 else f"mean C over {counted(int(first.outcomes), 'outcome')}"
    rule = f"The models are ranked by their {measure} among the same {results.count(first.people)} {where_judged}."
    tied = others[~((others.lower > 0) | (others.upper < 0))]
    second = others.iloc[0]
    lead = f"{interval(second.behind_best, second.lower, second.upper)}"
    if tied.empty:
        yield f"{models.quoted(first.model)} is the best. It leads the next, {models.quoted(second.model)}, by {lead} in C, with the 95% confidence interval in brackets."
    else:
        names = (
            "The models"
            if len(tied) == len(others) and len(others) > 1
            else listed(map(models.quoted, [first.model, *tied.model]))
        )
        yield f"{names} cannot be told apart: their differences are within what chance would give."
        yield f"“{first.model}” comes first, ahead of “{second.model}” by {lead} in C, with the 95% confidence interval in brackets."
    yield rule
    if not models.chosen and first.model in models.steps and models.detailed[0] != first.model:
        yield f"The rest of this report follows “{models.detailed[0]}”, the first model that has all of its groups of features."
    if on_test:
        yield "The first model's own C is therefore a little flattered."
    if apart := [
        model for model in models.ranked if model not in {*table.model, *models.recalibrated.values()}
    ]:
        yield f"Not ranked, because they cover too few of the same people or outcomes, or use another time scale: {listed(apart)}."


def gains(results: ReportData) -> Iterator[str]:
    """Of the models that add features to their reference; or, where nothing is ranked, of any."""
    models = results.models
    for model in dict.fromkeys([*models.preferred(models.families, 4), *models.detailed]):
        if model not in models.references or (gain := gain_of(results, model)) is None:
            continue
        reference = models.references[model]
        added = [
            word.removesuffix(":scores")
            for word in models.groups(model)
            if word not in models.groups(reference)
        ]
        across = f" (the {gain.measure} across outcomes)" if gain.measure else ""
        if model in models.families and set(models.groups(reference)) < set(models.groups(model)):
            yield f"In “{model}”, adding {listed(added)} to {models.features(reference)} changes C by {gain}{across}."
        elif models.ranking.empty:
            own = known(where(results.table("differences"), model=model, metric="c_index"), "lower")
            better, worse = (own.lower > 0).sum(), (own.upper < 0).sum()
            verdict = f": it is clearly ahead for {better:,} and clearly behind for {worse:,} of {counted(len(own), 'outcome')}"
            if better + worse == 0:
                verdict = ", and the two cannot be told apart"
            yield f"Against “{reference}”, the C of “{model}” differs by {gain}{across}{verdict if len(own) else ''}."


def spread_of_risks(results: ReportData, model: str, horizon: float) -> Iterator[str]:
    """Risks can be right on average and wrong for nearly everyone."""
    slopes = where(results.table("metrics"), model=model, metric="calibration_slope", horizon=horizon)
    if (slopes := known(slopes, "lower")).empty:
        return
    extreme, timid = int((slopes.upper < 1).sum()), int((slopes.lower > 1).sum())
    if len(slopes) > 1:
        if extreme + timid:
            yield f"By the calibration slope, people's risks are clearly too far apart for {counted(extreme, 'outcome')}, and too alike for {timid:,}."
        return
    verdict = (
        "too far apart"
        if extreme
        else "too alike"
        if timid
        else "neither clearly too far apart nor too alike"
    )
    row = slopes.iloc[0]
    yield f"The calibration slope is {interval(row.estimate, row.lower, row.upper, '.2f')}, so people's risks are {verdict}."


def calibration(results: ReportData) -> Iterator[str]:
    ratios = known(where(results.table("metrics"), metric="observed_expected"), "estimate")
    for model in results.models.preferred(ratios.get("model", []), 1):
        own = where(ratios, model=model)
        own = where(own, horizon=own.horizon.max())
        start = f"Within {years(own.horizon.iloc[0])}, the observed risk was"
        if len(own) == 1:
            row = own.iloc[0]
            yield f"{start} {interval(row.estimate, row.lower, row.upper, '.2f')} times what “{model}” predicted."
        else:
            yield f"{start} {own.estimate.median():.2f} times what “{model}” predicted, for the median outcome."
        yield "A ratio of 1 means that the risks are right on average."
        judged = own[own.lower.notna()]
        low, high = int((judged.lower > 1).sum()), int((judged.upper < 1).sum())
        if len(own) > 1 and len(judged) and low + high == 0:
            yield "For no outcome are the risks clearly too low or too high."
        elif len(own) > 1 and len(judged):
            yield f"Of {counted(len(judged), 'outcome')}, the risks are clearly too low for {low:,} and clearly too high for {high:,}; chance alone would flag about one in twenty."
        elif low + high:
            yield f"These risks are clearly too {'low' if low else 'high'}."
        yield from spread_of_risks(results, model, own.horizon.iloc[0])
        if not results.declares_death:
            yield "The study declares no deaths, so death does not compete. Unless an outcome includes death, its risks are those if nobody died first, which are higher than the real ones."


def sharing(results: ReportData) -> str:
    if results.exact:
        return "This is the exact report, with nothing suppressed. It is for the study team, and must not be shared."
    if results.min_count <= 1:
        return "Counts are exact: small ones are not suppressed. Check your biobank's rules before you share this."
    return (
        f"Counts from 1 to {results.min_count - 1} are hidden, with the estimates that rest on them. Other counts "
        f"are rounded to multiples of {results.min_count}, so parts may miss their total by a little."
    )


def full_features(results: ReportData, model: str) -> str:
    """An earlier model's scores are named with what that model saw, and a set of columns with its columns."""
    models = results.models

    def explained(word: str) -> str:
        name = word.removesuffix(":scores")
        if columns := results.settings.get(f"columns.{word}", {}).get("columns"):
            return f"{word} ({listed(columns, 5)})"
        # A group of features goes before a model of the same name.
        is_model = (
            name in models.names and word not in results.feature_groups and models.features(name) != name
        )
        return f"{name} (scores from {models.features(name)})" if is_model else name

    keys = models.keys(model)
    if not keys:
        columns = stored.read(models.file_of(model), "preprocessing/columns/name")
        return "" if columns is None else listed(columns, 12)
    if models.groups(model) != ["*"]:
        limits = [
            f"; {word} {listed(keys[key], 12)}"
            for key, word in (("columns", "only"), ("exclude", "without"))
            if keys.get(key)
        ]
        return ", ".join(map(explained, models.groups(model))) + "".join(limits)
    terms = results.rows("model_terms", model=model)
    names = [name for name in distinct(terms, "feature") if name]
    if 0 < len(names) <= 12:
        return listed(names, 12)
    groups = [name for name in distinct(terms, "group") if name] or results.feature_groups
    return models.features(model) + (f": {listed(groups, 12)}" if groups else "")


def models_table(results: ReportData) -> Iterator[Table]:
    models = results.models
    if not models.names:
        return
    behind = {row.model: row for row in models.ranking.itertuples()} if len(models.ranking) > 1 else {}
    several = not models.c_index.empty and models.c_index.outcome.nunique() > 1
    rows = []
    for model in dict.fromkeys([*models.ranked, *models.names]):
        c, row = (
            models.c_of(model),
            {"Model": model, "Kind": models.kind(model), "Features": full_features(results, model)},
        )
        if len(c):
            row["Tested on"] = results.count(c.people.max())
            if several:
                row |= {"Outcomes": f"{len(c):,}", "Median C": number(c.c_index.median())}
            else:
                row |= {
                    "Cases": results.count(c.events.iloc[0]),
                    "C": interval(*c[["c_index", "lower", "upper"]].iloc[0]),
                }
        if model in behind:
            ranked = behind[model]
            row["C for ranking"] = number(ranked.c_index)
            row["Behind the first"] = (
                "first"
                if model == models.ranking.model.iloc[0]
                else interval(ranked.behind_best, ranked.lower, ranked.upper)
            )
        rows.append(row)
    frame = pd.DataFrame(rows).fillna("–")
    caption = "“Tested on” counts the held-out people who were at risk, for the outcome with most of them."
    caption += f" {models.c_name(models.ranked)} compares only models that were tested on the same people."
    caption += (
        " “C for ranking” is the measure by which the summary ranks the models, and “Behind the first” is the difference in it."
        if behind
        else ""
    )
    caption += " Brackets hold 95% confidence intervals." if behind or not several else ""
    yield Table(
        "models",
        "The models",
        caption if models.ranked else "",
        list(frame),
        frame.to_numpy().tolist(),
        labels=3,
    )
