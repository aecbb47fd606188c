"""Whether an association holds: crude and adjusted, in subgroups, after a lag, and within matched sets."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..blocks import Block
from ..data import ReportData, once
from ..panels import Panel
from ..rows import Rows, finite
from ..style import p_value, term_label
from .common import Cells, Scope, listing, per_outcome
from .ratios import ratio_forest

MOST_TERMS = 6
CAPTION = (
    "Hazard ratios for one unit or a level, with 95% confidence intervals. A small p for interaction is evidence that "
    "the subgroups differ. A lag leaves out the first years, in which a disease that is not yet diagnosed could have changed the exposure."
)


def analysis_of(row: Mapping[str, Any]) -> str:
    names = {
        "subgroup": f"{row['by']}: {row['level']}",
        "lag": f"lag of {row['level']} year{'' if row['level'] == '1' else 's'}",
        "period": f"years {row['level']}",
        "matched": "within matched sets",
    }
    return names.get(row["analysis"], row["analysis"])


@once
def terms_of(results: ReportData) -> list[tuple[str, str]]:
    """Each with its scan: of the exposures asked for, or else the first."""
    table = results.table("sensitivity")
    if table.empty:
        return []
    table = table[table.feature.isin(results.chosen_exposures)] if results.chosen_exposures else table
    return list(dict.fromkeys(zip(table.scan, table.term, strict=True)))[:MOST_TERMS]


def blocks(results: ReportData) -> Iterator[Block]:
    cells = Cells(results)
    yield from forests(results, Scope([]))
    yield from listing(
        results,
        "sensitivity",
        results.table("sensitivity"),
        "Subgroups and sensitivity analyses, in numbers",
        CAPTION,
        {
            "Scan": cells.text("scan"),
            "Outcome": cells.outcome,
            "Term": cells.term,
            "Analysis": analysis_of,
            "Note": cells.text("note"),
        },
        {
            "People": cells.count("people"),
            "Cases": cells.count("events"),
            "Hazard ratio": cells.interval("hazard_ratio", "ratio"),
            "p": cells.p(),
            "p for interaction": cells.p("interaction_p"),
        },
    )


def forests(results: ReportData, scope: Scope) -> Iterator[Block]:
    for scan, term in terms_of(results):
        title = f"Subgroups and sensitivity analyses of {term_label(term)}"
        yield from per_outcome(
            results,
            scope,
            partial(rows_of, results, scan, term),
            forest,
            f"sensitivity-{scan}-{term}",
            title,
            CAPTION,
        )


def rows_of(results: ReportData, scan: str, term: str, outcome: str) -> Rows:
    rows = results.rows("sensitivity", scan=scan, term=term, outcome=outcome)
    return rows if len(finite(rows, "hazard_ratio")) else rows[:0]


def forest(rows: Rows) -> Panel:
    ratios = np.rec.fromarrays(
        [rows[name] for name in ("hazard_ratio", "lower", "upper")],
        [(name, float) for name in ("ratio", "lower", "upper")],
    )
    groups = [
        row["by"] if row["analysis"] == "subgroup" else row["analysis"].replace("adjusted", "crude")
        for row in rows
    ]
    panel = ratio_forest([*map(analysis_of, rows)], ratios, "Hazard ratio", groups)
    tests = {row["by"] or "period": p_value(row["interaction_p"]) for row in finite(rows, "interaction_p")}
    panel.note = "p for interaction: " + ", ".join(f"{by} {p}" for by, p in tests.items()) if tests else ""
    return panel
