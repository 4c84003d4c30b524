import json
import os
import subprocess
import sys

import jsonschema
import pytest

from dropstudy.study import EXAMPLES, StudyDefinition, read_definition, shipped_studies

VALIDATOR = jsonschema.Draft202012Validator(StudyDefinition.model_json_schema())


@pytest.mark.parametrize("definition", [*EXAMPLES.values(), *map(read_definition, shipped_studies())])
def test_the_schema_admits_what_we_ship(definition):
    assert list(VALIDATOR.iter_errors(definition)) == []


def test_the_schema_knows_each_schemes_options():
    assert VALIDATOR.is_valid({"scheme": {"name": "projection", "steps": 5}})
    assert not VALIDATOR.is_valid({"scheme": {"name": "dropout", "steps": 5}})
    assert not VALIDATOR.is_valid({"training": {"epochs": 0}})


def test_a_plug_in_joins_the_schema_and_the_grid(tmp_path):
    (tmp_path / "hum.py").write_text("from dropstudy_trainer.schemes import Scheme\nclass Hum(Scheme): pitch: int = 50")
    (tmp_path / "hum-1.dist-info").mkdir()
    (tmp_path / "hum-1.dist-info/METADATA").write_text("Name: hum\nVersion: 1")
    (tmp_path / "hum-1.dist-info/entry_points.txt").write_text("[dropstudy.schemes]\nhum = hum:Hum")
    code = """
import json
from dropstudy.study import EXAMPLES, StudyDefinition, expand
study = expand(EXAMPLES["one-trial"] | {"scheme": "hum", "grid": {"scheme.pitch": [50, 60]}})
print(json.dumps([study.axes, StudyDefinition.model_json_schema()]))
"""
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": str(tmp_path)})
    axes, schema = json.loads(output)
    assert axes == ["scheme.pitch"]
    assert jsonschema.Draft202012Validator(schema).is_valid({"scheme": {"name": "hum", "pitch": 60}})
