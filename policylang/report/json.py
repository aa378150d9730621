"""Results as JSON."""

from __future__ import annotations

import json

import msgspec

from policylang.report.safety import inert_json


def render(document: object) -> str:
    """Indented and all ASCII, so that no terminal or pipe encoding can change it."""
    # The standard encoder is several times slower when it indents.
    return inert_json(msgspec.json.format(json.dumps(document), indent=2)) + "\n"
