"""Fills the templates. Every value is escaped, so a user's text stays text."""

from __future__ import annotations

import json
from functools import cache
from typing import TYPE_CHECKING, Any

import yaml

from dropstudy.analysis import images, words
from dropstudy.progress import duration
from dropstudy.web import STATIC

if TYPE_CHECKING:
    from jinja2 import Environment

    from dropstudy.web.analysed import Analysed

REPORT_CELLS = 200


def page(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)


def report(study: Analysed) -> str:
    """One file that needs no script and loads nothing."""
    charts = images.render([figure.spec() for figure in study.figures.values()], "svg")
    style = (STATIC / "style.css").read_text(encoding="utf-8")
    return page("report", study=study, most=REPORT_CELLS, charts=[chart.decode() for chart in charts], style=style)


def as_yaml(definition: dict[str, Any]) -> str:
    return yaml.safe_dump(definition, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100)


@cache
def _environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("dropstudy.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(duration=duration, yaml=as_yaml, json=json.dumps, counted=words.count)
    environment.filters.update(number="{:,}".format, percent=words.percent)
    return environment
