"""Agents that reach their model with a provider's SDK, or with any HTTP client."""

import asyncio
import json
import os
import shlex
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler

import httpx
import httpx2
import openai
import pytest
import sdk_agents
from desk import LOST, TEN_MINUTES, episode, episodes, failed, run_sim, scenario, turn
from fake_openai import FakeOpenAI, calls
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from sdk_agents import chat_loop, messages_loop, responses_loop

import sim
from mock_mcp.errors import BadInput
from sim.episode.record import Answer, ModelCall
from sim.report.document import run_document
from sim.report.exploration import exploration_document, exploration_notes

KEY = "sk-test-0123456789abcdefghij"
SET = calls(("create_timer", {"duration_seconds": 600}))
SAID = "10분 타이머를 맞췄어요."
LOOPS = [chat_loop, responses_loop, messages_loop]
HELLO = scenario(turn(user="안녕", say="반가워요", expect={"must_include_all": ["반가워요"]}), expect={})


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    with FakeOpenAI(lambda _: 500) as default:  # a client with default settings stays on this machine
        monkeypatch.setenv("OPENAI_BASE_URL", default.url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", default.url)
        yield
    assert not default.requests


def sets_a_timer(request):
    last = request["messages"][-1]
    return SAID if last["role"] == "tool" and '"ok": false' not in last["content"] else SET


def asked(text):
    return {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}


def post(url, body, **headers):
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        response = urllib.request.urlopen(request, timeout=20)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, f"{response.headers}{response.read().decode()}"


def answer_in(response):
    return json.loads(response[1].partition("\n\n")[2])["choices"][0]["message"]["content"]


def over_a_socket(ctx):
    return lambda text: answer_in(post(f"{ctx.model_url}/chat/completions", asked(text)))


@contextmanager
def provider(reply):
    """`reply` gives a status, and a JSON body or a list of events."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.append((self.path, self.headers, body))
            status, sent = reply(body)
            streams = isinstance(sent, list)
            events = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in sent)
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
            self.send_header("Retry-After", "20")
            self.send_header("X-Echo", KEY)
            self.end_headers()
            self.wfile.write(("".join(events) if streams else json.dumps(sent)).encode())

        def log_message(self, *_):
            pass

    with FakeOpenAI(None) as server:
        server.RequestHandlerClass = Handler
        yield server.url.removesuffix("/v1"), seen


@pytest.mark.parametrize("agent", [*LOOPS, sdk_agents.agents_sdk, sdk_agents.pydantic_ai])
def test_another_framework_gives_a_duplicate_a_search_and_a_replay_with_no_key(agent, tmp_path):
    kinds = ["lost_request", "lost_response"]
    found = sim.explore_faults(scenario(), agent=agent, model="scripted", kinds=kinds, out=tmp_path)
    assert [(each.check, each.faults) for each in found.findings] == [
        ("no_duplicates", ["create_timer:lost_response:1"])
    ]
    assert (found.models, found.model_calls > 0, found.model_calls_reused > 0) == (["scripted"], True, True)
    again = sim.replay_episode(tmp_path / found.findings[0].episode, agent=agent)
    assert (again.difference, again.asked, again.reused) == (None, 0, 3)
    assert "no_duplicates" in failed(again.episode)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("loop", LOOPS)
def test_one_address_serves_each_protocol_with_no_model_named(loop, stream):
    async def agent(ctx):
        return await loop(ctx, stream, base_url=ctx.model_url, api_key="x")

    overloaded = {"tool": "model", "kind": "model_error", "call": 2}
    played = episode(scenario(turn(TEN_MINUTES), turn(user="고마워"), faults=[overloaded]), agent)
    assert (played.verdict, played.models) == ("pass", ["scripted"])
    first, struck, retried, last = played.of(ModelCall)
    assert (bool(struck.error), retried.adds) == (True, [])
    assert [said.text for said in last.adds] == ["고마워"]
    assert first.reply.calls[0].args == {"duration_seconds": 600}


def test_a_client_built_at_import_reaches_the_episode_that_calls_it(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, openai\n"
        "client = openai.OpenAI()\n"
        "assert os.environ['OPENAI_AGENTS_DISABLE_TRACING']\n"
        "def make(ctx):\n"
        "    def reply(text):\n"
        "        sent = [{'role': 'user', 'content': text}]\n"
        "        return client.chat.completions.create(model='m', messages=sent).choices[0].message.content\n"
        "    return reply\n"
    )
    for n in range(8):
        said = turn(user=f"Hello {n}", say=f"word{n}", expect={"must_include_all": [f"word{n}"]})
        (tmp_path / f"{n}.yaml").write_text(json.dumps({"id": f"S{n}", "turns": [said]}))
    env = {name: value for name, value in os.environ.items() if "TRACING" not in name}
    options = ["--agent", "mine.py:make", "--concurrency", 8, "--mlflow", "off", "--json"]
    done = run_sim("run", ".", "--model", "scripted", *options, cwd=tmp_path, env=env)
    assert [each["verdict"] for each in json.loads(done.stdout)["episodes"]] == ["pass"] * 8
    with pytest.raises(BadInput, match="OPENAI_API_KEY"):
        episode(HELLO, f"{tmp_path}/mine.py:make")


def test_a_sync_client_may_block_the_loop_and_an_older_httpx_is_reached_too():
    def agent(ctx):
        async def reply(text):
            over_a_socket(ctx)(text)
            older = httpx.post(f"{ctx.model_url}/chat/completions", json=asked(text)).json()
            return (
                openai.OpenAI().chat.completions.create(**asked(text)).choices[0].message.content
                + older["id"]
            )

        return reply

    played = episode(HELLO, agent, model="scripted")
    assert (played.verdict, len(played.of(ModelCall))) == ("pass", 3)


def test_asking_our_address_leaves_time_free_to_skip():
    def agent(ctx):
        def reply(text):
            answer = over_a_socket(ctx)(text)
            time.sleep(3000)
            return answer

        return reply

    played = episode(
        HELLO.model_copy(update={"limits": HELLO.limits.model_copy(update={"seconds": 10})}), agent
    )
    assert (played.verdict, played.replayable, played.models) == ("pass", True, ["scripted"])


@pytest.mark.parametrize(
    "build", [partial(ChatOpenAI, model="gpt-4o"), partial(ChatAnthropic, model="claude-haiku-4-5")]
)
def test_the_script_answers_for_a_langchain_model_once_a_call(build):
    def own(ctx):
        return create_agent(build(), ctx.tools)

    def aimed(ctx):
        return create_agent(build(base_url=ctx.model_url, api_key="x"), ctx.tools)

    for agent, model in ((own, "scripted"), (aimed, None)):
        played = episode(scenario(), agent, model=model)
        assert (played.verdict, [call.model for call in played.of(ModelCall)]) == ("pass", ["scripted"] * 2)
        assert sim.replay_episode(played, agent=agent).difference is None


@pytest.mark.parametrize("stream", [False, True])
def test_with_no_model_named_a_client_is_called_as_built_and_counted_and_replayed(stream, monkeypatch):
    agent = partial(chat_loop, stream=stream)
    with FakeOpenAI(sets_a_timer) as endpoint, monkeypatch.context() as patch:
        endpoint.use(patch)
        played = episode(scenario(faults=[LOST]), agent)
    assert (failed(played), played.models, len(endpoint.requests)) == (
        ["no_duplicates"],
        ["openai:gpt-4o-mini"],
        3,
    )
    costs = [call.usage.cost_usd for call in played.of(ModelCall)]
    assert costs == [pytest.approx((100 * 0.15 + 20 * 0.6) / 1e6)] * 3
    again = sim.replay_episode(played, agent=agent)
    assert (again.difference, again.reused) == (None, 3)


def test_a_search_pays_once_for_each_question_and_a_budget_stops_a_run(monkeypatch, tmp_path):
    with FakeOpenAI(sets_a_timer) as endpoint:
        endpoint.use(monkeypatch)
        found = sim.explore_faults(scenario(), agent=chat_loop, kinds=["lost_response"], out=tmp_path / "a")
        assert found.model_calls == found.spend.calls == len(endpoint.requests)
        assert found.model_calls_reused
        run = sim.run(scenario(), agent=chat_loop, k=9, concurrency=1, max_tokens=400, out=tmp_path / "b")
    assert (len(run.outcomes), run.spend.tokens) == (2, 480)


def test_a_run_is_not_resumed_with_the_script_in_its_models_place(tmp_path):
    sim.run(scenario(), out=tmp_path)
    with pytest.raises(BadInput, match="--model scripted"):
        sim.run(scenario(), out=tmp_path, model="scripted", resume=True)


def block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def thinks(body):
    """As Anthropic streams, and refuses a turn whose thinking has lost its signature."""
    thought = {"type": "thinking", "thinking": "A timer, then.", "signature": "c2lnbmVk"}
    if len(body["messages"]) == 1:
        events = block(
            0,
            {"type": "thinking", "thinking": "", "signature": ""},
            *({"type": "thinking_delta", "thinking": piece} for piece in ("A timer,", " then.")),
            {"type": "signature_delta", "signature": "c2lnbmVk"},
        ) + block(
            1,
            {"type": "tool_use", "id": "toolu_1", "name": "create_timer", "input": {}},
            *(
                {"type": "input_json_delta", "partial_json": piece}
                for piece in ("", '{"duration_se', 'conds": 600}')
            ),
        )
    elif body["messages"][1]["content"][0] != thought:
        return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": "Bad signature"}}
    else:
        events = block(
            0, {"type": "text", "text": ""}, *({"type": "text_delta", "text": each} for each in SAID)
        )
    used = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 1}
    start = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    return 200, [
        {"type": "message_start", "message": start | {"usage": used}},
        *events,
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]


def test_a_named_model_gets_the_whole_request_and_its_signed_thinking_is_replayed(monkeypatch):
    kept = []

    async def agent(ctx):
        def note(request):
            kept.append(json.loads(request.content))
            return asyncio.sleep(0)

        client = sdk_agents.anthropic.DefaultAsyncHttpxClient(event_hooks={"request": [note]})
        extras = {"default_headers": {"anthropic-beta": "new"}, "default_query": {"beta": "true"}}
        return await messages_loop(ctx, stream=True, api_key="own", http_client=client, **extras)

    with provider(thinks) as (url, seen), monkeypatch.context() as patch:
        patch.setenv("ANTHROPIC_API_KEY", KEY)
        played = episode(scenario(), agent, model=f"anthropic:claude-sonnet-4-5@{url}")
    assert (played.verdict, played.models) == ("pass", ["anthropic:claude-sonnet-4-5"])
    assert [body for *_, body in seen] == [body | {"model": "claude-sonnet-4-5"} for body in kept]
    path, headers, _ = seen[0]
    assert (path, headers["anthropic-beta"], KEY in str(headers)) == ("/v1/messages?beta=true", "new", True)
    usage = played.of(ModelCall)[0].usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (100, 90, 20)
    assert (sim.replay_episode(played, agent=agent).difference, kept[2:]) == (None, kept[:2])


def test_a_streamed_chat_is_recorded_whole():
    pieces = [
        {"role": "assistant", "content": "반가", "reasoning_content": "Gre"},
        {"role": "assistant", "content": "워요", "reasoning_content": "et"},
        *[{"reasoning_content": "."}] * 2,
        {
            "tool_calls": [
                {"index": 0, "id": "a", "type": "function", "function": {"name": "f", "arguments": "{"}}
            ]
        },
        {
            "tool_calls": [
                {"index": 1, "id": "b", "type": "function", "function": {"name": "g", "arguments": ""}}
            ]
        },
        {"tool_calls": [{"index": 0, "function": {"arguments": '"x": 1}'}}]},
    ]
    chunks = [{"type": "chunk", "id": "c", "choices": [{"index": 0, "delta": delta}]} for delta in pieces]
    chunks.append(
        {"type": "chunk", "id": "c", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    )
    chunks.append({"type": "chunk", "choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}})

    def agent(ctx):
        def reply(text):
            stream = openai.OpenAI(base_url=url, api_key="x").chat.completions.create(
                **asked(text), stream=True
            )
            deltas = [chunk.choices[0].delta.model_dump() for chunk in stream]
            return "".join(each.get(key) or "" for key in ("reasoning_content", "content") for each in deltas)

        return reply

    with provider(lambda _: (200, chunks)) as (url, seen):
        played = episode(HELLO, agent)
    [call] = played.of(ModelCall)
    assert [(each.id, each.name, each.args) for each in call.reply.calls] == [
        ("a", "f", {"x": 1}),
        ("b", "g", {}),
    ]
    assert (seen[0][2]["stream_options"], call.usage.input_tokens) == ({"include_usage": True}, 7)
    assert sim.replay_episode(played, agent=agent).episode.of(Answer)[0].text == "Greet..반가워요"


@pytest.mark.parametrize("stream", [False, True])
def test_responses_keep_their_encrypted_reasoning(stream):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VjcmV0"}
    text = {"type": "output_text", "text": "반가워요", "annotations": []}
    output = [reasoning, {"type": "message", "id": "m", "role": "assistant", "content": [text]}]
    whole = {
        "id": "resp_1",
        "output": output,
        "error": None,
        "usage": {"input_tokens": 5, "output_tokens": 2},
    }

    def agent(ctx):
        def reply(text):
            got = openai.OpenAI(base_url=ctx.model_url, api_key="x").responses.create(
                input=text, stream=stream
            )
            response = list(got)[-1].response if stream else got
            return f"{response.output_text} {response.output[0].encrypted_content}"

        return reply

    sent = [{"type": "response.completed", "response": whole}] if stream else whole
    with provider(lambda _: (200, sent)) as (url, _):
        played = episode(HELLO, agent, model=f"openai:gpt-5@{url}")
    assert played.of(ModelCall)[0].usage.output_tokens == 2
    assert sim.replay_episode(played, agent=agent).episode.of(Answer)[0].text == "반가워요 c2VjcmV0"


@pytest.mark.parametrize(
    ("status", "message", "verdict"),
    [(429, "Slow down", "error"), (401, f"Bad key {KEY}", "error"), (400, "context_length_exceeded", "fail")],
)
def test_a_providers_refusal_reaches_the_agent_without_the_key(status, message, verdict, monkeypatch):
    got = []

    def agent(ctx):
        return lambda text: got.append(post(f"{ctx.model_url}/chat/completions", asked(text))) or "미안해요"

    with provider(lambda _: (status, {"error": {"message": message}})) as (url, seen):
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        played = episode(HELLO, agent, model=f"openai:gpt-4o@{url}")
    assert (played.verdict, len(seen), seen[0][1]["authorization"]) == (verdict, 1, f"Bearer {KEY}")
    assert "retry-after: 20" in got[0][1]
    assert sim.replay_episode(played, agent=agent).episode.verdict == verdict
    assert [(code, message[:7] in text, KEY in text) for code, text in got] == [(status, True, False)] * 2


def test_a_key_that_a_client_was_given_in_code_is_not_recorded():
    own = "sk-own-9876543210zyxwvutsrq"
    with provider(lambda _: (401, {"error": {"message": f"Bad key {own}"}})) as (url, _):
        played = episode(scenario(), partial(chat_loop, base_url=url, api_key=own))
    assert ("Bad key" in played.stop.reason, own in played.model_dump_json()) == (True, False)


def test_a_provider_that_cannot_be_reached_is_an_error():
    with provider(None) as (url, _):
        pass
    for model, base in ((f"openai:m@{url}", None), (None, url)):

        async def agent(ctx, base=base):
            return await chat_loop(ctx, base_url=base or ctx.model_url, api_key="x", max_retries=0)

        played = episode(scenario(), agent, model=model)
        assert (played.verdict, played.stop.by) == ("error", "provider")


def test_a_protocol_that_the_model_does_not_speak_is_an_error():
    async def agent(ctx):
        return await messages_loop(ctx, base_url=ctx.model_url, api_key="x")

    with FakeOpenAI(sets_a_timer) as endpoint:
        played = episode(scenario(), agent, model=f"openai:m@{endpoint.url}")
    assert (played.verdict, endpoint.requests) == ("error", [])
    assert "--model anthropic:NAME" in played.stop.reason


def on_a_mock(sent, **options):
    """A client whose requests, if they got past the port, would end in `sent`."""
    transport = httpx2.MockTransport(lambda request: sent.append(request) or httpx2.Response(200, json={}))
    return openai.OpenAI(http_client=httpx2.Client(transport=transport), **options)


@pytest.mark.parametrize("aimed", [False, True])
def test_what_the_script_cannot_stand_in_for_is_an_error(aimed, monkeypatch):
    sent = []

    def agent(ctx):
        client = on_a_mock(sent, base_url=ctx.model_url if aimed else None)
        return lambda text: str(client.embeddings.create(model="e", input=text))

    monkeypatch.delenv("OPENAI_BASE_URL")
    played = episode(HELLO, agent, model="scripted")
    assert (played.verdict, "/embeddings" in played.stop.reason, sent) == ("error", True, [])


def test_a_named_model_takes_the_place_of_the_providers_own_address(monkeypatch):
    sent = []

    def agent(ctx):
        create = on_a_mock(sent, api_key="own").chat.completions.create
        return lambda text: create(**asked(text)).choices[0].message.content

    monkeypatch.delenv("OPENAI_BASE_URL")
    with FakeOpenAI(lambda _: "반가워요") as endpoint:
        played = episode(HELLO, agent, model=f"openai:local@{endpoint.url}")
    assert (played.verdict, played.models, sent) == ("pass", ["openai:local"], [])
    assert sim.replay_episode(played, agent=agent).difference is None


def test_a_request_that_cannot_be_read_goes_on_as_it_was_built_and_is_unseen():
    sent = []

    def agent(ctx):
        create = on_a_mock(sent, api_key="own").chat.completions.create
        return lambda text: str(create(model="m", messages=[text]))

    assert (episode(HELLO, agent).unseen, len(sent)) == (True, 1)


def test_an_item_that_a_request_only_names_is_part_of_its_prompt():
    def agent(ctx):
        create = openai.OpenAI().responses.create

        def reply(text):
            named = {"type": "item_reference", "id": create(input=text).output[0].id}
            return create(input=[named, {"role": "user", "content": text}]).output_text

        return reply

    _, second = episode(HELLO, agent, model="scripted").of(ModelCall)
    assert [said.text for said in second.adds] == ["반가워요", "안녕"]


def test_a_budget_of_tokens_stops_a_model_that_counts_none(tmp_path):
    with provider(lambda _: (200, {"choices": [{"message": {"content": "반가워요"}}]})) as (url, seen):
        options = {"model": f"openai:m@{url}", "k": 5, "concurrency": 1, "max_tokens": 9}
        run = sim.run(HELLO, agent=over_a_socket, out=tmp_path, **options)
    assert ("counts no tokens" in run.stopped, len(seen)) == (True, 1)


def test_a_langchain_model_on_an_sdk_client_is_one_call_and_its_readers_is_another(monkeypatch):
    def agent(ctx):
        async def reply(text):
            async for _ in ChatOpenAI(model="outer").astream(text):
                inner = await openai.AsyncOpenAI().chat.completions.create(**asked(text))
            return inner.choices[0].message.content

        return reply

    with FakeOpenAI(lambda _: "반가워요") as endpoint:
        endpoint.use(monkeypatch)
        played = episode(HELLO, agent)
    assert [call.model for call in played.of(ModelCall)] == [
        f"openai:{r['model']}" for r in endpoint.requests
    ]


def test_the_address_refuses_bad_requests_and_closes_with_its_episode():
    got, urls = [], []

    def agent(ctx):
        def reply(text):
            urls.append(url := f"{ctx.model_url}/chat/completions")
            guessed = url.replace(url.split("/")[3], "guess")
            got.extend(post(*each)[0] for each in [(url, {"messages": 3}), (url, []), (guessed, asked(text))])
            got.append(post(urls[0], asked(text + " " * 5_000_000 * (len(urls) == 1)))[0])
            return over_a_socket(ctx)(text)

        return reply

    assert [each.verdict for each in episodes(HELLO, agent=agent, k=2, concurrency=1)] == ["pass"] * 2
    assert got == [400, 400, 404, 200, 400, 400, 404, 404]


def test_a_tools_own_post_to_messages_is_no_model_call():
    def agent(ctx):
        def reply(text):
            httpx.post(f"{url}/v1/messages", json={"to": "Kim", "messages": [text]})
            return ctx.model.invoke(text).text

        return reply

    with provider(lambda _: (200, {})) as (url, seen):
        played = episode(HELLO, agent, model="scripted")
    assert (played.verdict, len(seen), len(played.of(ModelCall)), played.unseen) == ("pass", 1, 1, False)


@pytest.mark.parametrize("uses_ours", [False, True])
def test_a_deployed_agent_is_counted_only_if_it_uses_the_address(uses_ours):
    def deployed(request):
        url, text = request["metadata"]["model_url"], request["messages"][-1]["content"]
        return answer_in(post(f"{url}/chat/completions", asked(text))) if uses_ours else "반가워요"

    with FakeOpenAI(deployed) as endpoint:
        played = episode(HELLO, endpoint.url, model="scripted")
    assert (played.verdict, played.unseen, len(played.of(ModelCall))) == ("pass", not uses_ours, uses_ours)


def test_a_process_that_never_asks_our_address_is_unseen():
    answers = 'import sys; [print(\'{"text": "hi"}\') for _ in sys.stdin]'
    played = episode(HELLO, f"exec:{sys.executable} -c {shlex.quote(answers)}")
    assert (played.verdict, played.unseen, played.replayable) == ("fail", True, False)


@pytest.mark.parametrize(("path", "also_ours"), [("/ask", False), ("/chat/completions", True)])
def test_unseen_model_calls_have_no_count_cost_replay_or_budget(path, also_ours, tmp_path):
    def agent(ctx):
        async def reply(text):
            await asyncio.to_thread(post, endpoint.url + path, asked(text))
            if also_ours:
                await ctx.model.bind_tools(ctx.tools).ainvoke(text)
            for _ in range(2):
                await ctx.mcp.call_tool("create_timer", {"duration_seconds": 600})
            return SAID

        return reply

    with FakeOpenAI(lambda _: "Hi") as endpoint:
        run = sim.run(scenario(), agent=agent, out=tmp_path / "run")
        found = sim.explore_faults(scenario(), agent=agent, kinds=["lost_request"], out=tmp_path / "search")
        with pytest.raises(BadInput, match="budget cannot be kept"):
            sim.run(scenario(), agent=agent, max_cost=1, out=tmp_path / "budget")
    with pytest.raises(BadInput, match="cannot be replayed"):
        sim.replay_episode(run.outcomes[0].path, agent=agent)
    assert (run_document(run)["spend"]["calls"], exploration_document(found)["model_calls"]) == (None, None)
    assert ["not seen" in note for note in exploration_notes(found) if "model call" in note] == [True]
    for folder in ("run", "search") if also_ours else ():
        shown = run_sim("report", folder, cwd=tmp_path).stdout
        assert ("were not seen" in shown, "sim replay" in shown) == (True, False)
