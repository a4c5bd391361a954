"""The child process of the stdio transport. It joins its standard streams to the runner's socket.

It is run as a script, once for each connection, so it imports only what costs no time to import.
"""

import _socket
import _thread
import posix
import sys


def _copy(source: int, sink: int) -> None:
    """When either end closes, the process exits, as a server that dies does."""
    try:
        while data := posix.read(source, 2**16):
            while data:
                data = data[posix.write(sink, data) :]
    finally:
        posix._exit(0)


if __name__ == "__main__":
    runner = _socket.socket(_socket.AF_UNIX)
    runner.connect(sys.argv[1])
    _thread.start_new_thread(_copy, (0, runner.fileno()))
    _copy(runner.fileno(), 1)
