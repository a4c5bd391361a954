"""Runs a server's command, and sees that neither it nor its children outlive whoever asked for it.

It is run as a script, so that it is still there when that process has been killed.
"""

import os
import signal
import sys
import time

GRACE_SECONDS = 1


def guarded(command: list[str]) -> list[str]:
    return [sys.executable, "-S", "-I", __file__, str(os.getpid()), *command]


def _guard(owner: int, command: list[str]) -> int:
    awaited = {signal.SIGCHLD, signal.SIGALRM, signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
    signal.signal(signal.SIGCHLD, lambda *_: None)  # some systems drop a signal that has no handler
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        child = os.posix_spawnp(
            command[0], command, os.environ, setpgroup=0, setsigmask=(), setsigdef=[signal.SIGPIPE]
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    os.close(0)
    os.close(1)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    deadline = None
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        told = signal.sigwait(awaited) not in (signal.SIGCHLD, signal.SIGALRM)
        if deadline is None and (told or os.getppid() != owner):
            deadline = time.monotonic() + GRACE_SECONDS
            _signal_all(child, signal.SIGTERM)
        elif deadline and time.monotonic() > deadline:
            _signal_all(child, signal.SIGKILL)
    _signal_all(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(ended[1])


def _signal_all(group: int, number: int) -> None:
    try:
        os.killpg(group, number)
    except OSError:
        return  # none is left


if __name__ == "__main__":
    os._exit(_guard(int(sys.argv[1]), sys.argv[2:]) % 256)
