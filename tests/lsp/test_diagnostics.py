import socket

import pytest
from lsprotocol import types as lsp

pytestmark = pytest.mark.asyncio(loop_scope="module")

BASE = 'extends kubernetes\n# policylang: fragment\nlet spot = node.labels["spot"] == "yes"\n'
CHILD = 'extends "base.policy"\nrequire steady: not spot\n'


def codes(diagnostics):
    return [each.code for each in diagnostics]


async def test_findings_follow_the_unsaved_text(editor):
    (editor.folder / "main.policy").write_text("nonsense")
    (found,) = await editor.check("extends kubernetes\nprefer ImageLocalty")
    assert (found.code, found.severity) == ("unknown-plugin", lsp.DiagnosticSeverity.Error)
    assert editor.covered(found.range) == "ImageLocalty"
    assert "did you mean `ImageLocality`?" in found.message
    assert await editor.check("extends kubernetes\nprefer ImageLocality") == []


async def test_closing_a_file_clears_its_findings(editor):
    assert codes(await editor.check("require")) == ["syntax"]
    editor.close("main.policy")
    assert await editor.news() == []


async def test_a_parent_counts_as_it_is_on_the_screen(editor):
    (editor.folder / "base.policy").write_text(BASE)
    assert await editor.check(CHILD) == []
    editor.write(BASE.replace("let spot", "let cheap"), "base.policy")
    assert codes(await editor.news()) == ["unknown-name"]
    editor.close("base.policy")
    assert await editor.news() == []


async def test_a_parent_that_changes_on_disk_is_read_again(editor):
    assert codes(await editor.check(CHILD)) == ["unknown-policy"]
    (watch,) = editor.watched
    assert watch.method == lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES
    (editor.folder / "base.policy").write_text(BASE)
    event = lsp.FileEvent(editor.uri("base.policy"), lsp.FileChangeType.Created)
    editor.client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams([event]))
    assert await editor.news() == []


@pytest.mark.parametrize("broken", [b"\nrequire Nope\n", b"\n# caf\xe9\n"])
@pytest.mark.parametrize("parent", ["base.policy", "middle.policy"])
async def test_errors_of_an_ancestor_show_on_the_extends_that_leads_there(editor, broken, parent):
    (editor.folder / "base.policy").write_bytes(broken)
    (editor.folder / "middle.policy").write_text('extends "base.policy"')
    (found,) = await editor.check(f'extends kubernetes\nextends "{parent}"')
    assert editor.covered(found.range) == f'"{parent}"'
    assert found.message.startswith("base.policy:2: ")
    (cause,) = found.related_information
    assert (cause.location.uri, cause.location.range.start.line) == (editor.uri("base.policy"), 1)


async def test_a_cycle_through_unsaved_text_is_reported(editor):
    (editor.folder / "main.policy").write_text("")
    (editor.folder / "base.policy").write_text('extends "main.policy"')
    assert codes(await editor.check('extends "base.policy"')) == ["extends-cycle"]


async def test_a_file_without_a_path_is_checked(editor):
    found = await editor.check("extends kubernetes let a = 1", "untitled:Untitled-1")
    assert codes(found) == ["unused-let"]
    assert list(found[0].tags) == [lsp.DiagnosticTag.Unnecessary]


async def test_a_file_past_the_limit_is_refused(editor):
    assert codes(await editor.check("#" * 1_000_001)) == ["limit"]


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("prefer Image‸Localty", "prefer ImageLocality"),
        ('‸require a: node.name = "😀"', 'require a: node.name == "😀"'),
        ('require a: "😀" == node.nmae‸', 'require a: "😀" == node.name'),
        ("prefer lowest‸ ImageLocality", "prefer  ImageLocality"),
    ],
)
async def test_a_quick_fix_mends_the_mistake(editor, wrong, right):
    fixes = await editor.fixes(f"extends kubernetes\n{wrong}\n")
    assert list(fixes.values()) == [f"extends kubernetes\n{right}\n"]


@pytest.mark.parametrize(
    ("text", "ways"),
    [
        ("extends kubernetes\r\nlet ‸a = 1\r\n", 3),
        ("\ufeff‸require NodeName\n", 2),
        ('extends kubernetes\nrequire a:\n  "beta.kubernetes.io/os‸" in node.labels\n', 3),
    ],
)
async def test_every_fix_of_a_warning_ends_it(editor, text, ways):
    assert len(await editor.check(text)) == 1
    fixes = await editor.fixes(text)
    assert len(fixes) == ways
    for fixed in fixes.values():
        assert await editor.check(fixed) == []
        assert fixed.count("\r\n") in (0, fixed.count("\n"))


async def test_silencing_one_statement_leaves_the_next(editor):
    fixes = await editor.fixes("extends kubernetes\nlet ‸a = 1\nlet b = 2\n")
    (left,) = await editor.check(fixes["Silence `unused-let` in this statement"])
    assert editor.covered(left.range) == "b"


async def test_an_extender_is_never_called_and_a_test_never_run(editor):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        text = f"""extends kubernetes
        require Ext‸ender(url: "http://127.0.0.1:{listener.getsockname()[1]}", filter_verb: "f")
        test "would fail" {{ given node "a" place pod "p" expect unschedulable }}"""
        assert await editor.check(text) == []
        assert await editor.hover(text)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
