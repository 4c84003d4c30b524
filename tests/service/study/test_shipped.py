import re
from pathlib import Path

import pytest

from dropstudy.study import expand, parse_definition, read_definition, shipped_studies

TRIALS = {
    "compare-schemes": 135,
    "demo": 24,
    "digits-schemes": 51,
    "digits-search": 96,
    "digits-sparsity": 39,
    "digits-train-size": 40,
    "mnist-full-size": 1,
    "mnist-small": 8,
    "projection-small": 15,
    "paper/figure-1": 160,
    "paper/figure-2": 486,
    "paper/figure-3": 174,
    "paper/figure-4": 3,
    "paper/figure-5": 270,
    "paper/learning-rates": 102,
    "paper/pgn": 10,
    "paper/recipe-cifar10": 3,
    "paper/recipe-mnist": 3,
    "paper/search-cifar10": 24,
    "paper/search-mnist": 24,
    "paper/section-4.4": 30,
    "paper/shortlist": 8,
    "paper/table-1": 40,
    "paper/wan": 45,
}


@pytest.mark.parametrize("name", shipped_studies())
def test_a_ready_made_study_has_its_trials(name):
    study = expand(read_definition(name))
    cells = sum(search.options.trials for search in study.searches) or len(study.cells)
    assert (study.name, cells * len(study.seeds)) == (name, TRIALS[name])


def test_the_examples_in_the_docs_have_the_cells_that_it_says():
    page = (Path(__file__).parents[3] / "docs/studies.md").read_bytes()
    examples = re.findall(rb"```yaml\n(.*?)```", page, re.DOTALL)
    assert [len(expand(parse_definition(example)).cells) for example in examples[:3]] == [6, 15, 5]
