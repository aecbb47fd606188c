"""Who is in the study, what happened to them, and what was measured."""

import textwrap
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..blocks import Block, Chart, Table
from ..data import ReportData
from ..painting import canvas
from ..panels import Axis, Panel, Plot
from ..rows import values_of, where
from ..style import BLUE, FAINT, MUTED, colours, interval, number, p_value, short
from .common import Cells, listing

MOST_BARS = 30
MOST_BASELINE_ROWS = 300
SETS = {
    "train": "Training",
    "validation": "Validation",
    "test": "Test",
    "held_out": "Held out",
    "unused": "Others",
}


def blocks(results: ReportData) -> Iterator[Block]:
    cells = Cells(results)
    yield from listing(
        results,
        "import_warnings",
        results.table("import_warnings"),
        "Warnings about the data",
        "What the import found that may change the results.",
        {"File": cells.text("file"), "Warning": cells.text("warning")},
        {
            "Count": lambda row: results.count(row["count"]) if row["count"] != 0 else "",
            "Of": lambda row: results.count(row["of"]) if row["of"] > 0 else "",
        },
    )
    if "cohort" in results.people:
        caption = "From the table of participants to the cohort."
        if results.setting("split", "folds"):
            caption += " Each person is judged by a model that learnt from the other folds."
        elif results.people.get("train", 0) != 0 and not results.holds_nobody_out:
            caption += " Models learn from the training participants and are tuned on the validation participants. The test or held-out participants judge them."
        if any(count > 0 for count in results.table("models").get("left_out", [])):
            caption += " Some models take only a part of each set: “Who each model learnt from” counts them."
        if "landmarks" in results.people:
            caption += " A person has a row for each landmark that they reach, and the sets count rows."
        if "unused" in results.people:
            caption += " Each count is that of the model with most such people, and the others lack what it requires."
        yield Chart("flow", "Flow of participants", caption, partial(flow, results))
    log = results.table("import")
    yield from listing(
        results,
        "import",
        log if log.empty else log[~log.what.str.startswith("levels of")],
        "Rows read and left out",
        "Every row that the import dropped is counted here, with its reason.",
        {
            "Part of the study": cells.text("section"),
            "File": cells.text("file"),
            "What": partial(in_words, results),
        },
        {"Count": cells.count("count")},
        "rows-read",
    )
    if len(results.outcomes) > 1:
        caption = "Incident cases arise during follow-up. Prevalent cases had the disease at baseline, and are not at risk for it."
        if len(results.outcomes) > MOST_BARS:
            caption += f" These are the {MOST_BARS} outcomes with most incident cases."
        yield Chart("cases", "Cases of each outcome", caption, partial(cases, results))
    if results.has_categories and len(results.outcomes) > MOST_BARS:
        caption = "How many outcomes each category has, and the spread of their incident cases."
        yield Chart("categories", "Outcomes by category", caption, partial(categories, results))
    baseline = results.table("baseline")
    for by in values_of(baseline, "by")[:8]:
        yield baseline_table(results, by, where(baseline, by=by))
    if not results.table("completeness").empty:
        caption = "The columns of each group, the share of people who have each column, and the share of columns that each person has."
        yield Chart(
            "completeness", "Features and their completeness", caption, partial(completeness, results)
        )
    if results.is_of_associations:
        return
    yield from listing(
        results,
        "models",
        results.table("models"),
        "Who each model learnt from",
        "A term is one number that a model takes: a feature, or one level of a category. People are left out of a model that is limited to a part of the cohort.",
        {"Model": cells.model},
        {
            "Terms": cells.number("terms", ",.0f"),
            "Outcomes": cells.number("outcomes", ",.0f"),
            "Training": cells.count("training"),
            "Validation": cells.count("validation"),
            "Left out": cells.count("left_out"),
        },
        "training-people",
    )


def in_words(results: ReportData, row: Mapping[str, Any]) -> str:
    """A line of the import's account, with the study's own condition in it."""
    condition = results.setting(row["section"], "where")
    return row["what"].replace("`where` does not hold", f"did not meet {condition or 'the condition'}")


def flow(results: ReportData) -> Figure:
    """Narrow enough for a phone. Positions are in inches."""
    log = where(results.table("import"), section="participants")
    read = where(log, what="rows read")
    dropped = (
        log.iloc[:0]
        if read.empty
        else log[log.what.str.startswith("rows dropped") & (log.file == read.file.iloc[0])]
    )
    reasons = [
        line
        for row in dropped.to_dict("records")
        for line in textwrap.wrap(
            f"{results.count(row['count'])}: {short(in_words(results, row).removeprefix('rows dropped: '), 120)}",
            28,
            subsequent_indent="   ",
        )
    ]
    sets = [
        f"{SETS.get(name, name)}\n{results.count(n)}"
        for name, n in results.people.items()
        if name not in ("cohort", "landmarks") and n != 0
    ]
    if results.holds_nobody_out:
        sets = []
    elif folds := results.setting("split", "folds"):
        sets = [f"Cross-validation in {folds} folds:\neach person is held out once"]
    top = 0 if read.empty else 0.85 + (0.45 + 0.16 * len(reasons)) * bool(reasons)
    bottom = -0.95 if sets else 0
    figure = canvas(top - bottom + 0.7, 4.3)
    ax = figure.add_axes([0, 0, 1, 1], xlim=(0, 4.3), ylim=(bottom - 0.35, top + 0.35))
    figure.set_layout_engine("none")
    ax.axis("off")
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "#eef4fa", "edgecolor": BLUE, "linewidth": 0.8}
    arrow = {"arrowstyle": "-|>", "color": MUTED, "linewidth": 0.9, "shrinkA": 0, "shrinkB": 0}
    middle = 1.5 if reasons else 2.15

    def box(x: float, y: float, label: str) -> None:
        ax.text(x, y, label, ha="center", va="center", bbox=frame, size=9, linespacing=1.4)

    if not read.empty:
        box(middle, top, f"Rows in the table of participants\n{results.count(read['count'].iloc[0])}")
        ax.annotate("", (middle, 0.24), (middle, top - 0.22), arrowprops=arrow)
    if reasons:
        ax.annotate("", (1.93, top / 2), (middle, top / 2), arrowprops=arrow)
        plain = frame | {"facecolor": "white", "edgecolor": FAINT}
        ax.text(2, top / 2, "\n".join(["Left out", *reasons]), va="center", bbox=plain, linespacing=1.4)
    rows = (
        f" people, {results.count(results.people['landmarks'])} rows" if "landmarks" in results.people else ""
    )
    box(middle, 0, f"Cohort\n{results.count(results.people['cohort'])}{rows}")
    for place, label in enumerate(sets):
        x = 4.3 * (place + 0.5) / len(sets) if len(sets) > 1 else middle
        ax.plot([middle, middle, x], [-0.22, -0.45, -0.45], color=MUTED, linewidth=0.9)
        ax.annotate("", (x, bottom + 0.24), (x, -0.45), arrowprops=arrow)
        box(x, bottom, label)
    return figure


def cases(results: ReportData) -> Plot:
    top = results.outcomes.sort_values("incident", ascending=False, kind="stable").head(MOST_BARS)
    panel = Panel.of_rows("", map(results.label, top.index), Axis("People"))
    panel.bars(top.incident.fillna(0))
    panel.bars(top.prevalent.fillna(0), FAINT, top.incident.fillna(0).to_numpy())
    panel.beside = [
        results.count(row.incident) + (f" + {results.count(row.prevalent)}" if row.prevalent != 0 else "")
        for row in top.itertuples()
    ]
    return Plot([panel], {"incident": BLUE, "prevalent": FAINT}, row_height=1.2)


def categories(results: ReportData) -> Plot:
    groups = dict(list(results.outcomes.incident.groupby(results.categories(results.outcomes.index))))
    names = sorted(groups, key=lambda name: -len(groups[name]))[:40]
    sizes = Panel.of_rows("", names, Axis("Outcomes", whole=True))
    sizes.bars([len(groups[name]) for name in names])
    spread = Panel.of_rows("", names, Axis("Incident cases of an outcome", log=True))
    for row, name in enumerate(names):
        spread.spread(row, groups[name][groups[name] > 0])
    return Plot([sizes, spread], row_height=1.25)


def baseline_table(results: ReportData, by: str, rows: pd.DataFrame) -> Table:
    groups = list(rows.group.unique()[:8])
    # A sum of rounded counts is a little off, so a variable that everyone has gives a group's size if one does.
    missing = rows.missing if "missing" in rows else 0 * rows.people
    complete = rows.people[missing == 0].groupby(rows.group).max().reindex(groups)
    sizes = complete.fillna((rows.people + missing.fillna(0)).groupby(rows.group).max())
    comparisons = {
        "standardised_difference": ("Standardised difference", lambda d: number(d, ".2f")),
        "p": ("p", p_value),
    }
    comparisons = {column: way for column, way in comparisons.items() if column in rows}
    lines = []
    for variable, levels in rows.groupby("variable", sort=False):
        if variable == "number of those diseases" and len(results.outcomes) == 1:
            continue
        # Of yes and no, one row says it all.
        is_binary = set(levels.level) in ({"0", "1"}, {"no", "yes"})
        for level, own in levels.groupby("level", sort=False):
            if is_binary and level in ("0", "no"):
                continue
            of = {row["group"]: row for row in own.to_dict("records")}
            values = {
                group: f"{results.count(row['count'])} ({number(row['share'], '.1%')})"
                if level
                else interval(row["median"], row["lower_quartile"], row["upper_quartile"], ".4g")
                for group, row in of.items()
            }
            tests = [
                write(of.get(g, {}).get(column, np.nan))
                for column, (_, write) in comparisons.items()
                for g in groups[1:]
            ]
            lines.append(
                [
                    f"{variable}: {level}" if level else str(variable),
                    *(values.get(g, "–") for g in groups),
                    *tests,
                ]
            )
        if "missing" in rows and (levels.missing != 0).any():
            missing = levels.drop_duplicates("group").set_index("group").missing.reindex(groups)
            lines.append(
                [
                    f"{variable}: {'not at risk' if variable.startswith('incident ') else 'missing'}",
                    *map(results.count, missing),
                    *[""] * len(comparisons) * (len(groups) - 1),
                ]
            )
        if len(lines) >= MOST_BASELINE_ROWS:
            break
    tested = [
        f"{name}, {g}" if len(groups) > 2 else name for name, _ in comparisons.values() for g in groups[1:]
    ]
    names = {g: g if by == "split" else f"{by}: {g}" for g in groups}
    title = "Baseline characteristics" + f" by {by}" * (len(groups) > 1)
    header = ["Characteristic", *(f"{names[g]} (n = {results.count(sizes[g])})" for g in groups), *tested]
    caption = "Medians with their quartiles in brackets, or people with their share."
    caption += (
        " Each group is compared with the first; p is from the Mann-Whitney or the chi-squared test."
        * (len(groups) > 1)
    )
    caption += " This is a part; the study's baseline.csv has every row." * (len(lines) >= MOST_BASELINE_ROWS)
    return Table(f"baseline-{by}", title, caption, header, lines)


def completeness(results: ReportData) -> Plot:
    groups = dict(list(results.table("completeness").groupby("group", sort=False).share))
    shades = list(colours(groups).values())
    sizes = Panel.of_rows("", groups, Axis("Columns", whole=True))
    sizes.bars([len(own) for own in groups.values()], shades)
    shares = Panel.of_rows("", groups, Axis("People who have a column", percent=True, include=(0, 1)))
    for row, (own, colour) in enumerate(zip(groups.values(), shades, strict=True)):
        shares.spread(row, own, colour)
    panels = [sizes, shares]
    if not (by_person := results.table("completeness_by_person")).empty:
        width = np.diff(np.r_[0, by_person.up_to_share]).max()
        panels.append(
            Panel("", Axis("Columns that a person has", percent=True, include=(0, 1)), Axis("People", low=0))
        )
        panels[-1].boxes(
            by_person.up_to_share - 0.95 * width, 0, by_person.up_to_share - 0.05 * width, by_person.people
        )
    return Plot(panels, row_height=1.4)
