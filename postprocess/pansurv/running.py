"""Running a study."""

import re
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from .errors import BadInput
from .frames import frames_of, write_frame
from .program import execute
from .results import Results
from .study import Study, prepare, study_in

Tables = Mapping[str, pd.DataFrame]


def call(
    command: str,
    study: Study,
    tables: Tables | None,
    ranks: int | None,
    overrides: Mapping[str, Any] | None,
    progress: bool,
) -> str:
    # Only its owner can enter this folder, which holds the copies of participants' data.
    with tempfile.TemporaryDirectory(prefix="pansurv-") as folder:
        prepared = prepare(study, frames_of(tables), overrides or {}, Path(folder))
        return execute([command, *prepared.arguments], ranks, progress, prepared.names)


def init(tables: Tables) -> dict[str, Any]:
    """Prints a first study of these frames, with its guesses marked, and returns it as a dict.

    Check the guesses, change the dict where they are wrong, and give it to `run` with the same `tables`.
    """
    frames = frames_of(tables)
    for name in frames:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise BadInput(f"tables: '{name}' is no plain name; use letters, digits and underscores")
    with tempfile.TemporaryDirectory(prefix="pansurv-") as folder:
        # The program names sections after the files, and knows a biobank's tables by them.
        files = {name: Path(folder, f"{name}.csv") for name in frames}
        for name, file in files.items():
            write_frame(frames[name], name, file)
        names = {re.escape(str(file)): name for name, file in files.items()}
        text = execute(["init", *map(str, files.values())], None, False, names)
    # The opening comment is about a study file.
    text = re.sub(r"\A(#.*\n)+", "", text)
    print(text, end="")
    return study_in(text)


def run(
    study: Study,
    tables: Tables | None = None,
    ranks: int | None = None,
    *,
    command: str = "run",
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Results:
    """Runs a study, and returns its results. What is up to date is not done again.

    study: the path of a study file; or a dict of sections, each a dict of keys, beside the top-level keys.
    tables: data frames by name. A `file` that names one reads that frame; in a dict, it may also be the frame.
    ranks: how many processes to use, of one core each. By default all the cores that are allowed.
    command: the program's command, such as "import", "fit" or "predict".
    overrides: keys to change, such as {"time.scale": "age", "output": "by-age"}.
    progress: whether to print the program's log as it comes. Without it, its warnings become Python's.
    """
    log = call(command, study, tables, ranks, overrides, progress)
    for warning in () if progress else re.findall(r"^warning: (.*)$", log, re.MULTILINE):
        warnings.warn(warning, stacklevel=2)
    folders = re.findall(r"^results: (.*)$", log, re.MULTILINE)
    if not folders:
        raise BadInput(f"command: '{command}' writes no results; use pansurv.check to check a study")
    return Results(folders[-1])


def check(
    study: Study,
    tables: Tables | None = None,
    ranks: int | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
) -> str:
    """Reads a study and its tables as `run` would, writes nothing, and returns the program's account of them."""
    return call("check", study, tables, ranks, overrides, progress=False)
