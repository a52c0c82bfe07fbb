"""Installs the peers and builds the corpus. Each step is skipped when its result is there."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from . import newest, production
from .install import BIN, HOME, RENDER_DIFF, SOURCES, apt_install, make, other_suites
from .process import Failure, attempt, progress, run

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
    "/usr/share/vulkan/icd.d/intel_icd.json",
]
MESA_SERIES = "25.0."
NAGA = "naga-cli@30.0.1"
NPM_PACKAGES = {
    "gl-transitions": "gl-transitions@1.71.0",
    "paper": "@paper-design/shaders@0.0.80",
    "three": "three@0.188.0",
}
VELLO = "vello_shaders@0.12.1"
GLTF = "@khronosgroup/gltf-viewer@1.1.0"
LLAMA = "llama-cpp-sys-2@0.1.161"
MATERIALX = "materialx==1.39.5"
PACKAGES = HOME / "packages"


def set_up_mesa() -> None:
    install_mesa()
    if newest.ROOT.exists() and newest.lacks_a_package():
        shutil.rmtree(newest.ROOT)
    make(newest.ROOT, newest.unpack)


def set_up(stats: Path) -> Path:
    """Returns the folder that holds it all. `stats` is `eggshade-stats`."""
    install_programs()
    set_up_mesa()
    make(RENDER_DIFF, build_render_diff)
    make(HOME / "corpus", build_corpus)
    make(HOME / "production", build_production)
    make(HOME / "nir", lambda nir: dump_nir(nir, stats))
    return HOME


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
    with tempfile.TemporaryDirectory() as lists:
        suites = other_suites(Path(lists), "bookworm", "bookworm-updates", "bookworm-backports")
        apt_install(["--target-release=bookworm-backports", "mesa-vulkan-drivers"], *suites)


def build_render_diff(program: Path) -> None:
    header = program.with_name("screen.vert.h")
    run("glslangValidator", "-V", "--vn", "SCREEN_VERT", SOURCES / "screen.vert", "-o", header)
    sources = [SOURCES / name for name in ("module.c", "render_diff.c")]
    run("cc", "-O1", f"-I{header.parent}", *sources, "-lvulkan", "-lm", "-ldl", "-o", program)


def unpack_npm(package: str, folder: str) -> None:
    (PACKAGES / folder).mkdir(parents=True, exist_ok=True)
    archive = run("npm", "pack", "--silent", package, cwd=PACKAGES).strip()
    run("tar", "xf", archive, "-C", folder, "--strip-components", 1, cwd=PACKAGES)


def unpack_crate(crate: str, folder: str) -> None:
    run("cargo", "info", crate, cwd=HOME)
    registry = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "registry/src"
    unpacked = next(registry.glob("*/" + crate.replace("@", "-")))
    shutil.copytree(unpacked, PACKAGES / folder, dirs_exist_ok=True)


def build_production(folder: Path) -> None:
    unpack_npm(GLTF, "gltf")
    unpack_crate(LLAMA, "llama")
    pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--upgrade")
    run(*pip, "--target", PACKAGES / "materialx", MATERIALX)
    for name, build in production.SUITES.items():
        build(PACKAGES / name, folder / name)


def build_corpus(corpus: Path) -> None:
    if not (BIN / "naga").exists():
        run("cargo", "install", "--debug", "--locked", "--root", HOME, NAGA, cwd=HOME)
    for folder, package in NPM_PACKAGES.items():
        unpack_npm(package, folder)
    unpack_crate(VELLO, "vello")
    with_naga = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    progress(run("node", SOURCES / "corpus.mjs", PACKAGES, corpus, env=with_naga).rstrip())


def dump_nir(nir: Path, stats: Path) -> None:
    for suite in sorted((HOME / "corpus").iterdir()):
        (nir / suite.name).mkdir(parents=True)
        run(stats, "mesa:tgl", "--dump", nir / suite.name, *sorted(suite.glob("*.spv")))
    # A compute shader is optimized on a copy, which only the debug log shows.
    for module in (HOME / "corpus/vello").glob("*.spv"):
        log = attempt(stats, "mesa:tgl", module, env={**os.environ, "INTEL_DEBUG": "cs"}).stderr
        final = re.search(r"^NIR \(final form\).*?\n(.*?^}.*?\n)", log, re.MULTILINE | re.DOTALL)
        if not final:
            raise Failure(f"Mesa's log of {module} has no final NIR")
        (nir / "vello" / f"{module.name}.nir").write_text(final[1])
