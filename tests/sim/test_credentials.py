"""Credentials stay out of what is shown or saved, and ordinary values stay in. All here are made up."""

import json
import os

import pytest
from desk import episode, run_sim, scenario
from hypothesis import given, settings
from hypothesis import strategies as st

from mock_mcp.credentials import credentials, without_passwords
from sim import load_episode
from sim.episode.files import save_record
from sim.episode.keys import without_keys
from sim.scenario.model import Scenario
from sim.settings import Settings

SECRET = "madeUp7c41d09e5b"


@pytest.mark.parametrize(
    "name",
    [
        *("STRIPE_KEY", "API_KEY_PROD", "OPENAI_API_KEY_2", "KEY_FOR_BILLING", "STRIPEKEY", "x-api-key"),
        *("DB_PASS", "dbPass", "PGPASSWORD", "MYSQL_PWD", "SMTP_PW", "GITHUB_PAT", "SECRET_KEY_BASE"),
        *("GCP_CREDENTIALS", "NPM_AUTH", "API_KEY_EMAIL", "COSMOS_PRIMARY_KEY", "tokenForCi"),
    ],
)
@pytest.mark.parametrize("value", [SECRET, f"/{SECRET}+/="])
def test_a_credential_is_known_by_any_word_of_its_name(name, value):
    assert value in set(credentials(name, value))


@pytest.mark.parametrize(
    "value",
    [
        f"postgres://app:{SECRET}@db.invalid/shop",
        f"redis://:{SECRET}@cache.invalid",
        f"https://api.invalid/v1?page=2&token={SECRET}",
        f"Authorization=Bearer {SECRET}",
        f"host=db.invalid password={SECRET} user=app",
        json.dumps({"project": "shop-1234", "private_key": SECRET}),
    ],
)
def test_a_credential_is_found_inside_a_value_of_any_name(value):
    assert set(credentials("BACKEND", value)) == {SECRET}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "created_at"),
        ("DYNAMODB_HASH_KEY", "order_id"),
        ("MEMORY_KEY", "chat_history"),
        ("WEBHOOK_EVENTS", "refund.issued"),
        ("AUTH_USER_ID", "user_123"),
        ("AUTH_USER", "shop-billing-service"),
        ("S3_KEY", "reports/2026/q1.csv"),
        ("TOKEN_URL", "https://login.invalid/72f988bf/token"),
        ("DB_PASSWORD_FILE", "/run/secrets/db_password"),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__),
        ("AUTH_MODE", "oauth2-pkce"),
        ("PWD", "/home/ada/shop"),
        ("MAX_TOKENS", "10000000"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("KEYBOARD", "us-intl-2024"),
        ("GIT_AUTHOR_NAME", "Ada Lovelace"),
        ("BYPASS_PROXY", "shop.invalid:8080"),
        ("MONKEY", "capuchin-12"),
    ],
)
def test_an_ordinary_value_is_no_credential(name, value):
    assert list(credentials(name, value)) == []


@pytest.mark.parametrize(
    "text",
    [
        "See https://shop.invalid:8443/a?key=colour&token=page2, or write to ada@shop.invalid",
        "ssh://git@host.invalid/shop",
        "postgres://app:${DB_PASSWORD}@db.invalid",
    ],
)
def test_an_address_without_a_password_is_left_alone(text):
    assert without_passwords(text) == text


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "://", ":", "@", "?password=", "&", '"', "\\", " ", "x" * 20, "]", "."]))
)
def test_hiding_twice_changes_nothing_more_and_json_stays_json(parts):
    hidden = without_passwords(text := "".join(parts))
    assert without_passwords(hidden) == hidden
    assert isinstance(json.loads(without_passwords(json.dumps(text))), str)


@pytest.mark.parametrize(
    ("name", "value", "printed"),
    [
        ("DB_PASSWORD_STAGE", "Sunshine123", str),
        ("SENTRY_DSN", "https://madeUp51d@errors.invalid/1", str),
        ("DATABASE_URL", "postgres://app:made#Up/51@db.invalid/shop", lambda url: url.split(":")[2][:10]),
        ("ODD_SECRET", "made\"Up\\'51", repr),
    ],
)
def test_an_awkward_credential_is_hidden(monkeypatch, name, value, printed):
    monkeypatch.setenv(name, value)
    assert without_keys(printed(value)).strip("'") == "[hidden]"


def test_a_password_with_a_slash_is_hidden_in_any_text():
    assert without_passwords("at redis://app:made/Up51@db.invalid") == "at redis://app:[hidden]@db.invalid"


def test_a_password_in_a_url_is_hidden_although_no_variable_holds_it():
    played = episode(scenario(), lambda ctx: lambda text: "Try amqp://app:p@ss-9@mq.invalid/x now")
    assert played.events[-1].text == "Try amqp://app:[hidden]@mq.invalid/x now"


@pytest.mark.parametrize(
    ("flag", "argument", "secret"),
    [
        ("-e", "GITHUB_TOKEN=", "madeUpEnv51d09e5b"),
        ("--header", "Authorization: Bearer ", "madeUpBearer51d09e5b"),
        ("--header", "X-Api-Key:", "madeUpHeader51d09e5b"),
    ],
)
def test_a_credential_within_an_argument_of_a_server_is_not_saved(tmp_path, flag, argument, secret):
    world = {"command": ["server", flag, argument + secret]}
    begun = Settings().new_episode(Scenario(id="T", world=world, turns=[{"user": "hello"}]), 1)
    save_record(begun, path := tmp_path / "episode.json")
    assert load_episode(path).scenario.world.command == ["server", flag, f"{argument}[hidden]"]


AGENT = """
import os

def make(ctx):
    os.environ["LATE_KEY"] = "madeUp" + "Late51d09e5b"  # as load_dotenv() would

    async def reply(text):
        said = " ".join(os.environ[name] for name in ("STRIPE_KEY", "DB_PASS", "DATABASE_URL", "LATE_KEY"))
        print(said)
        await ctx.model.bind_tools(ctx.tools).ainvoke(f"{said} {text}")
        await ctx.mcp.call_tool("create_timer", {"duration_seconds": 1, "label": said})
        raise RuntimeError(said)

    return reply
"""
ENV = {
    "STRIPE_KEY": "/madeUpStripe51d09e5b+=",
    "DB_PASS": 'madeUp"Pass 51',
    "DATABASE_URL": "postgres://app:madeUpUrl51@db.invalid/shop",
    "COLUMNS": "60",
}


@pytest.mark.slow
def test_no_command_shows_or_saves_one(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "broken.py").write_text("import os\nraise ValueError(os.environ['STRIPE_KEY'])")
    (out := tmp_path / "out").mkdir()
    for status, command in [
        (1, "run TIMER-001 --agent agent.py:make --mlflow off --out out/r --junit out/j --markdown out/m"),
        (1, "replay out/r/episodes/TIMER-001-1.json"),
        (2, "replay out/r/episodes/TIMER-001-1.json --agent broken.py:make"),
    ]:
        done = run_sim(*command.split(), cwd=tmp_path, env=os.environ | ENV)
        shown = done.stdout + done.stderr
        assert (done.returncode, "[hidden]" in shown, "madeUp" in shown) == (status, True, False), shown
    assert [file for file in out.rglob("*") if file.is_file() and b"madeUp" in file.read_bytes()] == []
