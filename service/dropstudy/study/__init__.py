"""Turns a study's definition into trials. Imports neither torch nor Ray, and reads no data."""

from dropstudy.study.definition import EXAMPLES, StudyDefinition
from dropstudy.study.expansion import Study, expand
from dropstudy.study.reading import parse_definition, read_definition, shipped_studies

__all__ = ["EXAMPLES", "Study", "StudyDefinition", "expand", "parse_definition", "read_definition", "shipped_studies"]
