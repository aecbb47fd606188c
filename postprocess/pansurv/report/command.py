"""The command line."""

import argparse
import os
import sys
import time
from pathlib import Path


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="pansurv-report", description="Writes OUTPUT/report.html, and its figures into OUTPUT/figures."
    )
    add = parser.add_argument
    add("output", type=Path, metavar="OUTPUT", help="the study's output folder")
    for option, meaning in {
        "--models": "the models to draw in detail, the main one first",
        "--outcomes": "the outcomes that get panels of their own",
        "--exposures": "the features whose ratios are drawn across all outcomes",
    }.items():
        add(option, nargs="+", default=[], metavar="NAME", help=meaning)
    add("--title", help="the heading; by default the folder's name")
    add("--exact", action="store_true", help="suppress nothing, and write into OUTPUT/private")
    add("--person", metavar="ID", help="write only this person's risk profile, into OUTPUT/private")
    add("--list", action="store_true", help="only print the names of the figures")
    add("--figure", nargs=2, metavar=("NAME", "FILE"), help="write only this figure, as PDF, SVG or PNG")
    add("--jobs", type=int, default=min(8, len(os.sched_getaffinity(0))), help="figures to draw at once")
    return parser.parse_args()


def main() -> int:
    arguments, start = parse_arguments(), time.monotonic()
    # Matplotlib takes a second to import, which --help need not wait for.
    from threadpoolctl import threadpool_limits

    from ..errors import BadInput, Error
    from .person import write_profile
    from .style import counted, listed
    from .writing import Choices, charts_of, save_figure, write_report

    choices = Choices(arguments.models, arguments.outcomes, arguments.exposures, arguments.exact)
    # Figures are drawn side by side in forked processes, which threads would only fight or deadlock. The variable
    # reaches the libraries that are not loaded yet.
    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)
    try:
        if arguments.list:
            print(*charts_of(arguments.output, choices), sep="\n")
            return 0
        if arguments.figure:
            save_figure(arguments.output, arguments.figure[0], choices, Path(arguments.figure[1]))
            return 0
        if arguments.person is not None:
            print(
                f"profile: {write_profile(arguments.output, choices, arguments.person)}; it is participant-level data"
            )
            return 0
        path, figures, out_of_date = write_report(
            arguments.output, choices, arguments.title, max(1, arguments.jobs)
        )
    except (Error, OSError) as error:
        print(f"report: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInput | OSError) else 1
    if out_of_date:
        print(
            f"report: warning: out of date, and left out: {listed(out_of_date)}; run the study again",
            file=sys.stderr,
        )
    print(f"report: {path}, with {counted(figures, 'figure')}, in {time.monotonic() - start:.0f} s")
    return 0
