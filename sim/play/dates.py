"""Notices when an agent sends a real host a date that skipped time has put ahead."""

import base64
import re
import socket
import ssl
from functools import wraps
from typing import Any

from sim.play.pace import OUTSIDE, Pace
from sim.play.work import current_work

_TOKEN = re.compile(rb"eyJ[\w-]+")
_DATE = re.compile(
    rb"(?<![\d.])([12]\d{9})(?:\d{3}){0,3}(?!\d)|\d\d(?::|%3A)(\d\d)(?::|%3A)(\d\d)|T\d\d(\d\d)(\d\d)Z"
)
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_ENCRYPTED = re.compile(rb"[\x14-\x17]\x03")
"""A TLS record, whose content was read before it was encrypted."""
_LONGEST_EXPIRY = 3600
_DOUBT = (
    "the agent may have sent a real host a date that skipped time had put ahead, which a host may refuse; "
    "give --real-time"
)


def install() -> None:
    for owner, name in (
        (socket.socket, "send"),
        (socket.socket, "sendall"),
        (ssl.SSLSocket, "send"),
        (ssl.SSLObject, "write"),
    ):
        setattr(owner, name, _watched(getattr(owner, name)))


def _watched(real: Any) -> Any:
    @wraps(real)
    def send(self: Any, data: Any, *flags: Any) -> Any:
        pace = work.pace if (work := current_work()) else None
        if pace and pace.misdated and not OUTSIDE.get() and _has_date(pace, data) and _leads_out(pace, self):
            pace.doubts[_DOUBT] = True
        return real(self, data, *flags)

    return send


def _leads_out(pace: Pace, connection: Any) -> bool:
    if isinstance(connection, ssl.SSLObject):
        return True
    try:
        return isinstance(peer := connection.getpeername(), tuple) and peer[1] != pace.port
    except OSError:
        return False


def _is_text(data: bytes) -> bool:
    return not _NOT_TEXT.search(data) and "\ufffd" not in data.decode(errors="replace").strip("\ufffd")


def _has_date(pace: Pace, data: Any) -> bool:
    """As Unix time, or as a time of day in any zone, also inside a JSON web token.

    What is binary or compressed may hold any date that the agent's own code has read.
    """
    shown, text = list(pace.misdated), bytes(data[:65536])
    if pace.misread_at and not _ENCRYPTED.match(text) and not _is_text(text):
        return True
    text += b" ".join(base64.urlsafe_b64decode(each[: len(each) // 4 * 4]) for each in _TOKEN.findall(text))
    for unix, *clock in _DATE.findall(text):
        if unix:
            if any(-1 <= int(unix) - each <= _LONGEST_EXPIRY for each in shown):
                return True
        else:
            minutes, seconds = map(int, filter(None, clock))
            if any((minutes * 60 + seconds - each + 1) % 900 <= 2 for each in shown):
                return True
    return False
