"""A worker process. It is sent `sys.path`, the settings, and then batches of jobs."""

import asyncio
import atexit
import gc
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

_exit = os._exit
_inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
_playing = threading.Event()


def main() -> None:
    os.set_inheritable(int(sys.argv[1]), False)
    line: Connection[Any, Any] = Connection(int(sys.argv[1]))
    threading.Thread(target=_receive, args=(line,), daemon=True).start()
    status = 0
    try:
        _work(line)
    except (ConnectionError, EOFError, asyncio.CancelledError):
        pass  # the run is over
    except BaseException:
        traceback.print_exc()
        status = 1
    atexit._run_exitfuncs()  # the agent's tracers flush; its stuck threads are not waited for
    sys.stdout.flush()
    _exit(status)


def _receive(line: "Connection[Any, Any]") -> None:
    try:
        while True:
            _inbox.put(line.recv_bytes())
    except (EOFError, OSError):
        _inbox.put(None)
        time.sleep(8 if _playing.is_set() else 0)
        _exit(0)


def _next() -> Any:
    if (message := _inbox.get()) is None:
        raise EOFError
    return pickle.loads(message)


def _work(line: "Connection[Any, Any]") -> None:
    gc.disable()  # nothing that imports make is garbage, and looking for it is a fifth of their time
    from mock_mcp.errors import BadInput
    from mock_mcp.loading import STARTED_IN, here
    from sim.episode.keys import Hiding, without_keys
    from sim.play.watchdog import guard
    from sim.runs.job import Job
    from sim.runs.local import InProcess

    STARTED_IN.append(here())
    sys.stdout, sys.stderr = Hiding(sys.stdout), Hiding(sys.stderr)
    jobs: asyncio.Queue[tuple[int, Job] | None] = asyncio.Queue()
    workers: list[asyncio.Task[None]] = []
    longest = 0.0

    async def take(message: bytes, group: asyncio.TaskGroup) -> None:
        nonlocal longest
        try:
            local.concurrency, batch = pickle.loads(message)
        except Exception as error:
            raise BadInput(f"a worker could not read its job ({error}); try --workers 0") from None
        for ticket, job in batch.items():
            longest = max(longest, job.scenario.limits.seconds)
            jobs.put_nowait((ticket, job))
        while len(workers) < local.concurrency and not local.runtime.left_behind:
            workers.append(group.create_task(work()))

    async def work() -> None:
        # A thread that will not end slows all others, so a process that has left one behind retires.
        while not local.runtime.left_behind and (taken := await jobs.get()) and not local.runtime.left_behind:
            line.send(("played", (taken[0], await local.play(taken[1]))))
        jobs.put_nowait(None)

    def forward(loop: asyncio.AbstractEventLoop, task: "asyncio.Task[Any]", group: asyncio.TaskGroup) -> None:
        with suppress(RuntimeError):  # the loop has closed
            while (message := _inbox.get()) is not None:
                loop.call_soon_threadsafe(group.create_task, take(message, group))
            loop.call_soon_threadsafe(task.cancel)

    async def play() -> None:
        with guard(lambda: longest):
            async with asyncio.TaskGroup() as group:
                workers.append(group.create_task(work()))
                args = (asyncio.get_running_loop(), asyncio.current_task(), group)
                threading.Thread(target=forward, args=args, daemon=True).start()
        line.send(("retired", None))

    try:
        sys.path[:] = _next()
        local = InProcess(_next())
        line.send(("ready", local.ready()))
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
        _playing.set()
        local.drive(play)
    except BadInput as error:
        line.send(("refused", without_keys(str(error))))


if __name__ == "__main__":
    main()
