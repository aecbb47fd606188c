"""What the summary says matters: the clearest ratios, the features that a model relies on, and ratios that change."""

from collections.abc import Iterator

from ..data import ReportData
from ..rows import finite, known, where
from ..style import counted, listed, ratio_interval, term_label
from .exposures import unit_of
from .proportionality import tests_of_terms
from .ratios import curved, measure_of, regressions, strongest_first
from .scans import Scan, adjustment_of, scans_of

MOST_NAMED = 3


def in_words(results: ReportData) -> Iterator[str]:
    for scan in scans_of(results)[:MOST_NAMED]:
        yield from of_scan(results, scan)
    if not scans_of(results):
        yield from of_regression(results)
    shares = known(results.table("attributions"), "share")
    for model in results.models.preferred(
        [m for m in shares.get("model", []) if results.models.types.get(m) != "vae"], 1
    ):
        leading = where(shares, model=model).groupby("feature").share.sum().nlargest(MOST_NAMED).index
        yield f"The model “{model}” relies most on {listed(leading)}."
    yield from changing_ratios(results)


def of_scan(results: ReportData, scan: Scan) -> Iterator[str]:
    rows = scan.rows.drop_duplicates(["outcome", "feature"])
    passing = where(rows, significant="yes")
    start = f"In the scan “{scan.name}”, {adjustment_of(results, scan)} and after correcting for many tests,"
    if not scan.is_of_exposures:
        yield f"{start} {len(passing):,} of {len(rows):,} pairs of a feature and an outcome are associated."
        return
    counts = (
        f"{name} is associated with {(passing.feature == name).sum():,}" for name in rows.feature.unique()
    )
    yield f"{start} {listed(counts)} of {counted(rows.outcome.nunique(), 'outcome')}."
    if scan.rows.term.nunique() == 1 and len(passing):
        records = passing.to_records(index=False)
        ratios = (
            f"{ratio_interval(row['ratio'], row['lower'], row['upper'])} for {results.label(row['outcome'])}"
            for row in records[strongest_first(records)[:MOST_NAMED]]
        )
        yield f"The clearest hazard ratios are {listed(ratios)}, with 95% confidence intervals. They are {unit_of(passing)}."


def of_regression(results: ReportData) -> Iterator[str]:
    """Each term is named once, for its clearest outcome. Beside an interaction, a term's own ratio would mislead."""
    for model in regressions(results)[:1]:
        rows = finite(results.rows("hazard_ratios", model=model), "lower")
        if (
            len(rows) == 0
            or results.models.is_stacked(model)
            or results.models.keys(model).get("interactions")
        ):
            return
        rows = rows[(rows["lower"] > 1) | (rows["upper"] < 1)]
        named: dict[str, str] = {}
        for row in rows[strongest_first(rows)]:
            if row["term"] in named or row["term"] in curved(results, model):
                continue
            outcome = f" with {results.label(row['outcome'])}" * (len(results.outcomes) > 1)
            ratio = ratio_interval(row["ratio"], row["lower"], row["upper"])
            named[row["term"]] = f"{ratio} for “{term_label(row['term'])}”{outcome}"
            if len(named) == MOST_NAMED:
                break
        if named:
            yield f"In “{model}”, the clearest {measure_of(results, model).lower()}s are {listed(named.values())}, with 95% confidence intervals."
            yield "Each is for one unit of a number, or for a level against its reference, and is adjusted for the other terms."


def changing_ratios(results: ReportData) -> Iterator[str]:
    """Only those that pass Bonferroni's threshold, since one test in twenty fails by chance."""
    for model in regressions(results)[:1]:
        if (tests := tests_of_terms(results, model)).empty:
            return
        failed = tests[tests.p < 0.05 / len(tests)].sort_values("p")
        names = [
            term_label(row.term) + f" for {results.label(row.outcome)}" * (len(results.outcomes) > 1)
            for row in failed.itertuples()
        ]
        if names:
            yield f"In “{model}”, these hazard ratios change over follow-up, so the one that is given is an average: {listed(names)}."
