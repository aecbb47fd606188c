"""The command line."""

import argparse
import os
import sys
import time
from pathlib import Path

from . import page, sections
from .blocks import Chart
from .files import publish_figures, publish_text
from .person import write_profile
from .rendering import render_all
from .results import BadInput, Results
from .style import counted


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="report", description="Writes OUTPUT/report.html, and its figures into OUTPUT/figures."
    )
    add = parser.add_argument
    add("output", type=Path, metavar="OUTPUT", help="the study's output folder")
    add(
        "--models",
        nargs="+",
        default=[],
        metavar="NAME",
        help="the models to draw in detail, the main one first",
    )
    add("--outcomes", nargs="+", default=[], metavar="NAME", help="the outcomes that get panels of their own")
    add("--title", help="the heading; by default the folder's name")
    add("--person", metavar="ID", help="write only this person's risk profile, into OUTPUT/private")
    add("--jobs", type=int, default=min(8, len(os.sched_getaffinity(0))), help="figures to draw at once")
    return parser.parse_args()


def write_report(results: Results, title: str, jobs: int) -> int:
    start = time.monotonic()
    chapters = sections.chapters(results)
    charts = [block for chapter in chapters for block in chapter.blocks if isinstance(block, Chart)]
    pictures = render_all(charts, jobs)
    publish_figures(results.folder / "figures", pictures)
    path = results.folder / "report.html"
    publish_text(path, page.report(results, title, chapters, dict(zip(charts, pictures, strict=True))))
    failures = [picture for picture in pictures if picture.failure]
    for picture in failures:
        print(f"report: error: the figure {picture.name} was left out:\n{picture.failure}", file=sys.stderr)
    print(
        f"report: {path}, with {counted(len(pictures) - len(failures), 'figure')}, in {time.monotonic() - start:.0f} s"
    )
    return 1 if failures else 0


def main() -> int:
    arguments = parse_arguments()
    try:
        results = Results(arguments.output, arguments.models, arguments.outcomes)
        if arguments.person is not None:
            print(f"profile: {write_profile(results, arguments.person)}; it is participant-level data")
            return 0
        return write_report(results, arguments.title or results.folder.resolve().name, max(1, arguments.jobs))
    except (BadInput, OSError) as error:
        print(f"report: error: {error}", file=sys.stderr)
        return 2
