"""The Python package, against the command line."""

import functools
import os
import signal
import stat
import subprocess
import sys
import time
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pansurv
import pytest
from conftest import PROGRAM, ROOT, run_pansurv
from manual import assert_shows, blocks, checkout, execute
from pansurv.frames import write_frame
from same_results import datasets
from studies import people, read, run_study, study_of, table

MODEL = "[model.cox]\ntype = cox\n[evaluate]\nhorizons = 3 5\nbootstrap = 10\n"


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    """Every call must leave the temporary folder empty."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PANSURV", str(PROGRAM))
    monkeypatch.setenv("PANSURV_CORES", "1")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    yield
    assert not list((tmp_path / "temporary").iterdir())


def as_dict(columns="x*"):
    return {
        "participants": {"file": "people", "id": "id", "end": "end", "age": "age"},
        "features.all": {"columns": columns},
        **{f"outcome.y{k}": {"time": f"t{k}", "event": f"y{k}"} for k in range(3)},
        "model.cox": {"type": "cox"},
        "evaluate": {"horizons": [3, 5], "bootstrap": 10},
    }


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_dict_and_a_frame_give_the_command_lines_results(tmp_path, capsys, ranks):
    frame = people(n=1500)
    text = study_of(tmp_path, frame) + MODEL
    expected, _ = run_study(tmp_path, text, command="run", output="plain", exact=False, ranks=ranks or 1)
    results = pansurv.run(as_dict(), tables={"people": frame.set_index("id")}, ranks=ranks)
    assert results.folder == tmp_path / "results" and f"on {ranks or 1} rank(s)" in capsys.readouterr().out
    ours, theirs = (datasets(folder / "predictions" / "cox.h5") for folder in (results.folder, expected))
    np.testing.assert_equal(ours, theirs)
    assert np.array_equal(results.risks("cox", 5), theirs["risk"][:, :, 1], equal_nan=True)
    assert list(results.scores("cox").index) == list(read(expected / "predictions" / "cox.h5", "id"))
    ratios = results.table("hazard_ratios")
    assert ratios.ratio.to_numpy() == pytest.approx(table(expected, "hazard_ratios").ratio, rel=1e-14)
    assert (
        results.coefficients("cox").loc["x0", "y1"]
        == read(expected / "models" / "cox.h5", "coefficients")[0, 1]
    )


def test_a_frame_may_stand_in_the_study_and_a_quiet_run_still_warns():
    study, frame = as_dict(), people()
    study["participants"]["file"] = frame.assign(end=frame.end.where(frame.index % 10 > 0))
    with pytest.warns(UserWarning, match="participants.file: .*no end"):
        results = pansurv.run(study, command="import", progress=False)
    assert len(read(results.folder / "cohort.h5", "id")) == 0.9 * len(frame)


def test_a_study_file_elsewhere_reads_a_frame_beside_its_own_files(tmp_path):
    frame, folder = people(), tmp_path / "else where"
    folder.mkdir()
    text = study_of(folder, frame[["id", "x1"]]).replace("people.csv", "people  # a frame\njoin = people.csv")
    (folder / "s.ini").write_text(text + "[outcome.y]\ntime = t0\nevent = y0\n")
    results = pansurv.run(
        folder / "s.ini", {"people": frame.drop(columns="x1")}, command="import", overrides={"output": "o ut"}
    )
    parts = [read(tmp_path / "o ut" / "cohort.h5", f"features/all/{part}columns") for part in ("", "1/")]
    assert [list(part) for part in parts] == [["x0", "x2", "x3", "x4", "x5"], ["x1"]]
    assert results.table("outcomes").outcome.tolist() == ["y"]


def test_types_and_digits_survive(tmp_path):
    random, n = np.random.default_rng(2), 1500
    frame = pd.DataFrame(
        {
            "id": np.arange(n) + 2**62,
            "visit": pd.Timestamp("2010-01-02") + pd.to_timedelta(random.integers(0, 9, n), "D"),
            "last": pd.Timestamp("2020-01-01 13:00"),
            "died": random.random(n) < 0.5,
            "real": np.where(
                random.random(n) < 0.1, np.nan, random.normal(size=n) * 10.0 ** random.integers(-30, 30, n)
            ),
            "count": pd.array([None, *range(-700, n - 701)], "Int64"),
            "grade": pd.Categorical(random.integers(1, 4, n)),
            "zip code": random.choice(["01", "02", "3+"], n),
            "Crohn's #": random.choice(['a "b", c', "é\tx", None], n),
        }
    )
    columns = list(frame.columns[4:])
    keys = {"file": "my people", "baseline": "visit", "end": "last", "died": "died"}
    results = pansurv.run(
        {"participants": keys, "features.f": {"columns": columns}}, {"my people": frame}, command="import"
    )
    cohort = results.folder / "cohort.h5"
    values = read(cohort, "features/f/values")
    assert list(read(cohort, "id")) == list(frame.id.astype(str))
    np.testing.assert_array_equal(values[:, :2], frame[["real", "count"]].astype(float))
    assert list(read(cohort, "features/f/levels")) == ["1", "2", "3", "01", "02", "3+", 'a "b", c', "é\tx"]
    assert list(read(cohort, "participants/exit")[:, 0]) == list((frame["last"] - frame.visit).dt.days)


def test_a_category_keeps_the_order_of_its_levels(tmp_path):
    frame = people(outcomes=1)[["id", "end", "x0", "centre", "set", "y0", "t0"]]
    frame = frame.astype({"y0": "category", "set": "category"}).assign(
        centre=pd.Categorical(frame.centre, ["west", "unused", "north", "south"]),
        x0=pd.cut(frame.x0, [-99, 3, 99]).cat.reorder_categories(
            pd.IntervalIndex.from_tuples([(3, 99), (-99, 3)])
        ),
    )
    study = {
        "participants": {"file": frame, "end": "end"},
        "features.all": {"columns": "*"},
        "outcome.y": {"time": "t0", "event": "y0"},
        "split": {"column": "set"},
        "model.cox": {"type": "cox"},
    }
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        terms = pansurv.run(study, command="fit", progress=False).coefficients("cox").index
    assert list(terms) == ["x0=(-99, 3]", "centre=north", "centre=south"]


def test_every_double_is_written_to_the_last_bit(tmp_path):
    bits = np.random.default_rng(4).integers(0, 2**64, 100_000, np.uint64).view(np.float64)
    powers = 10.0 ** np.arange(-307, 308)
    edges = [0, 5e-324, sys.float_info.max, *powers, *np.nextafter(powers, 0), *2.0 ** np.arange(-1074, 1024)]
    values = np.r_[bits[np.isfinite(bits)], edges]
    whole = np.resize([-(2**63), 2**63 - 1, *range(-1000, 10_001)], len(values))
    write_frame(pd.DataFrame({"x": values, "n": whole}), "frame", tmp_path / "f.csv")
    cells = [line.split(",") for line in (tmp_path / "f.csv").read_text().splitlines()[1:]]
    assert [float(x) for x, _ in cells] == values.tolist() and [n for _, n in cells] == [*map(str, whole)]


@pytest.mark.parametrize("kind", ["float64", "Float64", "float32"])
def test_short_decimals_keep_their_spelling(tmp_path, kind):
    spelt = ["250.25", "", "-0.5", "8", "0", "100000", "10.125"]
    codes = pd.Series([float(cell or "nan") for cell in spelt]).astype(kind)
    write_frame(pd.DataFrame({"code": codes, "flag": True}), "frame", tmp_path / "f.csv")
    assert (tmp_path / "f.csv").read_text().split()[1:] == [f"{cell},1" for cell in spelt]


def test_stored_models_predict_for_a_frame_and_a_figure_comes_alone():
    frame, look = people(), dict(matplotlib.rcParams)
    results = pansurv.run(as_dict(), {"people": frame}, progress=False)
    known = results.risks("cox", 5).dropna()
    new = frame.set_index("id").loc[known.index, ["age", *(f"x{j}" for j in range(6))]].rename_axis(None)
    predicted = results.predict(new).query("horizon == 5").pivot(index="id", columns="outcome", values="risk")
    assert len(known) > 40 and predicted.loc[known.index].to_numpy() == pytest.approx(
        known.to_numpy(), rel=1e-12
    )
    assert "c-index" in results.figures and results.figure("c-index")._repr_png_().startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == look and not (results.folder / "figures").exists()


@pytest.mark.parametrize(
    ("change", "ranks", "message"),
    [
        (
            {"model.cox": {"type": "cox", "rigde": 1}},
            2,
            r"^study: model.cox.rigde: unknown key; did you mean 'ridge'\?$",
        ),
        ({"participants": {"file": "people", "end": "centre"}}, None, "^people:2"),
        ({"participants": {"file": "peeple"}}, None, "no `file` of the study names people"),
        ({"features.all": {"columns": "x0\n[model.other]"}}, None, "holds a line break"),
        ({}, 0, "ranks: 0 is not"),
    ],
)
def test_bad_input_raises_the_programs_message(change, ranks, message):
    with pytest.raises(pansurv.BadInput, match=message):
        pansurv.run(as_dict() | change, {"people": people()}, ranks)


def test_init_drafts_a_study_of_frames_that_gives_the_command_lines_results(tmp_path, capsys):
    frame = people(outcomes=1).rename(columns={"t0": "time", "y0": "event", "x1": "body mass"})
    tables = {"people": frame[["id", "time", "event", "age"]], "people.lab": frame[["id", "x0", "body mass"]]}
    for name, part in tables.items():
        part.to_csv(f"{name}.csv", index=False)
    text = run_pansurv("init", "people.csv", "people.lab.csv", cwd=tmp_path).stdout
    expected, _ = run_study(tmp_path, text.split("[model.best]")[0], command="fit", output="plain")
    study = pansurv.init(tables)
    assert "end = time  " in capsys.readouterr().out and study["participants"]["join"] == "people.lab"
    assert study["features.baseline"]["columns"] == ["age", "x0", "body mass"]
    del study["model.best"]
    ours = pansurv.run(study, tables, command="fit").coefficients("cox")
    assert np.array_equal(ours, read(expected / "models" / "cox.h5", "coefficients"))


def test_results_join_the_users_frame_on_its_own_ids():
    frame = people().assign(id=lambda rows: range(1000, 1000 + len(rows)))
    results = pansurv.run(as_dict(), {"people": frame}, progress=False)
    scores = results.scores("cox")
    assert len(scores) > 40 and len(frame.join(scores, "id", "inner", rsuffix="_score")) == len(scores)
    new = frame.head(2)
    for given, ids in (
        (new, [1000, 1001]),
        (new.astype({"id": str}), ["1000", "1001"]),
        (new.assign(id=["007", "7"]), ["007", "7"]),
        (pd.concat([new.head(1)] * 2).drop(columns="id"), [0, 1]),
    ):
        assert results.predict(given).id.unique().tolist() == ids


def test_a_frame_of_another_library_is_converted():
    class Foreign:
        columns = ()
        to_pandas = staticmethod(people)

    study = as_dict()
    study["participants"]["file"] = Foreign()
    assert f"people: {len(people())}," in pansurv.check(study)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pansurv.run(people()), "^study: give the path"),
        (lambda: pansurv.run("[participants]\nfile = people.csv"), "^study: give the path"),
        (lambda: pansurv.run(as_dict(), people()), "^tables: give a dict"),
        (lambda: pansurv.run(as_dict(), {"people": [1]}), "^people: is a list"),
        (lambda: pansurv.init({"../people": people()}), "is no plain name"),
        (
            lambda: pansurv.init({"people": people()[["id", "x0"]]}),
            "^people: no columns look like an outcome",
        ),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(pansurv.BadInput, match=message):
        call()


def write_released_scan(folder):
    (folder / "tables").mkdir()
    (folder / "tables" / "sharing.csv").write_text("min_count\n5\n")
    (folder / "tables" / "associations.csv").write_text("outcome,hazard_ratio,low,high\n008,2,1.5,2.5\n")


def test_the_first_releases_scans_get_the_present_names_of_an_intervals_ends(tmp_path):
    write_released_scan(tmp_path)
    (row,) = pansurv.Results(tmp_path).table("associations").to_dict("records")
    assert row == {"outcome": "008", "hazard_ratio": 2, "lower": 1.5, "upper": 2.5}


def test_a_missing_program_is_named(monkeypatch):
    monkeypatch.setenv("PANSURV", "absent")
    with pytest.raises(pansurv.Error, match="cannot find the program absent"):
        pansurv.check({})


def interrupt_once_copied(command, folder, **environment):
    """Runs a script whose study would not end, interrupts it, and returns what it printed."""
    environment = os.environ | {"TMPDIR": str(folder / "temporary")} | environment
    # Tests that a shell started in the background ignore interrupts, and their children would too.
    heeding = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command,
        env=environment,
        preexec_fn=heeding,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as script:
        try:
            assert any(line.startswith("cohort:") for line in script.stdout)
            (copy,) = (folder / "temporary").rglob("table-1.csv")
            assert stat.S_IMODE(copy.parent.stat().st_mode) == 0o700
        finally:
            script.send_signal(signal.SIGINT)
        said = script.communicate(timeout=60)[0]
    deadline = time.monotonic() + 20
    while subprocess.run(["pgrep", "-f", str(copy)], stdout=subprocess.DEVNULL).returncode == 0:
        assert time.monotonic() < deadline, "the program is still running"
        time.sleep(0.1)
    return said


def test_an_interrupt_stops_the_program_and_removes_the_copies(tmp_path):
    people().to_pickle("people.pickle")
    study = as_dict() | {"model.cox": {"type": "cox", "refits": 10000, "replicates": 1}}
    script = (
        f"import pandas, pansurv; pansurv.run({study}, {{'people': pandas.read_pickle('people.pickle')}}, 2)"
    )
    said = interrupt_once_copied(
        [sys.executable, "-c", script], tmp_path, PYTHONPATH=str(ROOT / "postprocess")
    )
    assert said.rstrip().endswith("KeyboardInterrupt")


def test_the_package_installs_from_a_git_url_and_runs_its_guide(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    execute(ROOT, "cp", "-r", "pyproject.toml", "postprocess", source)
    execute(
        source, "sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm t"
    )
    install = ["install", "-q", "--no-build-isolation", "--no-deps", "--no-index", "--target", "site"]
    execute(tmp_path, sys.executable, "-m", "pip", *install, f"git+file://{source}")
    execute(
        checkout(tmp_path), "bash", "-ec", blocks("docs/guides/many-diseases.md", "sh")[0].splitlines()[0]
    )
    guide = "".join(blocks("docs/guides/python.md", "python")) + "print(pansurv.__file__)"
    said = execute(tmp_path, "env", "PYTHONPATH=site", sys.executable, "-c", guide)
    assert f"{tmp_path}/site/pansurv" in said and (tmp_path / "calibration.pdf").exists()
    assert_shows("docs/guides/python.md", said)
    assert "calibration-10" in execute(
        tmp_path, "env", "PYTHONPATH=site", "site/bin/pansurv-report", "nafld-from-python", "--list"
    )
    assert (tmp_path / "site" / "pansurv" / "report" / "page" / "paint.js").exists()
