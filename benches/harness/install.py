"""Where the peers are kept, and how Debian's packages are fetched."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

from .process import Failure, progress, run

HOME = Path(os.environ.get("SHADER_PEERS") or Path.home() / ".cache/shader-peers").resolve()
BIN = HOME / "bin"
SOURCES = Path(__file__).resolve().parent.parent / "peers"
# It is named after its source, so that a change to that builds it anew.
RENDER_DIFF = BIN / f"render-diff-{zlib.crc32((SOURCES / 'render_diff.c').read_bytes()):08x}"


def make(goal: Path, recipe: Callable[[Path], None]) -> None:
    """Lets `recipe` build a missing file or folder aside, so that none is ever half made."""
    if goal.exists():
        return
    progress(f"making {goal}")
    goal.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME) as aside:
        draft = Path(aside) / goal.name
        recipe(draft)
        draft.rename(goal)


def apt_install(packages: list[str], *options: str) -> None:
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise Failure(f"run this once as root on Debian 12, or install {', '.join(packages)}")
    progress(f"installing {', '.join(packages)}")
    quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    run("apt-get", *options, "update", env=quiet)
    run("apt-get", *options, "install", "--yes", *packages, env=quiet)


def other_suites(lists: Path, *suites: str) -> list[str]:
    """Options that make apt see only these suites of the mirror in use. Its own lists stay."""
    targets = ("indextargets", "--format", "$(REPO_URI)", "Codename: bookworm")
    mirrors = run("apt-get", *targets).split()
    if not mirrors:
        raise Failure("this is not Debian 12, or `apt-get update` has not run")
    lists.chmod(0o755)
    (lists / "state/partial").mkdir(parents=True)
    source = f"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {mirrors[0]}"
    (lists / "sources.list").write_text("".join(f"{source} {suite} main\n" for suite in suites))
    return [
        f"-oDir::Etc::SourceList={lists}/sources.list",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={lists}/state",
    ]
