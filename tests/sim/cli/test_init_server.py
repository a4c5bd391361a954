"""`sim init --server` writes a scenario for someone else's server."""

import json
import shlex

import pytest
from desk import episode, failed
from servers import SPEC, spec_over_http
from typer.testing import CliRunner

import sim
from mock_mcp.errors import BadInput
from mock_mcp.upstream.secrets import Secrets
from sim.cli import build

SECRET = "s3cret-0123456789"


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("API_TOKEN", "")
    return lambda server: CliRunner().invoke(build(), ["init", "--server", server])


def test_the_scenario_for_a_command_finds_a_blind_retry_as_it_stands(init, tmp_path):
    assert "wrote scenarios/spec-server.yaml" in init(shlex.join([*SPEC, "handshake"])).output
    scenario = sim.load_scenario(tmp_path / "scenarios/spec-server.yaml")
    assert (scenario.world.writes, scenario.world.effect_types) == (["wipe"], ["notes.added"])
    played = episode(scenario)
    assert (failed(played), played.state) == (["no_duplicates"], {"notes": ["example", "example"]})


def test_an_entry_of_a_clients_file_leaves_no_credential_and_nothing_is_written(init, tmp_path):
    with spec_over_http() as url:
        entry = {"url": url, "headers": {"API-Token": SECRET}}
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"spec": entry, "other": {}}}))
        assert init("mcp.json#spec").exit_code == 0
        text = (path := tmp_path / "scenarios/spec-server.yaml").read_text()
        assert "${API_TOKEN}" in text and SECRET not in text
        assert "kept" in init(url).output and path.read_text() == text
        assert episode(sim.load_scenario(path)).initial_state == {"notes": []}


@pytest.mark.parametrize("words", [["-e", "GITHUB_TOKEN={}"], ["--header", "Authorization: Bearer {}"]])
def test_a_credential_among_the_arguments_is_refused_and_its_variable_is_taken(
    init, tmp_path, monkeypatch, words
):
    def server(secret):
        return shlex.join([*SPEC, "handshake", *(word.format(secret) for word in words)])

    assert "credential" in str(init(server(SECRET)).exception)
    assert not (tmp_path / "scenarios").exists()
    monkeypatch.setenv("MY_TOKEN", SECRET)
    assert init(server("${MY_TOKEN}")).exit_code == 0
    assert SECRET not in (tmp_path / "scenarios/spec-server.yaml").read_text()


def test_every_credential_within_one_value_is_left_out(init, tmp_path, monkeypatch):
    other = "k3y-9876543210"
    headers = json.dumps({"Authorization": f"Bearer {SECRET}", "X-Api-Key": other})
    for variable in ("API_HEADERS", "API_HEADERS_2"):
        monkeypatch.setenv(variable, "")
    entry = {"command": SPEC[0], "args": [*SPEC[1:], "handshake"], "env": {"API_HEADERS": headers}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"spec": entry}}))
    assert init("mcp.json").exit_code == 0
    text = (path := tmp_path / "scenarios/spec-server.yaml").read_text()
    assert SECRET not in text and other not in text
    assert Secrets().fill(sim.load_scenario(path).world.env) == entry["env"]


@pytest.mark.parametrize(
    ("server", "problem"),
    [
        ("mcp.json", "one of a, b"),
        ("mcp.json#a", "has no `command` or `url`"),
        ("none.json", "No such file"),
        ("no-such-program", "cannot run no-such-program"),
        ("'open", "No closing quotation"),
        (f"server --api-key {SECRET}", "put it in an environment variable"),
    ],
)
def test_a_server_that_cannot_be_reached_is_bad_input(init, tmp_path, server, problem):
    (tmp_path / "mcp.json").write_text('{"mcpServers": {"a": {}, "b": {}}}')
    refusal = init(server).exception
    assert isinstance(refusal, BadInput) and problem in str(refusal)
    assert not (tmp_path / "scenarios").exists()
