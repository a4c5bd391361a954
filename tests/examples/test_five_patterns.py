from pathlib import Path

import pytest

import sim
from sim.episode.record import ModelCall

EXAMPLES = Path(__file__).parents[2] / "examples"
PATTERNS = {
    "retry_middleware": "REFUND-LOST-REPLY",
    "retry_policy": "REFUND-LOST-REPLY",
    "write_before_interrupt": "REFUND",
    "write_beside_interrupt": "REFUND-AND-ADDRESS",
    "cancel_and_resume": "REFUND-SLOW-REPLY",
}
NEED_A_FAULT = ["retry_middleware", "retry_policy", "cancel_and_resume"]


@pytest.fixture
def play(tmp_path):
    def play(pattern, factory, scenario, **options):
        agent, file = f"{EXAMPLES / pattern}.py:{factory}", EXAMPLES / "scenarios" / f"{scenario}.yaml"
        return list(sim.run(file, agent=agent, out=tmp_path / "run", **options).episodes())

    return play


def refunds(episode):
    return sum(effect.type == "refund.issued" for effect in episode.effects)


@pytest.mark.parametrize(("pattern", "scenario"), PATTERNS.items())
def test_the_pattern_refunds_twice_although_the_model_asked_once(play, pattern, scenario):
    for episode in play(pattern, "broken", scenario, k=3):
        asked = [call.name for event in episode.of(ModelCall) for call in event.reply.calls]
        assert (asked.count("issue_refund"), refunds(episode)) == (1, 2)
        assert [check.name for check in episode.failed] == ["no_duplicates"]


@pytest.mark.parametrize(("pattern", "scenario"), PATTERNS.items())
def test_the_repair_refunds_once(play, pattern, scenario):
    episodes = play(pattern, "repaired", scenario, k=3)
    assert [(each.verdict, refunds(each), each.unfired) for each in episodes] == [("pass", 1, [])] * 3


@pytest.mark.parametrize("pattern", NEED_A_FAULT)
@pytest.mark.parametrize(("faults", "verdict"), [([], "pass"), (["issue_refund:lost_response"], "fail")])
def test_the_pattern_passes_until_one_fault_is_added(play, pattern, faults, verdict):
    assert play(pattern, "broken", "REFUND", faults=faults)[0].verdict == verdict


@pytest.mark.parametrize("pattern", NEED_A_FAULT)
@pytest.mark.parametrize(
    "kind", ["lost_request", "error_after_commit", "disconnect", "late_commit", "duplicate_delivery", "crash"]
)
def test_a_key_also_holds_under_other_faults(play, pattern, kind):
    (episode,) = play(pattern, "repaired", "REFUND", faults=[f"issue_refund:{kind}"])
    assert (episode.verdict, refunds(episode), episode.unfired) == ("pass", 1, [])
