"""Fits on many rare codes, which hold only the unusual values, against the same fits on dense terms."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from studies import read, run_study, study_of
from test_regressions import models
from test_shared_trees import with_outcomes
from test_trees import SPLIT, scores_of


def histories(codes: int) -> pd.DataFrame:
    random = np.random.default_rng(1)
    carried = random.random((900, codes)) < 0.2 / np.arange(1, codes + 1) ** 0.6
    x = pd.DataFrame(carried * 1.0).add_prefix("x").assign(x_year=random.integers(2006, 2011, 900), x_none=0)
    frame = with_outcomes(x, carried[:, :20] @ random.normal(size=(20, 3)), 0.2)
    return frame.assign(age=random.integers(40, 70, 900), centre=random.choice(["a", "b"], 900))


def flipped(frame: pd.DataFrame) -> pd.DataFrame:
    """Zeros become ones, so that the terms change their sign and are held densely."""
    return frame.assign(**{name: 1 - frame[name] for name in frame if name[1:].isdigit() and name[0] == "x"})


def test_a_ridge_on_compact_terms_is_the_dense_one(tmp_path: Path) -> None:
    """There are more terms than the preconditioner covers."""
    frame = histories(1100)
    rest = SPLIT + "[time]\nscale = age\n" + models(m="type = cox; ridge = 200; strata = centre")
    dense, _ = run_study(tmp_path, study_of(tmp_path, flipped(frame)) + rest, output="dense")
    assert read(dense / "models" / "m.h5", "preprocessing/terms/sparse").sum() < 200
    for ranks in (1, 3):
        study = study_of(tmp_path, frame) + rest
        compact, _ = run_study(tmp_path, study, "--parallel.groups=1", output=f"on_{ranks}", ranks=ranks)
        assert read(compact / "models" / "m.h5", "preprocessing/terms/sparse").sum() > 1024
        assert scores_of(dense, "m").std() > 0.1
        assert_allclose(scores_of(compact, "m", slice(None)), scores_of(dense, "m", slice(None)), atol=0.01)
