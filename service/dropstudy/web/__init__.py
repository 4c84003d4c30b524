"""The dashboard and the report: templates that both fill, and the dashboard's own script and styles."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
