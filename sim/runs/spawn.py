"""Starts a worker process. This module imports next to nothing, so a command can start one first."""

import socket
import subprocess
import sys
from multiprocessing.connection import Connection
from typing import Any, NamedTuple


class Child(NamedTuple):
    process: "subprocess.Popen[bytes]"
    line: "Connection[Any, Any]"


_early: list[Child] = []


def start_early() -> None:
    """Lets a worker import its libraries while this process imports its own. Unused, it ends with us."""
    _early.append(spawn())


def spawn(with_input: bool = False) -> Child:
    """`with_input`, it reads our standard input, as a debugger in it must."""
    if _early:
        return _early.pop()
    ours, theirs = socket.socketpair()
    with theirs:
        # Its own session keeps Ctrl-C from it, and lets us end all that it starts. It prints to our stderr.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sim.runs.worker", str(theirs.fileno())],
            stdin=None if with_input else subprocess.DEVNULL,
            stdout=2,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    return Child(process, Connection(ours.detach()))
