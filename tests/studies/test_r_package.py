"""The R package, against the command line."""

import re
import shutil

import numpy as np
import pytest
from conftest import PROGRAM, ROOT
from manual import assert_shows, blocks, execute
from same_results import datasets
from studies import people, read, run_study, study_of, table
from test_python_package import MODEL, interrupt_once_copied, write_released_scan

STUDY = """
study <- list(
  participants = list(file = "people", id = "id", end = "end", age = "age"), features.all = list(columns = "x*"),
  outcome.y0 = list(time = "t0", event = "y0"), model.cox = list(type = "cox"),
  evaluate = list(horizons = c(3, 5), bootstrap = 10)
)
people <- read.csv("people.csv")
"""


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """The folder of R CMD check, in which it has installed the package."""
    folder = tmp_path_factory.mktemp("r")
    shutil.copytree(ROOT / "postprocess" / "R", folder / "source")
    execute(folder, "R", "CMD", "build", "source")
    execute(
        folder,
        "env",
        "_R_CHECK_FORCE_SUGGESTS_=0",
        "R",
        "CMD",
        "check",
        "--no-manual",
        *folder.glob("*.tar.gz"),
    )
    return folder / "pansurv.Rcheck"


@pytest.fixture
def r(checked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = ROOT / "postprocess" / "report"
    for name, value in {
        "R_LIBS": checked,
        "PANSURV": PROGRAM,
        "PANSURV_REPORT": report,
        "PANSURV_CORES": 1,
    }.items():
        monkeypatch.setenv(name, str(value))

    def run(script):
        (tmp_path / "script.R").write_text(
            script + '\nstopifnot(!length(list.files(tempdir(), "pansurv")))\n'
        )
        return execute(tmp_path, "Rscript", "script.R")

    return run


def test_r_cmd_check_passes(checked):
    log = (checked / "00check.log").read_text()
    assert not re.search(r"\.\.\. (ERROR|WARNING)", log) and "Status: " in log, log


def test_a_frame_may_stand_in_the_study_and_a_quiet_run_still_warns(r):
    script = """
        people <- transform(survival::veteran, time = replace(time, 1:10, NA))
        study <- list(participants = list(file = people, id = "row", end = "time", died = "status"))
        cat(tryCatch(pansurv::run(study, command = "import", progress = FALSE), warning = conditionMessage))
    """
    assert re.search("participants.file: .*10 of 137", r(script))


def test_a_list_and_a_frame_give_the_command_lines_results(r, tmp_path):
    # Multiples of a power of two, which R reads exactly, and which need 17 digits once they are divided by 3.
    frame = people(outcomes=1).pipe(
        lambda f: f.assign(**{f"x{j}": (f[f"x{j}"] * 64).round() / 64 for j in range(6)})
    )
    text = study_of(tmp_path, frame.assign(x0=frame.x0 / 3)) + MODEL
    expected, _ = run_study(tmp_path, text, command="run", output="plain", exact=False)
    frame.to_csv("people.csv", index=False)
    said = r(
        STUDY
        + """people$x0 <- people$x0 / 3
        results <- pansurv::run(study, list(people = people))
        risks <- na.omit(results$risks("cox", 5))
        new <- people[match(rownames(risks), people$id), c("id", "age", paste0("x", 0:5))]
        predicted <- subset(results$predict(new), horizon == 5)
        stopifnot(identical(predicted$id, new$id), all.equal(predicted$risk, unname(risks[, "y0"]), tolerance = 1e-12))
        writeLines(sprintf("%.17g", c(results$coefficients("cox")["x1", "y0"], results$table("hazard_ratios")$ratio[2], risks[1])))
        """
    )
    ours, theirs = (
        datasets(folder / "predictions" / "cox.h5") for folder in (tmp_path / "results", expected)
    )
    np.testing.assert_equal(ours, theirs)
    risks = theirs["risk"][:, 0, 1]
    first = [
        read(expected / "models" / "cox.h5", "coefficients")[1, 0],
        table(expected, "hazard_ratios").ratio[1],
        risks[np.isfinite(risks)][0],
    ]
    assert [*map(float, said.split())] == pytest.approx(first, rel=1e-14)


def test_a_study_file_factors_and_errors(r, tmp_path):
    (tmp_path / "else where").mkdir()
    text = study_of(tmp_path, people(outcomes=1), "x0 grade").replace("people.csv", "people # a frame")
    (tmp_path / "else where" / "s.ini").write_text(text.replace("outcome.y0", "outcome.008"))
    said = r(
        STUDY
        + """people$grade <- factor(people$family %% 3, c(9, 2, 0, 1), c("unused", "2", "a 'b'", "1"))
        results <- pansurv::run("else where/s.ini", list(people = people), command = "import")
        stopifnot(identical(results$table("outcomes")$outcome, "008"))
        complain <- function(...) tryCatch(pansurv::run(...), pansurv_bad_input = function(e) writeLines(conditionMessage(e)))
        complain(modifyList(study, list(model.cox = list(rigde = 1))), list(people = people), ranks = 2)
        complain(study, list(people = people), overrides = list(participants.end = "centre"))
        complain(study, list(peeple = people))
        """
    ).splitlines()
    assert list(read(tmp_path / "else where" / "results" / "cohort.h5", "features/all/levels")) == [
        "2",
        "a 'b'",
        "1",
    ]
    assert said[0] == "study: model.cox.rigde: unknown key; did you mean 'ridge'?"
    assert said[1].startswith("people:2") and "names peeple" in said[2]


def test_init_and_the_usual_methods_agree_with_coxph(r):
    r(
        """library(survival)
        people <- transform(mgus2, id = id + 99999)[c("id", "age", "sex", "futime", "death")]
        people$ending <- Surv(people$futime, people$death)
        names(people)[2] <- "age in years"
        tables <- list(people = people)
        said <- tryCatch(pansurv::init(tables), warning = conditionMessage)
        stopifnot(endsWith(said, "several values in a cell: ending"))
        study <- suppressWarnings(pansurv::init(tables))
        stopifnot(identical(study$features.baseline$columns, c("age in years", "sex")), study$time$unit == "months")
        study$model.best <- NULL
        results <- suppressWarnings(pansurv::run(study, tables, overrides = list(evaluate.bootstrap = 10)))
        expected <- coef(coxph(ending ~ `age in years` + sex, people))
        stopifnot(all.equal(unname(coef(results)[, "death"]), unname(expected), tolerance = 1e-6))
        stopifnot(setequal(predict(results)$id, people$id), is.integer(predict(results)$id))
        stopifnot(identical(predict(results, people[2:1, 1:3])$id, c(100001L, 100000L)))
        stopifnot(identical(predict(results, cbind(id = "7", people[1, 2:3]))$id, "7"))
        stopifnot(startsWith(tryCatch(pansurv::run(people), pansurv_bad_input = conditionMessage), "study: give"))
        """
    )


def test_the_first_releases_scans_get_the_present_names_of_an_intervals_ends(r, tmp_path):
    write_released_scan(tmp_path)
    assert (
        r('cat(with(pansurv::Results(".")$table("associations"), paste(outcome, lower, upper)))')
        == "008 1.5 2.5"
    )


def test_an_interrupt_stops_the_program_and_removes_the_copies(r, tmp_path):
    (tmp_path / "temporary").mkdir()
    people(outcomes=1).to_csv("people.csv", index=False)
    (tmp_path / "endless.R").write_text(
        STUDY
        + 'study$model.cox$refits <- 10000\ntryCatch(pansurv::run(study, list(people = people), 2), interrupt = function(e) cat("left", length(dir(tempdir()))))'
    )
    assert interrupt_once_copied(["Rscript", "endless.R"], tmp_path).endswith("left 0")


def test_the_guide(r, tmp_path):
    said = r("".join(blocks("docs/guides/r.md", "r")))
    assert_shows("docs/guides/r.md", said)
    (fit,) = re.findall(r"`(coxph\(.*)`", (ROOT / "docs/guides/r.md").read_text())
    expected = np.array(r(f"library(survival); cat(exp(coef({fit})))").split(), float)
    assert table(tmp_path / "pbc-results", "hazard_ratios").ratio.to_numpy() == pytest.approx(
        expected, rel=1e-5
    )
    assert (tmp_path / "calibration.pdf").read_bytes().startswith(b"%PDF")
