"""Events other than death that compete, against R and against a simulated truth."""

import numpy as np
import pandas as pd
import pytest
from evaluation_support import run_r
from numpy.testing import assert_allclose
from report_support import words_of_report
from studies import read, run_study, table

# The Mayo Clinic's trial: a transplant (status 1) competes with death from liver disease (status 2).
PBC = """
[participants]
file = pbc.csv
competing = transplant
[features.f]
columns = age bili albumin
[outcome.death]
time = time
event = status
event_values = 2
[outcome.transplant]
time = time
event = status
event_values = 1
[split]
column = set
[model.cox]
type = cox
columns = age
[model.fg]
type = fine_gray
outcomes = death
[evaluate]
horizons = 8
bootstrap = 0
[describe]
incidence = sex
"""
IN_R = """
library(survival)
# The multi-state curves of survival 3.5 lose tied events, so no two times are left the same.
d <- transform(pbc, time = time + id / 1000, set = ifelse(id %% 7 == 0, "test", "train"), state = factor(status))
write.csv(d, "pbc.csv")
train <- subset(d, set == "train")
test <- subset(d, set == "test")
at <- 8 * 365.25
multistate <- survfit(coxph(Surv(time, state) ~ age, train, id = id), test)
cat(multistate$pstate[max(which(multistate$time <= at)), , 3], "")
cat(summary(survfit(Surv(time, state) ~ 1, test), times = at)$pstate[, 3], "")
cat(summary(survfit(Surv(time, state) ~ 1, subset(d, sex == "f")), times = at)$pstate[, 3], "")
cat(with(train, cmprsk::crr(time, status, cbind(age, bili, albumin), failcode = 2))$coef)
"""


def test_a_transplant_competes_with_death_as_in_r(tmp_path):
    *risks, observed, incidence, age, bili, albumin = run_r(IN_R, tmp_path)
    output, done = run_study(tmp_path, PBC, command="run", ranks=2)
    assert "warning" not in done.stdout and list(table(output, "outcomes").incident) == [161, 25]
    # The 24 transplants are ample for one term. With more, pansurv would shrink their hazard ratios, and R would not.
    assert_allclose(read(output / "predictions/cox.h5", "risk")[:, 0, 0], risks, rtol=1e-5)
    found = table(output, "metrics").query("outcome == 'death' and metric == 'observed_risk'")
    assert_allclose(found.estimate, observed, rtol=1e-6)
    found = table(output, "cumulative_incidence").query("outcome == 'death' and group == 'f' and years == 8")
    assert_allclose(found.incidence, incidence, rtol=1e-6)
    assert_allclose(read(output / "models/fg.h5", "coefficients")[:, 0], [age, bili, albumin], rtol=2e-3)
    assert "We treated transplant as a competing event." in words_of_report(output).text


CODED = """
[participants]
file = people.csv
end = end
died = died
competing = surgery
[features.f]
columns = x
[events.all]
file = events.csv
code = code
date = day
[time]
unit = years
"""


def test_risks_are_right_with_surgery_and_death_competing(tmp_path):
    random, n = np.random.default_rng(1), 30_000
    x = random.normal(size=n)
    hazards = np.array([0.04 * np.exp(0.7 * x), 0.08 * np.exp(0.4 * x), 0.03 * np.exp(0.4 * x)])
    cancer, surgery, death = random.exponential(1 / hazards)
    end = np.minimum(death, random.uniform(6, 14, n))
    people = pd.DataFrame({"id": range(n), "x": x, "end": end, "died": (death == end) * 1})
    people.to_csv(tmp_path / "people.csv", index=False)
    # The records also hold diagnoses after surgery, which are no events.
    days = people[["id"]].assign(cancer=cancer, surgery=surgery).melt("id", var_name="code", value_name="day")
    days[days.day < np.tile(end, 2)].to_csv(tmp_path / "events.csv", index=False)
    study = CODED + "[model.cox]\ntype = cox\noutcomes = cancer\n[evaluate]\nhorizons = 8\nbootstrap = 0\n"
    output, _ = run_study(tmp_path, study, command="run")
    assert table(output, "outcomes").incident[0] == (cancer < np.minimum(surgery, end)).sum()
    own = hazards[:, read(output / "predictions/cox.h5", "id").astype(int)]
    truth = own[0] / own.sum(0) * -np.expm1(-8 * own.sum(0))
    found = read(output / "predictions/cox.h5", "risk")[:, 0, 0]
    assert np.abs(found - truth).mean() < 0.005 and -np.expm1(-8 * own[0]).mean() > 1.4 * truth.mean()
    equation = table(output, "equation")
    assert set(equation.outcome) == {"cancer", "competing_event"}


@pytest.mark.parametrize("ranks", [1, 3])
def test_whose_follow_up_a_competing_event_ends(tmp_path, ranks):
    (tmp_path / "people.csv").write_text(
        "id,x,end,died\n" + "".join(f"{i},{i},10,{int(i > 4)}\n" for i in range(7))
    )
    (tmp_path / "events.csv").write_text(
        "id,code,day\n0,surgery,2\n0,cancer,3\n1,surgery,2\n1,cancer,2\n2,cancer,1\n2,surgery,4\n"
        "3,surgery,-1\n3,cancer,5\n6,surgery,6\n"
    )
    output, _ = run_study(tmp_path, CODED, command="import", ranks=ranks)
    outcomes = table(output, "outcomes")
    assert list(outcomes.outcome) == ["cancer", "competing_event"]
    assert list(outcomes.at_risk) == [6, 6] and list(outcomes.incident) == [2, 5]
    assert_allclose(outcomes.person_years, [2 + 2 + 1 + 10 + 10 + 6, 2 + 2 + 4 + 10 + 10 + 6])
    assert list(
        table(output, "import").query("what.str.contains('competing')", engine="python")["count"]
    ) == [1]
    for words, why in ("surgeri", "there is no outcome 'surgeri'"), ("surgery cancer", "no outcome is left"):
        _, done = run_study(
            tmp_path, CODED, f"--participants.competing={words}", command="import", ranks=ranks, status=2
        )
        assert done.stderr.count(why) == 1
