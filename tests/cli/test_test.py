import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from policylang.cli.app import build_app

POLICY = """\
require not_b: node.name != "b"
prefer idle: node.name == "z"

test "passes" {
  given node "a"
  given node "b"
  place pod "web"
  expect on "a"
}
"""
FAILING = """
test "fails \\u001b[2J<&>\\n::error::" {
  given node "a"
  given node "b"
  place pod "web"
  expect "b" feasible
}
"""


@pytest.fixture
def test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *flags):
        Path("p.policy").write_text(text)
        return CliRunner().invoke(build_app(("test",)), ["test", *flags], catch_exceptions=False)

    return run


def test_text(test):
    result = test(POLICY, "--coverage")
    assert result.exit_code == 0
    assert result.stdout == (
        "p.policy\n"
        "  ok    passes\n\n"
        "p.policy:2:8: no test depends on `prefer idle`\n\n"
        "1 test: 1 passed. 1 of 2 rules covered.\n"
    )


def test_strict_fails_on_an_uncovered_rule(test):
    assert test(POLICY, "--coverage", "--strict").exit_code == 1
    assert test(POLICY, "--strict").exit_code == 0


def test_a_failure_shows_its_line_and_the_cause(test):
    result = test(POLICY + FAILING)
    assert result.exit_code == 1
    assert "p.policy:15:3: for default/web-0, b is rejected by not_b" in result.stdout
    assert '15 | expect "b" feasible' in result.stdout
    assert 'node.name = "b", needs != "b"' in result.stdout
    assert "\x1b" not in result.stdout


def test_an_unknown_node_could_not_run(test):
    result = test(POLICY.replace('on "a"', 'on "x"'))
    assert result.exit_code == 2
    assert "p.policy:8:13: the test has no node `x`" in result.stdout


def test_json(test):
    found = json.loads(test(POLICY + FAILING, "-o", "json", "--coverage").stdout)
    assert (found["version"], found["passed"], found["failed"], found["errors"]) == (1, 1, 1, 0)
    (failure,) = found["tests"][1]["failures"]
    assert (failure["line"], failure["decision"]["rejected"][0]["node"]) == (15, "b")
    assert [each["covered"] for each in found["coverage"]] == [True, False]


def test_junit(test):
    root = ElementTree.fromstring(test(POLICY + FAILING, "-o", "junit").stdout_bytes)
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("2", "1", "0")
    assert [len(case) for case in root.iter("testcase")] == [0, 1]
    assert "rejected by not_b" in root.find(".//failure").get("message")


def test_github(test):
    lines = test(POLICY + FAILING, "-o", "github", "--coverage").stdout.splitlines()
    assert [line.split(",")[:2] for line in lines[:-1]] == [
        ["::error file=p.policy", "line=15"],
        ["::warning file=p.policy", "line=2"],
    ]
