import csv
import json

import pytest
from browser import chromium, executable, new_page
from harness import endless, small
from playwright.sync_api import expect
from tables import as_bytes, plants

pytestmark = pytest.mark.skipif(not executable(), reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    page = new_page(browser)
    yield page
    page.close()
    assert page.complaints == []
    assert [url for url in page.requested if not url.startswith(("http://127.0.0.1:", "file:"))] == []


def start(page):
    page.get_by_role("button", name="Start the study").click()
    page.wait_for_url("**/#/studies/*")


def download(page, button):
    with page.expect_download() as saved:
        button.click()
    return saved.value


def from_menu(page, name):
    page.get_by_text("Download", exact=True).click()
    return download(page, page.get_by_role("button", name=name))


def marks(page, chart, kind):
    return page.locator(f'[id="chart-{chart}"] .role-mark.mark-{kind} > *')


def unlock(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Unlock").click()


def test_a_study_goes_from_the_form_to_its_charts(page, server, client):
    page.goto(server.url)
    page.get_by_role("link", name="New study").click()
    values = {"Name": "<script>", "Hidden layers": "12, 9", "Epochs": "3", "Seeds": "3", "Hidden levels": "0.1 1.5"}
    for label, value in values.items():
        page.get_by_label(label, exact=True).fill(value)
    expect(page.locator("#plan")).to_contain_text("1.5")
    expect(page.get_by_role("button", name="Start the study")).to_be_disabled()
    page.get_by_label("Hidden levels").fill("0.1 0.3")
    page.get_by_label("gaussian", exact=True).check()
    expect(page.locator("#plan")).to_contain_text("12 × 3")
    start(page)

    expect(page.locator("main")).to_have_attribute("data-drawn", "finished 36")
    expect(page.locator("h1").first).to_have_text("<script>")
    summary = client.get(f"/studies/{page.url.rpartition('/')[2]}/summary").json()
    expect(page.locator(".verdict p")).to_have_text(summary["message"])
    expect(marks(page, "error.noise.input", "symbol")).to_have_count(12)
    expect(marks(page, "sparsity.noise.hidden", "symbol")).to_have_count(24)
    expect(marks(page, "heatmap.noise.input.noise.hidden", "text")).to_have_count(6)
    expect(marks(page, "curves.validation_error", "line")).to_have_count(5)
    expect(marks(page, "schemes", "rule")).to_have_count(2)
    marks(page, "ranking", "symbol").last.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("noise.input = ")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".cells tbody tr")).to_have_count(12)


def test_a_search_from_a_file_saved_as_utf_16(page, server, client, tmp_path):
    space = {"noise.hidden": {"low": 0, "high": 0.6}, "noise.input": {"low": 0, "high": 0.4}}
    study = small(name="zoë", noise={}, rate=0.0317, measures=["responses"], search={"space": space, "trials": 14})
    (path := tmp_path / "study.json").write_text(json.dumps(study, ensure_ascii=False), encoding="utf-16")
    page.goto(f"{server.url}/#/new?ready=demo")
    expect(page.locator("#plan")).to_contain_text("Cells")
    page.get_by_label("Or your own").set_input_files(path)
    expect(page.locator("#plan")).to_contain_text("14 × 1")
    start(page)
    expect(page.locator("main")).to_have_attribute("data-drawn", "finished 14")
    expect(page.locator("h1").first).to_have_text("zoë")
    expect(marks(page, "history", "symbol")).to_have_count(14)
    expect(marks(page, "importances", "rect")).to_have_count(2)
    expect(marks(page, "responses", "area")).to_have_count(4)
    expect(marks(page, "pareto", "line")).to_have_count(1)
    assert from_menu(page, "Best model").suggested_filename.endswith(".safetensors")


def test_cancel_resume_copy_and_delete(page, server, client):
    study = client.submit(endless(name="for ever", rate=0.0011))
    page.goto(server.url)
    page.get_by_role("link", name="for ever").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".status")).to_have_text("cancelled")
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".status")).to_have_text("cancelled")
    page.get_by_role("link", name="Edit a copy").click()
    assert "name: for ever" in page.get_by_label("Definition").input_value()
    client.delete(f"/studies/{study}")
    page.go_back()
    expect(page.get_by_text("No such study")).to_be_visible()


def test_behind_the_token_names_stay_text_in_pages_and_downloads(page, locked, tmp_path):
    page.goto(locked.url)
    unlock(page, locked.token)
    expect(page.locator(".studies a")).to_have_text(list(locked.studies)[::-1])
    for name in locked.studies:
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("main h1")).to_have_text(name)
        expect(page.locator("main")).to_have_attribute("data-drawn", "finished 18")
        assert page.title() == f"{name} · dropstudy"
        assert page.locator("main script, main img").count() == 0
        page.go_back()
    page.go_forward()
    for export, rows in (("Trials (CSV)", 18), ("Cells (CSV)", 6)):
        lines = list(csv.reader(from_menu(page, export).path().read_text().splitlines()))
        assert len(lines) == 1 + rows
        assert not [field for line in lines for field in line if field.startswith(("=", "+", "@"))]
    image = download(page, page.get_by_role("button", name="Test error against noise.input as PNG"))
    assert image.path().read_bytes().startswith(b"\x89PNG")
    assert not [url for url in page.requested if "same" in url]


def test_the_api_s_page_needs_no_other_host_and_no_token(page, locked):
    page.goto(f"{locked.url}/docs")
    expect(page.get_by_text("Submit Study")).to_be_visible()


def test_a_wrong_token_is_asked_for_again(page, locked):
    page.goto(locked.url)
    unlock(page, "barley")
    expect(page.get_by_text("That token was refused")).to_be_visible()
    unlock(page, locked.token)
    expect(page.locator(".studies a")).to_have_count(3)
    assert "401" in page.complaints.pop()


def test_a_report_opens_alone_with_every_chart(page, locked, tmp_path):
    name, study = next(iter(locked.studies.items()))
    (path := tmp_path / "report.html").write_bytes(locked.client.get(f"/studies/{study}/report").content)
    page.goto(path.as_uri())
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator(".plot > svg")).to_have_count(len(locked.client.get(f"/studies/{study}/charts").json()))
    assert page.locator("script").count() == 0
    assert page.requested == [path.as_uri()]
    ids = page.locator("[id]").evaluate_all("all => all.map(each => each.id)")
    assert len(ids) == len(set(ids))


def test_a_table_goes_from_its_upload_to_a_planned_comparison(page, server, client):
    page.goto(f"{server.url}/#/datasets")
    frame = plants().rename(columns={"soil": "<img src=x onerror=alert(1)>"})
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "my plants.csv", "mimeType": "text/csv", "buffer": as_bytes(frame)}
    )
    page.get_by_label("Column to predict").fill("height")
    page.get_by_role("button", name="Add the table").click()
    expect(page.locator(".upload .problem")).to_contain_text("is continuous")
    assert "422" in page.complaints.pop()
    page.get_by_label("Column to predict").fill("species")
    page.get_by_role("button", name="Add the table").click()
    expect(page.get_by_role("row").filter(has_text="<img src=x")).to_contain_text("categorical")
    expect(page.locator(".verdict")).to_contain_text("identifiers: plant id")
    page.get_by_role("link", name="Compare the schemes on it").click()
    expect(page.locator("#plan")).to_contain_text("27 × 5")
    assert "dataset: my-plants" in page.get_by_label("Definition").input_value()
    page.go_back()
    page.evaluate("() => { window.confirm = () => true; }")  # The page's own listener dismisses every dialog.
    page.get_by_role("button", name="Delete").click()
    page.wait_for_url("**/#/datasets")
    assert client.get("/datasets/my-plants").status_code == 404
