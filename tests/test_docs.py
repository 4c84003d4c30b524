"""The docs' examples, run as printed, and their links."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from harness import environment

from dropstudy.cli import command_line
from dropstudy.study import expand, parse_definition

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def run(folder, language, code):
    variables = environment()
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    command = [sys.executable, "-c", code] if language == "python" else ["sh", "-ec", code]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_ends_with_a_recommendation_predictions_and_examples(tmp_path):
    printed = ""
    for code in blocks("tutorial.md", "sh"):
        study = re.search(r"Study (\w+)", printed)
        printed += run(tmp_path, "sh", code.replace("STUDY_ID", study[1] if study else ""))
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 570
    assert (tmp_path / "more-tumours.parquet").exists()
    advice = run(tmp_path, "python", blocks("tutorial.md", "python")[0])
    assert "113 test examples" in advice and advice in printed
    assert run(tmp_path, "python", blocks("store.md", "python")[0] + "print(len(rows))") == "135\n"


def test_the_examples_for_a_server_run(tmp_path, server, client):
    code = blocks("python.md", "python")[1].replace("http://127.0.0.1:8000", server.url)
    run(tmp_path, "python", f"import dropstudy\n{code}")
    assert (tmp_path / "best.safetensors").exists()
    submit, *queries = blocks("api.md", "sh")[0].replace("localhost:8000", server.url).split("\ncurl")
    study = client.wait(re.search(r'"id":"(\w+)"', run(tmp_path, "sh", submit))[1])["id"]
    answers = [run(tmp_path, "sh", "curl" + query.replace("ID", study)) for query in queries]
    assert '"status":"finished"' in answers[0] and answers[1].count("trial_id") == 3


def test_every_printed_command_parses():
    code = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    commands = re.findall(r"(?:^|-- +|\) )dropstudy (.*)", code, re.MULTILINE)
    assert len(commands) > 25
    for command in commands:
        assert command_line().parse_args(shlex.split(command.replace(" & ", " "), comments=True)).handler, command


def test_every_printed_definition_is_valid():
    texts = [block for page in PAGES for block in blocks(page, "yaml") if "architecture" in block]
    texts += re.findall(r"--json '(.*?)'", PAGES[0].read_text(), re.DOTALL)
    assert len(texts) > 5
    for text in texts:
        assert expand(parse_definition(text.replace("plants", "digits").encode())).cells


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path
