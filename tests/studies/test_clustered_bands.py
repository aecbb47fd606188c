"""The bands of calibration and tertile curves, and personal risk intervals, when people come in clusters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import read, run_study
from truth import Disease, draw

HORIZON = 8
EVALUATE = f"[evaluate]\nhorizons = {HORIZON}\nbootstrap = 0\n"
GIVEN = "[model.m]\ntype = given\ncolumns = exposure\n"
CLUSTERED = "column = set\ncluster = family"


def evaluated(folder, cohort, text, *keys, split=CLUSTERED, ranks=1):
    folder.mkdir(exist_ok=True)
    study = cohort.study(folder, columns="exposure", split=split)
    return run_study(folder, study + text, *keys, command="run", ranks=ranks)[0]


def covered(intervals, truth):
    return np.mean((intervals[..., 0] <= truth) & (truth <= intervals[..., 1]))


@pytest.mark.parametrize(("ranks", "weights"), [(1, ""), (2, "weights = weight\n"), (3, "")])
def test_copies_in_a_cluster_tell_no_more_than_one_person(tmp_path, ranks, weights):
    cohort = draw([Disease("d", 500, 1, {"exposure": 0.5})], weights=bool(weights), fractions=(0.4, 0.1, 0.5))
    text = GIVEN + EVALUATE + weights
    once = evaluated(tmp_path / "once", cohort, text, split="column = set")
    for name in "people", "diagnoses":
        rows = getattr(cohort, name)
        setattr(cohort, name, pd.concat(rows.assign(id=rows.id + 4000 * copy) for copy in range(4)))
    copied = evaluated(tmp_path / "copied", cohort, text, ranks=ranks)

    def both(name):
        return [read(output / "evaluation.h5", f"m/{name}")[0] for output in (copied, once)]

    for name in "tertiles/incidence_error", "tertiles/survival_error", "calibration/observed_error":
        assert_allclose(*both(name), rtol=0.03, err_msg=name)
    assert_allclose(
        *(np.ptp(ends, axis=-1) for ends in both("calibration/smooth/observed_interval")), rtol=0.05
    )


def test_bands_cover_the_truth_among_families(tmp_path):
    """The families share much of their chance of each disease, and the score is unrelated to it."""
    cohort = draw([Disease("d", 1200, 100)], n=8000, death=0, family_size=20, fractions=(0.2, 0.05, 0.75))
    file = evaluated(tmp_path, cohort, GIVEN + EVALUATE, ranks=2) / "evaluation.h5"
    truth = cohort.risk("d_000", HORIZON)[cohort.people.set == "test"].mean()
    at_horizon = list(read(file, "m/tertiles/years")).index(HORIZON)
    shares = {
        "tertiles": covered(read(file, "m/tertiles/incidence_interval")[:, :, at_horizon], truth),
        "tenths": covered(read(file, "m/calibration/observed_interval"), truth),
        "smooth": covered(read(file, "m/calibration/smooth/observed_interval"), truth),
    }
    assert shares == pytest.approx(dict.fromkeys(shares, 0.95), abs=0.03)


def test_pooled_tenths_allow_for_families_that_span_them(tmp_path):
    """Twins have the same fate and scores a tenth apart, so pooling their tenths adds no information."""
    cohort = draw([Disease("d", 150, 40)], n=3000, death=0, fractions=(0.5, 0.1, 0.4))
    first = cohort.people.assign(exposure=2 * (cohort.people.id % 5) + np.linspace(0, 0.9, 3000))
    cohort.people = pd.concat([first, first.assign(id=first.id + 3000, exposure=first.exposure + 1)])
    cohort.diagnoses = pd.concat([cohort.diagnoses, cohort.diagnoses.assign(id=cohort.diagnoses.id + 3000)])
    output = evaluated(tmp_path, cohort, GIVEN + EVALUATE, "--sharing.min_count=11")
    pools = pd.read_csv(output / "tables/calibration.csv").query("tenths_pooled >= 2")
    as_independent = 2 * 1.96 * np.sqrt(pools.observed * (1 - pools.observed) / pools.people)
    assert len(pools) > 40
    assert 1.2 < np.median((pools.upper - pools.lower) / as_independent) < 1.55


def test_personal_intervals_cover_the_truth_among_families(tmp_path):
    diseases = [Disease("d", 1200, 100, {"exposure": 0.4})]
    cohort = draw(diseases, n=8000, death=0, family_size=20, fractions=(0.9, 0.07, 0.03))
    text = cohort.study(tmp_path, columns="exposure age", split=CLUSTERED)
    output, _ = run_study(tmp_path, f"{text}[model.m]\ntype = cox\n{EVALUATE}personal = yes\n", ranks=2)
    lower, upper, rows = (
        read(output / "predictions/m.h5", name) for name in ("risk_lower", "risk_upper", "row")
    )
    truth = cohort.risk("d_000", HORIZON)[rows, None, None]
    assert covered(np.stack([lower, upper], axis=-1), truth) == pytest.approx(0.95, abs=0.03)
