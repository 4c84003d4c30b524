"""What a chart is made of, and the look that all of them share."""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import altair as alt

from dropstudy_trainer.objectives import Objective

T = TypeVar("T")
Datum = dict[str, Any]

WIDTH, HEIGHT = 460, 240
COLOURS = ["#2563b0", "#e07b21", "#2a9d7c", "#b8478f", "#7b61c9", "#c9a21a", "#45a9d6", "#8a5a3c"]
BLUE, ORANGE, GREY, RED = COLOURS[0], COLOURS[1], "#8b95a3", "#c92a2a"
MOST_SERIES = len(COLOURS)
MOST_POINTS = 1000
"""Of one chart. A screen cannot tell more apart, and a browser slows down."""
PERCENT = ".3~%"

_SUBTITLE_WIDTH = 98
_TEXT = {"labelColor": "#4b5563", "titleColor": "#374151", "labelFontSize": 11, "titleFontSize": 11}
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None, "continuousWidth": WIDTH, "continuousHeight": HEIGHT},
    "title": {"anchor": "start", "fontSize": 14, "color": "#111827", "offset": 14}
    | {"subtitleFontSize": 11, "subtitleColor": "#606a78", "subtitlePadding": 6},
    "axis": _TEXT | {"gridColor": "#eceff3", "domainColor": "#c5ccd6", "tickColor": "#c5ccd6", "labelLimit": 260},
    "axisDiscrete": {"ticks": False, "labelPadding": 7},
    "axisQuantitative": {"tickCount": 6},
    "legend": _TEXT | {"orient": "bottom", "labelLimit": 220, "titleLimit": WIDTH, "symbolOpacity": 1},
    "header": _TEXT | {"labelFontWeight": "bold"},
    "mark": {"aria": False},  # A label for each of a thousand marks helps nobody; the table has the figures.
    "range": {"category": COLOURS},
}


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    note: str
    """How to read it, and what it leaves out."""
    data: list[Datum]
    draw: Callable[[], Any]
    """Gives an Altair chart without data, since Altair would copy and check every value."""

    def spec(self) -> dict[str, Any]:
        """Vega-Lite with its data inline."""
        spec = _without_data(self.draw().to_dict(validate=False))
        title = {"text": self.title, "subtitle": textwrap.wrap(self.note, _SUBTITLE_WIDTH)}
        return dict(spec, title=title, description=self.title, config=_CONFIG, data={"values": self.data})


def _without_data(part: Any) -> Any:
    """Altair gives each layer an empty table of its own, which would hide the chart's."""
    if isinstance(part, dict):
        return {key: _without_data(value) for key, value in part.items() if key not in ("data", "datasets")}
    return [_without_data(each) for each in part] if isinstance(part, list) else part


def if_any(data: Iterable[Datum], field: str, *layers: alt.Chart) -> list[alt.Chart]:
    """The layers, drawn from the data that have this field. None if no datum has: Vega warns of an empty layer."""
    present = any(datum.get(field) is not None for datum in data)
    return [layer.transform_filter(f"isValid(datum.{field})") for layer in layers if present]


def series_colour(labels: Iterable[str], title: str | None) -> alt.Color:
    """By the field `series`, in the order given, with a legend only if there is something to tell apart."""
    domain = list(dict.fromkeys(labels))
    columns = max(2, min(4, 60 // (max(map(len, domain), default=0) + 4)))
    legend = {"title": title, "columns": columns} if any(domain) else None
    return alt.Color("series:N", scale={"domain": domain}, legend=legend)


def crosses() -> alt.Chart:
    """Marks what diverged, along the top edge."""
    mark = alt.MarkDef(type="point", shape="cross", angle=45, filled=True, color=RED, size=70, y=0)
    return alt.Chart(mark=mark).encode(tooltip=tooltip())


def logarithmic(values: Iterable[float | None], style: str) -> dict[str, Any]:
    """The scale and axis of a channel whose values span orders of magnitude. With a zero, it is a root scale."""
    known = [value for value in values if value is not None]
    low, high = min(known), max(known)
    axis: dict[str, Any] = {"format": style}
    if low > 0 and high > 3 * low:
        steps = (1,) if high > 1000 * low else (1, 2, 5) if high > 10 * low else (1, 1.5, 2, 3, 5, 7)
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        axis["values"] = [step * 10.0**power for power in powers for step in steps]
    kind = "log" if "values" in axis else "linear" if low > 0 else "sqrt"
    return {"scale": {"type": kind, "domain": [low, high], "nice": False, "padding": 8}, "axis": axis}


def tooltip(style: str = ".2%", /, **fields: str) -> list[alt.Tooltip]:
    """Shows the field `setting`, and these figures under their titles."""
    figures = [alt.Tooltip(f"{field}:Q", title=title, format=style) for field, title in fields.items()]
    return [alt.Tooltip("setting:N"), *figures]


def ticks(objective: Objective) -> str:
    """The format of an axis."""
    return PERCENT if objective.is_share else ".3~g"


def thinned(items: Sequence[T], most: int) -> list[T]:
    """Evenly spaced, with both ends."""
    if len(items) <= most:
        return list(items)
    return [items[math.floor(step * (len(items) - 1) / (most - 1))] for step in range(most)]
