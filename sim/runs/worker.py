"""A worker process. It is sent `sys.path`, the settings, the scenarios, and then lists of jobs."""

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
    from sim.episode.keys import Hiding, without_keys
    from sim.play.loop import run_paced
    from sim.play.runtime import Runtime, preflight
    from sim.play.watchdog import guard
    from sim.runs.executor import Job
    from sim.runs.local import play_jobs

    sys.stdout, sys.stderr = Hiding(sys.stdout), Hiding(sys.stderr)
    jobs: asyncio.Queue[Job | None] = asyncio.Queue()

    async def take(runtime: Runtime) -> Job | None:
        job = None if runtime.left_behind else await jobs.get()
        if runtime.left_behind:  # a thread that will not end slows all others, so this process retires
            jobs.put_nowait(None)
            return None
        return job

    def forward(loop: asyncio.AbstractEventLoop, task: "asyncio.Task[Any]") -> None:
        while (message := _inbox.get()) is not None:
            loop.call_soon_threadsafe(list, map(jobs.put_nowait, pickle.loads(message)))
        if not loop.is_closed():
            loop.call_soon_threadsafe(task.cancel)

    async def play() -> None:
        threading.Thread(
            target=forward, args=(asyncio.get_running_loop(), asyncio.current_task()), daemon=True
        ).start()
        with guard(scenarios.values(), replaceable=True):
            await play_jobs(settings, scenarios, take, lambda played: line.send(("played", played)))
        line.send(("retired", None))

    try:
        sys.path[:] = _next()
        settings = _next()
        line.send(("ready", preflight(settings)))
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
        scenarios = _next()
        _playing.set()
        run_paced(play)
    except BadInput as error:
        line.send(("refused", without_keys(str(error))))


if __name__ == "__main__":
    main()
