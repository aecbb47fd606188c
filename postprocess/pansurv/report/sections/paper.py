"""A methods paragraph made from the study, and where the results answer the TRIPOD+AI checklist."""

from collections.abc import Iterator

from ..blocks import Block, Chapter, Table, Text
from ..data import ReportData
from ..rows import known, values_of, where
from ..style import listed, years
from .risk_sources import equations
from .summary import full_features

MISSING = {
    "indicator": "were replaced by the training participants' mean or commonest level, with an indicator of missingness",
    "expected": "were replaced by their expectations, given the person's other features",
    "auto": "were replaced by their expectations, given the person's other features; except that networks and large penalised regressions used the mean with an indicator, and trees took them as they were",
    "drop": "led to exclusion (complete cases)",
    "multiple": "were multiply imputed, and estimates were pooled by Rubin's rules",
}
CORRECTIONS = {
    "bh": "by Benjamini and Hochberg's method, at a false discovery rate",
    "bonferroni": "by Bonferroni's method, at a level",
}
# Up to this many terms, `missing = auto` means expectations for any regression.
FEW_TERMS = 200
# The items of TRIPOD+AI that results can answer, each with the starts of the names of the blocks that do.
TRIPOD = {
    "7": ("Preparation of the data", ["import_warnings", "rows-read", "completeness"]),
    "10": ("Size of the study", ["sample_size"]),
    "11": ("Missing data", ["methods", "completeness"]),
    "12a": ("How the data were divided", ["methods", "flow"]),
    "12b": ("How the predictors were handled", ["methods"]),
    "12c": ("Type of model, its building and its internal validation", ["methods", "search", "optimism"]),
    "12e": ("Measures and plots of performance", ["methods"]),
    "20a": ("Flow of participants", ["flow"]),
    "20b": ("Characteristics of the participants", ["baseline-", "case_mix"]),
    "20c": ("Comparison with the development data", ["baseline-split", "case_mix", "input_flags"]),
    "21": ("Participants and events in each analysis", ["training-people", "c_index", "sample_size"]),
    "22": ("The full model", ["equation"]),
    "23a": (
        "Performance, with intervals and in subgroups",
        ["c_index", "calibration", "net-benefit", "subsets", "subgroup"],
    ),
    "23b": ("Heterogeneity across clusters", ["pooled"]),
    "24": ("Updating of the model", ["recalibration"]),
}
OF_DEVELOPMENT = {"10", "11", "12b", "12c", "22"}


def blocks(results: ReportData, chapters: list[Chapter]) -> Iterator[Block]:
    sentences = [
        *people(results),
        *split(results),
        *modelling(results),
        *scans(results),
        *incidence(results),
        *evaluation(results),
    ]
    if results.min_count > 1:
        sentences.append(
            f"Counts under {results.min_count} were suppressed, and others were rounded to multiples of {results.min_count}."
        )
    sentences.append(f"Analyses used pansurv {results.version}".strip() + ".")
    yield Text(
        "This paragraph is made from the study's settings. Add the source of the data, its dates, and how the outcomes and predictors were defined."
    )
    yield Text(" ".join(sentences), "Methods")
    if results.is_of_associations:
        return
    yield from (equation := list(equations(results)))
    if not (results.models.ranked or equation or "optimism" in results.tables.names):
        return
    shown = [*(block for chapter in chapters for block in chapter.blocks), *equation]
    titles = {"methods": "Methods"} | {b.name: b.title for b in shown if not isinstance(b, Text)}
    rows = []
    for item, (topic, starts) in TRIPOD.items():
        found = dict.fromkeys(title for name, title in titles.items() if name.startswith(tuple(starts)))
        if is_external(results) and item in OF_DEVELOPMENT:
            found.pop("Methods", None)
        rows.append([item, topic, "; ".join(found) or absent(results, item)])
    caption = "TRIPOD+AI is the checklist for reporting a prediction model. Its other items, such as the aims, the setting, ethics and limitations, are the authors' to answer."
    yield Table(
        "tripod",
        "TRIPOD+AI items that these results answer",
        caption,
        ["Item", "Topic", "Where"],
        rows,
        labels=3,
    )


def is_external(results: ReportData) -> bool:
    return bool(results.setting("predict", "models")) and not results.models.types


def absent(results: ReportData, item: str) -> str:
    return (
        "In the report of the study that made the models"
        if is_external(results) and item in OF_DEVELOPMENT
        else "Not in these results"
    )


def people(results: ReportData) -> Iterator[str]:
    size = results.count(results.people["cohort"]) + " " if "cohort" in results.people else ""
    kind = "simulated participants" if "simulate" in results.settings else "participants"
    yield f"We followed {size}{kind} for {results.outcomes_in_words}."
    if condition := results.setting("participants", "where"):
        yield f"Participants had to meet the conditions {condition}."
    if (results.outcomes.prevalent != 0).any():
        yield "People who had an outcome at baseline were left out of the analysis of that outcome."
    if (washout := float(results.setting("participants", "washout") or 0)) > 0:
        yield f"Follow-up began {years(washout)} after baseline."
    if (longest := results.setting("participants", "max_follow_up")) not in ("", "none"):
        yield f"Follow-up was cut at {years(float(longest))}."
    if marks := results.setting("landmarks", "years") or results.setting("landmarks", "ages"):
        unit = "years after baseline" if results.setting("landmarks", "years") else "years of age"
        yield f"Predictions were made at landmarks of {listed(marks.split(), 12)} {unit}, from the records up to then."
    if scale := results.setting("time", "scale"):
        ties = (
            f", and tied times were handled by {ties.capitalize()}'s method"
            if (ties := results.setting("time", "ties"))
            else ""
        )
        yield f"The time scale was {'age, with delayed entry' if scale == 'age' else 'time since baseline'}{ties}."


def split(results: ReportData) -> Iterator[str]:
    def setting(key: str) -> str:
        return results.setting("split", key)

    if not results.models.names:
        return
    if is_external(results):
        yield f"We applied models that had been developed in another cohort ({listed(results.models.names)}) to all participants."
        return
    sizes = ", ".join(
        f"{results.count(n)} for {use}"
        for name, use in (("train", "training"), ("validation", "tuning"), ("test", "testing"))
        if (n := results.people.get(name, 0)) != 0
    )
    if setting("folds"):
        yield f"Models were assessed by {setting('folds')}-fold cross-validation."
    elif setting("centre") and not setting("test_centres"):
        yield f"Models were assessed by leaving out one value of {setting('centre')} at a time."
    elif results.people.keys() & {"validation", "test"} and not results.holds_nobody_out:
        how = (
            f"by the column {setting('column')}"
            if setting("column")
            else f"by {setting('centre')}"
            if setting("centre")
            else "at random"
        )
        unit = ", counting a person once at each landmark" if "landmarks" in results.people else ""
        yield f"Participants were divided {how}: {sizes}{unit}."
    if setting("cluster"):
        yield f"People with the same {setting('cluster')} were kept together."


def modelling(results: ReportData) -> Iterator[str]:
    models = results.models
    whole = [model for model in models.types if model not in models.steps]
    shown = [model for model in whole if model in models.preferred(whole, 8)]
    if not shown:
        return
    described = [f"{model} ({'; '.join(description(results, model))})" for model in shown]
    others = f", and {len(whole) - len(shown)} more" if len(whole) > len(shown) else ""
    yield f"We fitted {'these models' if len(shown) > 1 else 'the model'}: {', '.join(described)}{others}."
    ways = {model: " ".join(models.keys(model).get("missing", [])) for model in shown}
    fitted = results.table("models").set_index("model")
    for model in shown:
        if ways[model] == "auto" and "regression" in models.kind(model) and fitted.terms[model] <= FEW_TERMS:
            ways[model] = "expected"
    for way in dict.fromkeys(ways.values()):
        among = [model for model in shown if ways[model] == way]
        if way in MISSING:
            yield f"{'Missing' if len(among) == len(shown) else f'In {listed(among)}, missing'} values {MISSING[way]}."
    if not results.table("proportional_hazards").empty:
        yield "Proportional hazards were tested by Schoenfeld's residuals."
    for title, keys in results.settings.items():
        if title.startswith("preprocess.") and (
            method := {"neighbours": "nearest neighbours", "forest": "random forests"}.get(
                " ".join(keys.get("impute", []))
            )
        ):
            yield f"Values of {title.partition('.')[2]} were first imputed by {method}, learnt from the training participants."


def description(results: ReportData, model: str) -> Iterator[str]:
    keys = results.models.keys(model)
    yield f"{results.models.kind(model)} on {full_features(results, model)}"
    phrases = {
        "splines": "restricted cubic splines of {}",
        "log": "logarithms of {}",
        "interactions": "interactions {}",
        "strata": "stratified by {}",
        "weights": "weighted by {}",
        "time_varying": "with {} updated during follow-up",
        "where": "among people with {}",
        "requires": "among people who have {}",
    }
    yield from (phrase.format(listed(keys[key], 12)) for key, phrase in phrases.items() if keys.get(key))
    if keys.get("ridge", ["0"])[0] not in ("0", "none", "auto"):
        yield f"a ridge penalty of {keys['ridge'][0]}"
    if keys.get("select", ["none"]) != ["none"]:
        yield f"features selected by the method “{keys['select'][0]}”"
    if trials := results.setting(f"search.{model}", "trials"):
        yield f"settings chosen from {trials} trials on validation participants"


def scans(results: ReportData) -> Iterator[str]:
    for name in values_of(results.table("associations"), "scan"):
        own = where(results.table("associations"), scan=name)
        features = (
            listed(own.feature.unique())
            if own.feature.nunique() <= 6
            else f"each of {own.feature.nunique():,} features"
        )
        adjust = results.settings.get(f"scan.{name}", {}).get("adjust")
        among = results.setting(f"scan.{name}", "where")
        yield (
            f"In the scan “{name}”, we related {features} to each outcome in separate Cox models"
            + (f", adjusted for {listed(adjust, 20)}" if adjust else "")
            + (f", among people with {among}." if among else ".")
        )
        yield from scan_details(results.settings.get(f"scan.{name}", {}))


def scan_details(keys: dict[str, list[str]]) -> Iterator[str]:
    missing = " ".join(keys.get("missing", [])).replace("auto", "expected")
    if keys.get("adjust") and missing in MISSING:
        yield f"Missing values of the adjustments {MISSING[missing]}."
    if correction := CORRECTIONS.get(" ".join(keys.get("correction", []))):
        yield f"P-values came from likelihood ratio tests, and were corrected {correction} of {keys['level'][0]}."
    repeats = {
        "subgroups": "within subgroups of {}, with Cochran's test of interaction",
        "lags": "without the first {} years",
        "periods": "within periods of follow-up cut at {} years",
        "matched": "within the matched sets of {}",
    }
    if done := [phrase.format(listed(keys[key])) for key, phrase in repeats.items() if keys.get(key)]:
        yield f"The fits were repeated {'; '.join(done)}."


def incidence(results: ReportData) -> Iterator[str]:
    if results.table("incidence_rates").empty:
        return
    exposures, confounders = (results.settings["describe"].get(key) for key in ("incidence", "standardise"))
    yield f"Incidence rates and Aalen and Johansen's cumulative incidence were estimated by {listed(exposures or [])}."
    if confounders:
        horizons = listed(results.settings["evaluate"]["horizons"])
        yield f"Risks at {horizons} years were standardised over {listed(confounders, 20)} by cause-specific Cox models with a baseline hazard for each group, with intervals from influence functions."
    if results.table("calibration").empty:
        yield death(results)


def evaluation(results: ReportData) -> Iterator[str]:
    if not (optimism := results.table("optimism")).empty:
        yield f"Performance was corrected for optimism by fitting each model again on {optimism.refits.max():,.0f} bootstrap resamples."
    if (way := results.setting("predict", "recalibrate")) in ("baseline", "slope"):
        yield f"The baseline hazards{' and slopes' if way == 'slope' else ''} were recalibrated to this cohort, and judged by ten-fold cross-validation."
    if not results.models.ranked:
        return
    yield "Discrimination was measured by Harrell's C among people whom the models had not learnt from."
    metrics = known(where(results.table("metrics"), metric="observed_expected"), "estimate")
    if not metrics.empty:
        horizons = listed(f"{horizon:g}" for horizon in sorted(metrics.horizon.unique()))
        yield f"Absolute risks at {horizons} years were judged by observed over predicted risk, the calibration slope, the Brier score and net benefit, with weights for censoring."
        yield death(results)
    if not results.table("reclassification").empty:
        cuts = listed(f"{float(risk):.3g}" for risk in results.settings["evaluate"]["risk_categories"])
        yield f"Reclassification was judged in categories of risk cut at {cuts}."
    if by := results.settings.get("evaluate", {}).get("by"):
        yield f"Performance was also measured within subgroups of {listed(by)}."
    if (resamples := int(results.setting("evaluate", "bootstrap") or 0)) > 0:
        yield f"Confidence intervals for performance came from {resamples:,} bootstrap resamples, which all models shared."


def death(results: ReportData) -> str:
    if not results.declares_death:
        return "The study declared no deaths, so death was not a competing event."
    if results.setting("evaluate", "death") == "censors":
        return f"We treated {results.competing_event} as censoring, so the risks are those if it never came first."
    return f"We treated {results.competing_event} as a competing event."
