"""The look that all figures share, and how names and numbers are written."""

import math
import re
from collections.abc import Iterable

WIDTH = 9.0  # inches
INK, MUTED, FAINT, WASH = "#1f2933", "#66727f", "#c5ccd3", "#f3f5f8"
BLUE, RED = "#2166a5", "#c2452d"
# The first eight can be told apart with the common kinds of colour blindness.
PALETTE = (
    [BLUE, "#e08a1e", "#1b9478", RED, "#8a6bb8", "#56b4e9", "#cc79a7", "#7a5a3a", "#9aab2e", "#44505c"]
    + [
        "#0b3c68",
        "#f2c14e",
        "#7fd0b4",
        "#f09a86",
        "#5a2d82",
        "#a9c6e8",
        "#8e1f55",
        "#c4a484",
        "#3f6b1f",
        "#9aa5b1",
    ]
    + ["#00b8c4", "#e6409b"]
)
TERTILES = {"low": BLUE, "middle": "#7b8794", "high": RED}

# These hold only while a figure is drawn, so that a notebook's own figures keep their look.
MATPLOTLIB_STYLE = {
    # A dollar sign in a user's name starts no formula.
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "pansurv",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8.5,
    "text.color": INK,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.labelcolor": MUTED,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.labelsize": 8.5,
    "grid.color": "#e9ecef",
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
}


def colours(names: Iterable[str]) -> dict[str, str]:
    return {name: PALETTE[place % len(PALETTE)] for place, name in enumerate(dict.fromkeys(names))}


def short(name: object, most: int = 34) -> str:
    """A name on one line, without the characters that XML forbids. The end is kept, since names differ there."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", str(name))
    tail = most // 4
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def term_label(term: str) -> str:
    """Such as "smoking: current" for smoking=current, and "age × sex: male" for age:sex=male."""
    return term.replace(":", " × ").replace("=", ": ")


def number(value: float, pattern: str = ".3f") -> str:
    """A dash stands for NaN. The pattern "ratio" gives two decimals, or as many as keep a ratio's meaning."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    if pattern == "ratio":
        pattern = (
            ".2f"
            if 0.1 <= value < 10
            else ",.0f"
            if 100 <= value < 1e5
            else ".3g"
            if 1 < value < 100
            else ".2g"
        )
    text = format(value, pattern)
    return text.replace("-", "−") if text.strip("+-0.%") else text.lstrip("+-")


def interval(value: float, lower: float, upper: float, pattern: str = ".3f") -> str:
    ends = f" ({number(lower, pattern)} to {number(upper, pattern)})" if not math.isnan(lower) else ""
    return number(value, pattern) + ends


def ratio_interval(value: float, lower: float, upper: float) -> str:
    """A narrow interval, as for one unit of a finely measured feature, gets the decimals that it needs."""
    width = upper - lower if upper > lower else abs(value - 1) or 1
    decimals = min(max(3, -math.floor(math.log10(width / 2))), 6) if width < 0.05 and value > 0.1 else 0
    return interval(value, lower, upper, f".{decimals}f" if decimals else "ratio")


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, ".2g")


def p_stated(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object], most: int = 6) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def years(count: float) -> str:
    return f"{count:g} year{'' if count == 1 else 's'}"
