"""Nothing that a study learns may depend on its test participants."""

import pandas as pd
from operating import KINDS
from same_results import contents
from studies import run_study
from truth import Disease, draw

MORE = """
[model.chosen]
type = cox
select = forward
[model.searched]
type = cox
splines = x1
[search.searched]
ridge = 1 | 100
[model.stacked]
type = cox
features = lasso_cox
[evaluate]
horizons = 5
personal = yes
weights = weight
"""


def test_no_model_or_risk_changes_with_the_test_participants(tmp_path):
    """The second cohort's test participants are other people altogether: older, followed for longer, and more often ill."""
    diseases = [Disease("rare", 30, 1, {"x1": 0.5}), Disease("common", 300, 1, {"x1": 0.5})]
    cohort = draw(diseases, n=1200, missing=0.2, weights=True, fractions=(0.6, 0.2, 0.2))
    kinds = [kind for kind in KINDS if kind not in ("scan", "trajectory")]
    models = "".join(
        f"[model.{kind}]\ntype = {kind}\n" + "columns = x1\n" * (kind == "given") for kind in kinds
    )
    first, _ = run_study(tmp_path, cohort.study(tmp_path, "age") + models + MORE, output="first")

    people, held_out = cohort.people, cohort.people.set == "test"
    changed = ["age", "end", "weight", "exposure", "confounder", "x0", "x1"]
    people.loc[held_out, changed] = 1.3 * people.loc[held_out, changed] + 1
    people.loc[held_out, ["died", "carrier"]] = 1 - people.loc[held_out, ["died", "carrier"]]
    cases = pd.DataFrame({"id": people.id[held_out][::2], "code": "rare_000", "years": 0.5})
    cohort.diagnoses = pd.concat([cohort.diagnoses[~cohort.diagnoses.id.isin(people.id[held_out])], cases])
    second, _ = run_study(tmp_path, cohort.study(tmp_path, "age") + models + MORE, output="second")

    files = [*first.glob("models/*.h5"), *first.glob("models/risk/*.h5")]
    assert len(files) == 2 * (len(kinds) + 3)
    for path in files:
        ours, theirs = contents(path), contents(second / path.relative_to(first))
        assert ours.keys() == theirs.keys()
        assert not [name for name in ours if ours[name] != theirs[name] and "fingerprint" not in name], path
    assert contents(first / "predictions/cox.h5")["score"] != contents(second / "predictions/cox.h5")["score"]
