"""Knows a credential by the name that it is kept under, or by its place in a URL."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

HIDDEN = "[hidden]"

_SECRET = re.compile(
    r"(?:(?<!mon)(?<!hot)key|token|secret|passw(?:or)?d|passphrase|passcode|(?<!by)(?<!com)pass|pwd|cookie)s?"
    r"(?:prod|dev|test|live|staging)?$|^(?:secret|password|apikey)"
    r"|^(?:pw|pat|psk|sk|sig|creds?|credentials?|o?auth|authorization|bearer|jwt|salt|signature|webhook|dsn)$"
)
"""For each word of a name, so that STRIPE_KEY, API_KEY_PROD, dbPass and PGPASSWORD all count."""
_SETTING = re.compile(
    r"(?:^| )(?:file|path|dir|sock|name|email|type|mode|method|strategy|scheme|provider|algorithm|header"
    r"|field|column|prefix|format|encoding|url|uri|endpoint|host|domain|region|realm|audience|issuer|scopes?"
    r"|model|policy|(?:sort|partition|primary|foreign|cache|routing|object|s|project|idempotency) key)$"
    r"|^(?:old)?pwd$"
)
"""Such a name, as TOKEN_URL or SORT_KEY, holds an ordinary value, if that reads as words."""
_VAGUE = {"key", "keys", "auth", "oauth", "webhook"}
"""With no other sign of a secret, as in MEMORY_KEY or AUTH_USER, these too may hold an ordinary value."""
_IDENTIFIER = re.compile(r"[A-Za-z]{2,10}[-_.](?:[a-z]{1,10}|\d{1,4})")
_WORD = re.compile(r"(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,8})\d{0,3}|\d{0,8}[a-z]?")
_PAIR = re.compile(r"""(?<![\w-])([\w-]{2,40})(?:=((?:Bearer |Basic )?[^\s;&"]+)|": *"((?:[^"\\]|\\.)+)")""")
"""A value within a value: in a query, a connection string or JSON."""
_ADDRESS = re.compile(r"[\w+]+://[^\s/:@]*:(?!\d+[/,?])(\S+)@[^\s@]+")
"""A whole value, where a password may have any character in it."""
_IN_URL = (
    re.compile(
        r"""(://(?:[^\s"\\<>/:@]{0,200}:|(?=[\w-]{20,200}@)))(?!\$\{)([^\s"\\<>/?#]{1,500})(?=@[\w\[])"""
    ),
    re.compile(r"""(://[^\s"\\<>/:@\[]{0,200}:)(?!\d+[/,?#]|\$\{)([^\s"\\<>@]{1,200})(?=@[\w\[])"""),
    re.compile(
        r"([?&;](?i:password|passwd|pwd|api[-_]?key|(?:access|auth)[-_]?token|client[-_]?secret|accountkey)=)"
        r"""(?!\$\{|\[hidden)([^\s"'\\<>&;#]*[^\s"'\\<>&;#.,)\]])"""
    ),
)
"""Before the host, and in the query. Each gives what leads up to the password, and the password."""


def credentials(name: str, value: str) -> Iterator[str]:
    """Those that a variable or a header holds, but for any that would turn up in honest text."""
    found = [password for place in _IN_URL for _, password in place.findall(value)]
    found += address.groups() if (address := _ADDRESS.fullmatch(value)) else ()
    found += [unquote(password) for password in found]
    for pairs in ([(name, value)], [(key, plain or quoted) for key, plain, quoted in _PAIR.findall(value)]):
        secrets = (text.strip() for key, text in pairs if _is_secret(key, text))
        found += [re.sub(r"(?i)^(bearer|basic|token) ", "", text) for text in secrets]
    for each in found:
        word = each.isalpha() and (each[1:].islower() or each.isupper())  # as in PASSWORD=postgres
        if len(each) >= (12 if each.isdigit() else 10 if word else 8) and "${" not in each:
            yield each


def without_passwords(text: str) -> str:
    """Those in URLs and connection strings."""
    for place in _IN_URL if "://" in text or "=" in text else ():
        text = place.sub(lambda match: match[1] + HIDDEN, text)
    return text


def is_a_path(value: str) -> bool:
    return os.path.exists(value)  # noqa: PTH110 (`Path` refuses a long name)


def _is_secret(name: str, value: str) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    if not any(map(_SECRET.search, words)) or ("/" in value and is_a_path(value)):
        return False
    if "://" in value and (
        "webhook" in words or ("dsn" in words and "@" in value)
    ):  # whoever has the address can post to it
        return True
    in_words = "://" in value or all(map(_WORD.fullmatch, re.split(r"[-_.,:/@~ ]", value)))
    vague = "api" not in words and all(word in _VAGUE for word in words if _SECRET.search(word))
    if vague and (_IDENTIFIER.fullmatch(value) or (in_words and words[-1] in ("user", "env", "stage"))):
        return False
    return not (in_words and _SETTING.search(" ".join(words)))
