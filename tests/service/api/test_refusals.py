"""Bad requests get one shape of answer, which names the cause."""

import json
from collections import Counter

import pytest
import schemathesis
from harness import small
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from dropstudy.study import EXAMPLES, expand

TRILLION = {path: {"from": 0.0001, "to": 0.1, "step": 0.0001} for path in ("noise.input", "noise.hidden")} | {
    path: {"from": 0.0001, "to": 0.1, "step": 0.0001} for path in ("training.learning_rate", "training.momentum")
}


@pytest.mark.parametrize(
    ("changes", "field", "rule", "value"),
    [
        ({"noise": {"hidden": 1}}, "noise.hidden", "less than 1", 1),
        ({"trainng": {}}, "trainng", "did you mean 'training'", {}),
        ({"dataset": "../../etc"}, "dataset", "unknown data set", "../../etc"),
        ({"dataset": "mnist"}, "dataset", "no-data/mnist", "mnist"),
        ({"grid": TRILLION}, "grid", "200,000", ...),
        ({"hidden": [65536, 65536]}, "architecture.hidden", "GiB", ...),
    ],
)
def test_a_bad_definition_names_field_rule_and_value(client, changes, field, rule, value):
    before = len(client.get("/studies").json())
    response = client.post("/studies", json=small(**changes))
    problem = response.json()
    assert (response.status_code, problem["field"]) == (422, field)
    assert rule in problem["rule"]
    assert value is ... or problem["value"] == value
    assert len(client.get("/studies").json()) == before


@pytest.mark.parametrize("body", [b"", b"{", b"[1]", b"\xff\xfe\x00", b'{"seeds": NaN}', b'{"\\ud800": "\\ud800"}'])
def test_an_unreadable_body_is_refused_in_strict_json(client, body):
    response = client.post("/studies", content=body)
    assert response.status_code == 422
    assert json.loads(response.text, parse_constant=pytest.fail).keys() == {"detail", "field", "rule", "value"}


def test_a_large_body_is_refused_with_or_without_its_length(client):
    body = b" " * (2**20 + 1)
    assert [client.post("/studies", content=content).status_code for content in (body, iter([body]))] == [413, 413]


@pytest.mark.parametrize("study", ["0123456789ab", "nope", "..%2Fdropstudy", "%00"])
def test_an_unknown_study_is_not_found(client, study):
    calls = [("GET", ""), ("GET", "/results"), ("GET", "/definition"), ("POST", "/cancel"), ("POST", "/resume")]
    for method, path in [*calls, ("DELETE", "")]:
        response = client.request(method, f"/studies/{study}{path}")
        assert (response.status_code, "rule" in response.json()) == (404, True)


@pytest.mark.parametrize(
    ("query", "field"),
    [("noise.inptu=0", "noise.inptu"), ("seed=x", "seed"), ("limit=-1", "limit"), ("sort=x", "sort")],
)
def test_a_bad_query_names_its_parameter(client, query, field):
    response = client.get(f"/studies/{client.submit(small())}/results?{query}")
    assert (response.status_code, response.json()["field"]) == (422, field)


def test_the_openapi_page_has_examples_that_are_valid(client):
    assert client.get("/docs").status_code == 200
    body = client.get("/openapi.json").json()["paths"]["/studies"]["post"]["requestBody"]["content"]["application/json"]
    assert body["examples"].keys() == EXAMPLES.keys()
    assert all(expand(example["value"]).cells for example in body["examples"].values())


def test_schemathesis_finds_no_server_error(client, server):
    study = client.finish(small(rate=0.041, seeds=2))["id"]
    operations = [
        found.ok() for found in schemathesis.openapi.from_url(f"{server.url}/openapi.json").get_all_operations()
    ]
    statuses = Counter()

    @settings(max_examples=200, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(
        st.one_of([operation.as_strategy(generation_mode=mode) for operation in operations for mode in GenerationMode])
    )
    def call(case):
        if case.method.upper() == "GET" and "id" in (case.path_parameters or {}):
            case.path_parameters["id"] = study
        response = case.call()
        statuses[response.status_code] += 1
        assert response.status_code < 500, response.text
        if response.status_code == 201 and case.path == "/studies":
            client.delete(response.headers["location"][0])

    call()
    assert statuses[200] and statuses[422]
