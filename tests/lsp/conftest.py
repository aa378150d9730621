import pytest_asyncio

from tests.lsp.editor import Editor


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def running(tmp_path_factory):
    editor = await Editor.start(tmp_path_factory.mktemp("workspace"))
    yield editor
    await editor.stop()


@pytest_asyncio.fixture(loop_scope="module")
async def editor(running, tmp_path):
    running.folder = tmp_path / "mes règles #1"
    running.folder.mkdir()
    yield running
    for name in list(running.texts):
        running.close(name)
    assert not running.client.messages
