"""What the tables share: the programs under test, the shaders, and Mesa's figures for them."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from . import mesa, peers
from .process import Failure, progress, run

ROOT = Path(__file__).resolve().parents[2]
EFFORTS = ("quick", "default", "max")
TARGETS = ("skl", "icl", "tgl", "dg2")
NIR_TARGET = "tgl"
GROUPS = {"float": ("paper", "three", "transitions"), "vello": ("vello",)}


def release_build(*selection: str) -> Path:
    progress(f"building {selection[-1]}")
    log = run("cargo", "build", "--release", "--message-format=json", *selection, cwd=ROOT)
    built = (json.loads(line).get("executable") for line in log.splitlines())
    return Path([path for path in built if path][-1])


@dataclass
class Bench:
    scratch: Path
    binary: Path | None
    every: int
    efforts: Sequence[str]
    targets: Sequence[str]
    largest: int
    render: bool
    # What eggshade got wrong. Any of it fails the run.
    faults: list[str] = field(default_factory=list)
    _compiled: dict[tuple[str, str], dict[str, mesa.Compiled]] = field(default_factory=dict)

    @cached_property
    def eggshade(self) -> Path:
        return self.binary.resolve() if self.binary else release_build("--bin", "eggshade")

    @cached_property
    def plain_egg(self) -> Path:
        if self.binary:
            return self.binary.resolve().parent / "examples/plain_egg"
        return release_build("--example", "plain_egg")

    def names(self, group: str) -> list[str]:
        """The sample's modules, relative to the corpus."""
        corpus = peers.set_up() / "corpus"
        modules = (module for suite in GROUPS[group] for module in (corpus / suite).glob("*.spv"))
        return sorted(str(module.relative_to(corpus)) for module in modules)[:: self.every]

    def nir(self, group: str) -> list[Path]:
        return [peers.HOME / "nir" / f"{name}.nir" for name in self.names(group)]

    def modules(self, group: str) -> Path:
        """A folder with the sample's modules and nothing else."""
        folder = self.scratch / group
        if not folder.exists():
            for name in self.names(group):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(peers.HOME / "corpus" / name, folder / name)
        return folder

    def compiled(self, group: str, target: str) -> dict[str, mesa.Compiled]:
        if (group, target) not in self._compiled:
            names = self.names(group)
            progress(f"Mesa: {len(names)} {group} shaders for {target}")
            compiled = mesa.compile_all(self.modules(group), names, target)
            if refused := [name for name in names if name not in compiled]:
                raise Failure(f"Mesa does not compile {', '.join(refused)} for {target}")
            self._compiled[group, target] = compiled
        return self._compiled[group, target]

    def mesa_seconds(self, group: str, target: str) -> float:
        return sum(shader.cpu_seconds for shader in self.compiled(group, target).values())
