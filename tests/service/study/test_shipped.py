import re
from pathlib import Path

import pytest

from dropstudy.study import expand, parse_definition, read_definition


@pytest.mark.parametrize(
    ("name", "trials"),
    [("demo", 24), ("digits-schemes", 51), ("digits-sparsity", 39), ("digits-train-size", 40), ("mnist-small", 8)],
)
def test_a_ready_made_study_has_its_trials(name, trials):
    study = expand(read_definition(name))
    assert (study.name, len(study.cells) * len(study.seeds)) == (name, trials)


def test_the_examples_in_the_docs_have_the_cells_that_it_says():
    page = (Path(__file__).parents[3] / "docs/studies.md").read_bytes()
    examples = re.findall(rb"```yaml\n(.*?)```", page, re.DOTALL)
    assert [len(expand(parse_definition(example)).cells) for example in examples[:3]] == [6, 15, 5]
