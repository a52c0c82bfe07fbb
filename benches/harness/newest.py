"""The newest Mesa, SPIR-V tools and iga64, from Debian unstable.

They need its C library, so they are unpacked with it, run by its loader, and never installed.
"""

import platform
import re
import tempfile
from pathlib import Path

from .install import HOME, other_suites
from .process import Failure, run

ROOT = HOME / "newest"
LIBRARIES = ROOT / f"usr/lib/{platform.machine()}-linux-gnu"
PACKAGES = (
    "mesa-vulkan-drivers",
    "mesa-drm-shim",
    "spirv-tools",
    "glslang-tools",
    "glslc",
    "libigc-tools",
)
# For each GPU, Mesa's driver, and the kernel driver whose null device must be preloaded.
GPUS = {
    "tgl": ("intel", None),
    "lnl": ("intel", None),
    "navi21": ("radeon", "amdgpu"),
    "ada": ("nouveau", "nouveau"),
    "a740": ("freedreno", "freedreno"),
}


def unpack(root: Path) -> None:
    run("apt-get", "update")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "cache/archives/partial").mkdir(parents=True)
        (work / "status").touch()
        apt = ["apt-get", *other_suites(work, "sid")]
        apt += [f"-oDir::State::status={work}/status", f"-oDir::Cache={work}/cache"]
        run(*apt, "update")
        run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *PACKAGES)
        archives = sorted(work.glob("cache/archives/*.deb"))
        for archive in archives:
            run("dpkg", "-x", archive, root)
        (root / "versions").write_text("".join(run("dpkg-deb", "-W", own) for own in archives))


def lacks_a_package() -> bool:
    return not set(PACKAGES) <= set((ROOT / "versions").read_text().split())


def version(package: str) -> str:
    return str(re.findall(rf"(?m)^{package}\t([\d.]+)", (ROOT / "versions").read_text())[0])


def loader() -> list[str]:
    if not ROOT.exists():
        raise Failure("the newest Mesa is missing: run `benches/run.py mesa`")
    return [str(next(LIBRARIES.glob("ld-linux-*.so.?"))), "--library-path", str(LIBRARIES)]


def program(name: str) -> list[str]:
    return [*loader(), str(ROOT / "usr/bin" / name)]


def compiler(stats: Path, gpu: str) -> list[str]:
    """The command that runs `eggshade-stats` on this Mesa."""
    driver, kernel = GPUS[gpu]
    manifest = f"VK_DRIVER_FILES={ROOT}/usr/share/vulkan/icd.d/{driver}_icd.json"
    shim = ["--preload", f"{LIBRARIES}/lib{kernel}_noop_drm_shim.so"] if kernel else []
    return ["env", manifest, *loader(), *shim, str(stats), f"mesa:{gpu}"]
