"""Installs the peers and builds the corpus. Each step is skipped when its result is there."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from .process import Failure, attempt, progress, run

HOME = Path(os.environ.get("SHADER_PEERS") or Path.home() / ".cache/shader-peers").resolve()
BIN = HOME / "bin"
SOURCES = Path(__file__).resolve().parent.parent / "peers"

PACKAGE_OF_PROGRAM = {
    "cc": "gcc",
    "glslangValidator": "glslang-tools",
    "iga64": "libigc-tools",
    "npm": "npm",
    "spirv-opt": "spirv-tools",
    "time": "time",
    "z3": "z3",
}
MESA_FILES = [
    "/usr/include/vulkan/vulkan.h",
    "/usr/include/xf86drm.h",
    "/usr/share/vulkan/icd.d/intel_icd.json",
]
MESA_SERIES = "25.0."
NAGA = "naga-cli@30.0.1"
NPM_PACKAGES = {
    "gl-transitions": "gl-transitions@1.71.0",
    "paper": "@paper-design/shaders@0.0.80",
    "three": "three@0.188.0",
}
VELLO = ("vello_shaders", "0.12.1")


@cache
def set_up() -> Path:
    """Returns the folder that holds `bin`, `corpus` and `nir`."""
    BIN.mkdir(parents=True, exist_ok=True)
    install_programs()
    install_mesa()
    make(BIN / "mesa-stats", build_mesa_stats)
    make(BIN / "render-diff", build_render_diff)
    make(HOME / "corpus", build_corpus)
    make(HOME / "nir", dump_nir)
    return HOME


def make(goal: Path, recipe: Callable[[Path], None]) -> None:
    """Lets `recipe` build a missing file or folder aside, so that none is ever half made."""
    if goal.exists():
        return
    progress(f"making {goal}")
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


def install_programs() -> None:
    missing = [package for name, package in PACKAGE_OF_PROGRAM.items() if not shutil.which(name)]
    if missing:
        apt_install(missing)


def install_mesa() -> None:
    """Takes Mesa from the backports of the Debian mirror in use, and leaves apt's sources alone."""
    debian = shutil.which("dpkg-query")
    stale = debian and MESA_SERIES not in attempt("dpkg-query", "-W", "mesa-vulkan-drivers").stdout
    if not stale and all(map(os.path.exists, MESA_FILES)):
        return
    apt_install(["libvulkan-dev"])
    mirrors = run(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm"
    ).split()
    if not mirrors:
        raise Failure(f"this is not Debian 12: install Mesa {MESA_SERIES}x and libdrm's headers")
    with tempfile.TemporaryDirectory() as name:
        lists = Path(name)
        lists.chmod(0o755)
        (lists / "state/partial").mkdir(parents=True)
        source = f"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {mirrors[0]}"
        suites = ["bookworm", "bookworm-updates", "bookworm-backports"]
        (lists / "sources.list").write_text("".join(f"{source} {suite} main\n" for suite in suites))
        apt_install(
            ["--target-release=bookworm-backports", "mesa-vulkan-drivers", "libdrm-dev"],
            f"-oDir::Etc::SourceList={lists}/sources.list",
            "-oDir::Etc::SourceParts=-",
            f"-oDir::State::Lists={lists}/state",
        )


def build_mesa_stats(program: Path) -> None:
    sources = [SOURCES / name for name in ("module.c", "null_gpu.c", "mesa_stats.c")]
    run("cc", "-O1", "-rdynamic", "-I/usr/include/libdrm", *sources, "-lvulkan", "-o", program)


def build_render_diff(program: Path) -> None:
    header = program.with_name("screen.vert.h")
    run("glslangValidator", "-V", "--vn", "SCREEN_VERT", SOURCES / "screen.vert", "-o", header)
    sources = [SOURCES / name for name in ("module.c", "render_diff.c")]
    run("cc", "-O1", f"-I{header.parent}", *sources, "-lvulkan", "-lm", "-o", program)


def build_corpus(corpus: Path) -> None:
    if not (BIN / "naga").exists():
        run("cargo", "install", "--debug", "--locked", "--root", HOME, NAGA, cwd=HOME)
    packages = HOME / "packages"
    for folder, package in NPM_PACKAGES.items():
        (packages / folder).mkdir(parents=True, exist_ok=True)
        archive = run("npm", "pack", "--silent", package, cwd=packages).strip()
        run("tar", "xf", archive, "-C", folder, "--strip-components", 1, cwd=packages)
    run("cargo", "info", "@".join(VELLO), cwd=HOME)
    registry = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "registry/src"
    unpacked = next(registry.glob("*/" + "-".join(VELLO)))
    shutil.copytree(unpacked, packages / "vello", dirs_exist_ok=True)
    with_naga = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    progress(run("node", SOURCES / "corpus.mjs", packages, corpus, env=with_naga).rstrip())


def dump_nir(nir: Path) -> None:
    for suite in sorted((HOME / "corpus").iterdir()):
        (nir / suite.name).mkdir(parents=True)
        run(BIN / "mesa-stats", "--dump", nir / suite.name, *sorted(suite.glob("*.spv")))
    # A compute shader is optimized on a copy, which only the debug log shows.
    for module in (HOME / "corpus/vello").glob("*.spv"):
        log = attempt(BIN / "mesa-stats", module, env={**os.environ, "INTEL_DEBUG": "cs"}).stderr
        final = re.search(r"^NIR \(final form\).*?\n(.*?^}.*?\n)", log, re.MULTILINE | re.DOTALL)
        if not final:
            raise Failure(f"Mesa's log of {module} has no final NIR")
        (nir / "vello" / f"{module.name}.nir").write_text(final[1])
