"""In a process of our own: an agent that blocks the event loop, spins or exits costs only its own episode."""

import asyncio
import faulthandler
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from sim.episode.record import Stop
from sim.play.loop import paced_loop
from sim.play.session import INSTANCE

TICK = 0.25
_exit = os._exit


@contextmanager
def guard(longest: Callable[[], float]) -> Iterator[None]:
    """Use it on the loop, in the main thread. A process that no signal frees exits after `longest`."""
    loop, over, process = paced_loop(), threading.Event(), os.getpid()

    def patrol() -> None:
        seen = -1
        while not over.wait(TICK):
            if loop.idle or loop.rounds != seen:
                seen = loop.rounds
                faulthandler.dump_traceback_later(longest() + 10, exit=True)  # it prints where first
            else:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
        faulthandler.cancel_dump_traceback_later()

    def blocked(*_: object) -> None:
        # A handler runs inside the code that it interrupts, so INSTANCE names the agent that is in the way.
        loop.stalled += TICK
        if instance := INSTANCE.get(None):
            instance.session.pace.offset += TICK
            instance.session.blocked += TICK
            if instance.session.blocked > (seconds := instance.session.scenario.limits.seconds):
                reason = f"the agent blocked the event loop for {seconds:g} s (`limits.seconds`)"
                instance.session.halt(Stop(by="agent", reason=reason))
                raise asyncio.CancelledError

    def exit_episode(status: int) -> NoReturn:
        if os.getpid() != process or not (instance := INSTANCE.get(None)):
            _exit(status)
        instance.session.halt(
            Stop(by="agent", reason=f"the agent ended its process with exit status {status}")
        )
        raise asyncio.CancelledError

    signal.signal(signal.SIGUSR1, blocked)  # for good, as a last one may be on its way when this ends
    os._exit = exit_episode
    threading.Thread(target=patrol, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        os._exit = _exit
