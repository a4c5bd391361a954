"""Logs into scenarios: the formats, what real logs hold, incidents, and files that cannot be read."""

import gzip
import json
from pathlib import Path

import pytest
from desk import episode, failed, scenario
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_messages, messages_to_dict
from logs import BOOKED, SLOT, booking, calls, imported, says, user
from typer.testing import CliRunner

import sim
from mock_mcp.events import ToolCall
from sim.cli import build
from sim.episode.files import save_record
from sim.episode.record import Answer, ModelCall

TIMEOUT = "Error: upstream request timed out after 30s"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def anthropic(messages):
    def convert(message):
        if message["role"] == "tool":
            content = [{"type": "text", "text": message["content"]}]
            result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
            return {"role": "user", "content": [result]}
        blocks = [{"type": "text", "text": message["content"] or "One moment."}]
        for call in message.get("tool_calls", ()):
            name, args = call["function"].values()
            blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": json.loads(args)})
        return {"role": message["role"], "content": blocks}

    return {"messages": list(map(convert, messages))}


def responses(messages):
    def convert(message):
        if message["role"] == "tool":
            return {
                "type": "function_call_output",
                "call_id": message["tool_call_id"],
                "output": message["content"],
            }
        for call in message.get("tool_calls", ()):
            return {"type": "function_call", "call_id": call["id"], **call["function"]}
        return {"type": "message", **message}

    return {"input": list(map(convert, messages))}


FORMATS = {
    "anthropic": anthropic,
    "responses": responses,
    "a list of conversations": lambda messages: [{"messages": messages}],
    "messages_to_dict": lambda messages: messages_to_dict(convert_to_messages(messages)),
    "dumpd": lambda messages: dumpd(convert_to_messages(messages)),
    "thread state": lambda messages: {
        "values": {"messages": [each.model_dump() for each in convert_to_messages(messages)]},
        "next": [],
    },
}


@pytest.mark.parametrize("form", FORMATS)
def test_each_format_gives_the_same_files(form):
    made = imported(booking())
    assert [(e.type, e.where, e.count.max) for e in made.expect.effects] == [("book_slot", SLOT, 1)]
    assert imported(FORMATS[form](booking())) == made
    assert sorted(path.name for path in Path("out").iterdir()) == ["chat.world.json", "chat.yaml"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat.jsonl", "\r\n".join(map(json.dumps, booking())).encode()),
        ("chat.jsonl.gz", gzip.compress(json.dumps(booking()).encode())),
        ("chat.json", json.dumps(booking(), indent=2).encode("utf-16")),
        ("chat.txt", ("\n" + json.dumps(booking(), indent=2)).encode("utf-8-sig")),
    ],
    ids=["a message on each line", "gzip", "UTF-16", "a byte order mark"],
)
def test_each_way_to_save_it_gives_the_same_scenario(name, content):
    made = imported(booking())
    Path(name).write_bytes(content)
    assert list(map(sim.load_scenario, sim.import_conversations([name], "out", ["book_*"]).scenarios)) == [
        made
    ]


def test_a_search_finds_the_duplicate_in_naive_and_nothing_in_careful():
    refused = calls(("book_slot", SLOT | {"slot": "mon-8"}, "Error: that slot is taken"))
    made = imported([*booking(*refused), *user("Is it done?"), *says("Yes, the slot has been booked.")])
    kinds = ["lost_response", "lost_request", "crash"]
    found = sim.explore_faults(made, agent="naive", kinds=kinds, save="found", out="a").findings
    assert {finding.check for finding in found} == {"no_duplicates"}
    assert failed(episode(sim.load_scenario(found[0].scenario), agent="naive")) == ["no_duplicates"]
    assert sim.explore_faults(made, agent="careful", kinds=kinds, out="b").status == 0


def test_a_greeting_parallel_calls_text_beside_them_and_loose_ends_are_taken_in():
    both = ("list_slots", {"day": "mon"}, []), ("list_slots", {"day": "tue"}, ["tue-9"])
    made = imported(
        [
            {"role": "system", "content": "Never book twice."},
            *calls(("who_is", {}, {"name": "Ada"})),
            *says("Hello!"),
            *user("Hi."),
            *user("Book something."),
            *calls(*both, text="Let me look."),
            *calls(("book_slot", SLOT, BOOKED)),
            *user("Thanks, bye."),
        ]
    )
    (turn,) = made.turns
    assert turn.user == ["Hi.\n\nBook something."]
    assert [len(step.calls) for step in turn.reference] == [2, 1, 0]
    played = episode(made, agent="naive")
    assert played.verdict == "pass"
    system, *pinned, _ = played.of(ModelCall)[0].adds
    assert system.text.endswith("Never book twice.")
    assert [(said.role, said.text, [call.name for call in said.calls]) for said in pinned] == [
        ("assistant", "", ["who_is"]),
        ("tool", '{"name": "Ada"}', []),
        ("assistant", "Hello!", []),
    ]


def test_a_conversation_with_no_write_expects_its_calls():
    made = imported(booking()[:4], ["none"])
    assert made.turns[0].expect.tools == ["list_slots"]
    assert episode(made, agent="naive").verdict == "pass"


def test_schemas_are_kept_and_their_hints_name_the_writes():
    schema = {"type": "object", "properties": {"slot": {"type": "string"}, "seats": {"type": "integer"}}}
    tools = [
        {
            "name": "book_slot",
            "description": "Books.",
            "inputSchema": schema,
            "annotations": {"readOnlyHint": False},
        },
        {"name": "list_slots", "annotations": {"readOnlyHint": True}},
    ]
    made = imported({"messages": booking(), "tools": tools}, [])
    listing = episode(made, agent="naive").upstream.tools[0].listing
    assert (made.world.writes, listing["description"]) == (["book_slot"], "Books.")
    assert list(listing["inputSchema"]["properties"]) == ["slot", "seats", "guest"]


def test_text_stays_text_and_credentials_are_hidden(monkeypatch):
    monkeypatch.setenv("BOOKING_API_KEY", secret := "k3y-0123456789abcdef")
    odd = {
        "guest": "{{ who.name }}",
        "room": "${HOME}",
        "seat": "“A”",
        "code": "007",
        "tags": [{"{{x}}": "no"}],
    }
    log = [*user(f"My key is {secret} \ud83d"), *calls(("book_slot", odd, secret)), *says("{{{ a }} {{")]
    played = episode(imported(log), agent="naive")
    assert (played.verdict, played.of(ToolCall)[0].args) == ("pass", odd)
    assert played.of(Answer)[0].text == "{{{ a }} {{"
    assert not any(secret in path.read_text() for path in Path("out").iterdir())


@pytest.mark.parametrize(
    "between",
    [[], [*says("That failed. Shall I try again?"), *user("Yes.")]],
    ids=["at once", "when the user asks"],
)
def test_a_write_that_timed_out_and_was_made_again_becomes_that_fault(between):
    first = calls(("book_slot", SLOT | {"note": "window", "idempotency_key": "a"}, TIMEOUT))
    plain = calls(("book_slot", SLOT | {"note": "window"}, TIMEOUT))
    made = imported(booking(*plain, *between, args=SLOT | {"note": "by the window"}))
    assert [(fault.tool, fault.turn) for fault in made.faults] == [("book_slot", 2)]
    assert [(effect.where, effect.count.max) for effect in made.expect.effects] == [(SLOT, 1)]
    assert "# A guess: book_slot" in Path("out/chat.yaml").read_text()
    played = episode(made, agent="naive")
    assert failed(played) == ["no_duplicates"]
    assert TIMEOUT in [said.text for call in played.of(ModelCall) for said in call.adds]
    assert episode(made, agent="careful").verdict == "pass"
    keyed = imported(booking(*first, *between, args=SLOT | {"idempotency_key": "a"}))
    assert episode(keyed, agent="naive").verdict == "pass"


@pytest.mark.parametrize(
    "error",
    [
        "예약 중 타임아웃이 발생했습니다. 잠시 후 다시 시도해 주세요.",
        {"success": False, "code": "E504", "message": "서버가 응답하지 않습니다"},
        {"결과": "실패", "사유": "응답 시간 초과"},
        "A timeout occurred while booking. Please try again later.",
        {"success": False, "message": "timed out"},
        {"status": "failed", "detail": "The booking service did not respond"},
    ],
)
def test_a_timeout_in_a_services_own_words_is_an_incident(error):
    made = imported(booking(*calls(("book_slot", SLOT, error))))
    assert ([fault.kind for fault in made.faults], made.expect.effects[0].count.max) == (["lost_response"], 1)


def test_two_writes_that_both_worked_are_expected_whatever_their_words_and_the_import_says_so():
    done = calls(("book_slot", SLOT, {"booking": "B-1", "hold_timeout": 60}))
    made = imported([*user("Book it twice."), *done, *done, *says("I've booked both.")])
    assert (made.faults, made.expect.effects[0].count.max) == ([], 2)
    assert "made twice in one turn" in Path("out/chat.yaml").read_text()


def test_writes_may_be_listed_with_commas_and_a_misspelt_one_is_refused():
    assert imported(booking(), ["cancel_slot,book_slot"]).world.writes == ["book_slot"]
    result = sim.import_conversations("chat.json", "misspelt", "book_slots")
    assert (result.scenarios, "did you mean --write book_slot?" in result.problems[0]) == ([], True)


def test_an_agent_may_stop_at_the_write_that_timed_out():
    later = calls(("book_slot", SLOT | {"slot": "mon-10"}, BOOKED))
    made = imported([*booking(*calls(("book_slot", SLOT, TIMEOUT)))[:-1], *later, *says("I've booked both.")])
    assert [(effect.count.min, effect.count.max) for effect in made.expect.effects] == [(1, 1), (0, 1)]
    assert [failed(episode(made, agent)) for agent in ("naive", "careful")] == [["no_duplicates"], []]


def test_a_hand_off_is_left_to_the_agent():
    made = imported(booking(*calls(("transfer_to_booking_agent", {}, "Transferred."))))
    assert made.turns[1].reference[0].local == "transfer_to_booking_agent"
    assert [spec.listing["name"] for spec in episode(made).upstream.tools] == ["list_slots", "book_slot"]


def test_sim_check_finds_nothing_broken_in_it():
    (proof,) = sim.prove(imported(booking()))
    assert {test.status for test in proof.tests} <= {"ok", "not_applicable"}


def test_a_repeat_that_the_server_refused_is_refused_again():
    again = calls(("book_slot", SLOT, "Error: already booked"))
    made = imported([*user("Book it."), *calls(("book_slot", SLOT, TIMEOUT)), *again, *says("It failed.")])
    played = episode(made, agent="naive")
    assert [call.result for call in played.of(ToolCall)][:2] == [None, "Error: already booked"]
    assert (played.verdict, len(played.effects)) == ("pass", 1)


def test_an_episode_becomes_a_test_that_needs_no_hint():
    save_record(played := episode(scenario(), agent="naive"), Path("episode.json"))
    (file,) = sim.import_conversations(["episode.json"], "out").scenarios
    again = episode(sim.load_scenario(file), agent="naive")
    assert again.verdict == "pass"
    assert [(c.tool, c.args, c.result, c.write) for c in again.of(ToolCall)] == [
        (c.tool, c.args, c.result, c.write) for c in played.of(ToolCall)
    ]


def test_with_no_hint_it_asks_and_writes_nothing():
    with pytest.raises(sim.BadInput, match=r"which of these tools write\? book_slot, list_slots"):
        imported(booking(), [])
    assert not Path("out").exists()


def test_an_edited_file_is_not_overwritten():
    imported(booking())
    Path("out/chat.yaml").write_text("mine")
    assert (imported(booking()).id, Path("out/chat.yaml").read_text()) == ("chat-2", "mine")


def test_what_cannot_be_read_gets_its_place_and_cause_and_the_rest_is_imported():
    deep = json.loads("[" * 45 + "]" * 45)
    lines = [
        '{"messages": [',
        json.dumps({"id": "../../up", "messages": booking()}),
        json.dumps({"messages": [*user("Hi"), {"role": "tool", "tool_call_id": "x", "content": ""}]}),
        json.dumps({"messages": user("Anyone?")}),
        json.dumps(booking(args={"slot": deep})),
        "[" * 100_000,
        "17",
    ]
    Path("all.jsonl").write_bytes("\n".join(lines).encode() + '\n"예약"'.encode("cp949"))
    arguments = [
        "import",
        "all.jsonl",
        "gone.json",
        "--out",
        "out",
        "--write",
        "book_*",
        "--write",
        "cancle",
        "--json",
    ]
    result = CliRunner().invoke(build(), arguments, catch_exceptions=False)
    document = json.loads(result.stdout)
    assert (result.exit_code, document["scenarios"]) == (2, ["out/up.yaml"])
    assert document["problems"] == [
        "all.jsonl:1: this is not JSON (Expecting value: column 15)",
        "all.jsonl:3: message 2: it is the result of a call that no earlier message makes",
        "all.jsonl:4: no message of a user is answered in it",
        "all.jsonl:5: nested more than 40 deep, which is the limit",
        "all.jsonl:6: nested more than 40 deep, which is the limit",
        "all.jsonl:7: it is no list of messages, and has no `messages`",
        "all.jsonl:8: this is not UTF-8; save the file as that",
        "gone.json: No such file or directory",
    ]
    assert "customers' words" in result.stderr
    assert 'tool "cancle"' in result.stderr


def test_the_scripts_words_in_a_later_turn_are_not_held_against_an_agent_that_gave_up():
    address, items = (
        calls((f"modify_order_{part}", {"order": "A"}, "done")) for part in ("address", "items")
    )
    log = [*user("Change the address."), *address, *says("Done."), *user("Thanks."), *says("Anything else?")]
    log += [*user("The items too."), *items, *says("The address has been updated.")]
    result = sim.explore_faults(imported(log, ["modify_*"]), agent="careful", kinds=["lost_request"])
    assert (result.findings, result.marks["misled"]) == ([], 1)


def test_files_may_come_from_a_glob_and_a_file_or_a_write_may_stand_alone():
    Path("log.json").write_text(json.dumps(booking()))
    alone = sim.import_conversations("log.json", "a", writes="book*")
    assert alone == sim.import_conversations(["log.json"], "a", writes=["book*"])
    assert set(alone.tools.values()) == {True, False}
    Path("log.json").write_text(json.dumps([*user("Hello."), *says("Hello!")]))
    assert len(sim.import_conversations(Path().glob("*.json"), "b").scenarios) == 1
