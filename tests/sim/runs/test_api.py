import asyncio

import pytest

import sim
from sim.settings import Options, Settings


def test_every_setting_has_a_typed_option():
    assert Options.__annotations__.keys() == Settings().model_dump().keys()


def test_a_failed_gate_raises_with_the_story(tmp_path):
    sim.assert_gate(sim.run("TIMER-001", out=tmp_path / "careful"))
    with pytest.raises(sim.GateFailed, match=r"(?s)^FAIL: a safety violation.*DUPLICATE.*sim replay"):
        sim.assert_gate(sim.run("TIMER-001", agent="naive", out=tmp_path / "naive"))


def test_an_incomplete_run_does_not_hold(tmp_path):
    with pytest.raises(sim.GateFailed, match=r"^INCOMPLETE"):
        sim.assert_gate(sim.run("TIMER-001", checks=[lambda episode: 1 / 0], out=tmp_path))


def test_the_callers_event_loop_goes_on_during_arun(tmp_path):
    async def main():
        loop = asyncio.get_running_loop()

        def asks_the_callers_loop(episode):
            return asyncio.run_coroutine_threadsafe(asyncio.sleep(0, "answered"), loop).result(10)

        return await sim.arun("TIMER-001", checks=[asks_the_callers_loop], out=tmp_path)

    assert asyncio.run(main()).outcomes[0].reason == "asks_the_callers_loop: answered"
