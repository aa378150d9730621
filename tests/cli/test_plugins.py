import json
from pathlib import Path

import pytest

import policylang
from policylang.plugins.registry import BUILT_IN
from tests.report.scenes import flowing, run

REFERENCE = Path(__file__).parents[2] / "docs/plugins.md"


def test_the_reference_page_is_what_the_declarations_say():
    """To renew it, replace its end with the output of `policylang plugins -o markdown`."""
    listed = run("plugins", *sorted(BUILT_IN), "-o", "markdown").stdout
    assert REFERENCE.read_text(encoding="utf-8").endswith(listed)


def test_every_built_in_plugin_and_argument_is_documented():
    plugins = {
        each["name"]: each for each in json.loads(run("plugins", "-o", "json").stdout)["plugins"]
    }
    for name in BUILT_IN:
        assert all(each["doc"] for each in (plugins[name], *plugins[name]["arguments"])), name
    assert plugins["NodePorts"]["stages"] == ["require"]


def test_one_plugin_can_be_asked_for():
    text = flowing(run("plugins", "NetworkSpread").stdout)
    assert text.startswith("1 plugin NetworkSpread (prefer)")
    assert "prefix: whole number from 0 to 32; default 24" in text
    with pytest.raises(policylang.InputError, match="did you mean `NetworkSpread`"):
        run("plugins", "networkspread")
