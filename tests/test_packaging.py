import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PARTS = ("policylang", "grammar", "policies")


def test_the_wheel_has_every_file(tmp_path):
    source = tmp_path / "source"
    for part in PARTS:
        shutil.copytree(ROOT / part, source / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"policylang/{path.relative_to(source).as_posix().removeprefix('policylang/')}"
        for part in PARTS
        for path in (source / part).rglob("*.*")
    }
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", *offline, "-w", tmp_path, source], check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_the_library_loads_no_command_line_or_server_library():
    program = (
        "import sys, policylang\n"
        "for name in policylang.__all__: getattr(policylang, name)\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "numpy" in loaded
    assert not {"typer", "click", "rich", "aiohttp", "kubernetes", "pygls"} & set(loaded)
