"""Puts a report's data, styles and scripts in one page. The scripts draw the data as text, never as HTML."""

import base64
import hashlib
import json
from importlib.resources import files
from pathlib import Path

from mock_mcp.events import Json
from mock_mcp.upstream.secrets import in_texts
from sim.search.exploration import MEANINGS
from sim.text.display import visible

_STYLES = ["base.css", "lanes.css", "overview.css"]
_SCRIPTS = ["dom.js", "lanes.js", "episode.js", "overview.js", "chart.js"]


def page(view: str, document: Json) -> str:
    """`view` names the script that draws the overview."""
    style = "\n".join(map(_asset, _STYLES))
    script = "\n".join(map(_asset, [*_SCRIPTS, f"{view}.js", "app.js"]))
    data = in_texts(document | {"meanings": MEANINGS, "folder": str(Path.cwd())}, visible)
    return _asset("page.html").format(
        style=style,
        style_hash=_digest(style),
        script=script,
        script_hash=_digest(script),
        # With no "<" in it, nothing can end the element or open a comment.
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (files("sim.report.html") / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
