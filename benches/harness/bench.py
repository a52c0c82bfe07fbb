"""What the tables share: the programs under test, the shaders, and Mesa's figures for them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from . import mesa, peers
from .process import Failure, children_cpu_seconds, progress, run

ROOT = Path(__file__).resolve().parents[2]
EFFORTS = ("quick", "default", "max")
TARGETS = ("skl", "icl", "tgl", "dg2", "lnl")
NIR_TARGET = "tgl"
# The suites of the corpus whose NIR is measured.
GROUPS = {"float": ("paper", "three", "transitions"), "vello": ("vello",)}


def release_build(*selection: str) -> Path:
    progress(f"building {selection[-1]}")
    log = run("cargo", "build", "--release", "--message-format=json", *selection, cwd=ROOT)
    built = (json.loads(line).get("executable") for line in log.splitlines())
    return Path([path for path in built if path][-1])


@dataclass(eq=False)
class Bench:
    scratch: Path
    binary: Path | None
    every: int
    efforts: Sequence[str]
    targets: Sequence[str]
    gpus: Sequence[str]
    largest: int
    render: bool
    # What eggshade got wrong. Any of it fails the run.
    faults: list[str] = field(default_factory=list)

    @cached_property
    def eggshade(self) -> Path:
        return self.binary.resolve() if self.binary else release_build("--bin", "eggshade")

    @cached_property
    def stats(self) -> Path:
        if self.binary:
            return self.eggshade.with_name("eggshade-stats")
        return release_build("--bin", "eggshade-stats")

    @cached_property
    def home(self) -> Path:
        return peers.set_up(self.stats)

    @cached_property
    def plain_egg(self) -> Path:
        if self.binary:
            return self.binary.resolve().parent / "examples/plain_egg"
        return release_build("--example", "plain_egg")

    def names(self, group: str) -> list[str]:
        """The sample's modules, relative to the corpus."""
        corpus = self.home / "corpus"
        modules = (module for suite in GROUPS[group] for module in (corpus / suite).glob("*.spv"))
        return sorted(str(module.relative_to(corpus)) for module in modules)[:: self.every]

    def nir(self, group: str) -> list[Path]:
        return [self.home / "nir" / f"{name}.nir" for name in self.names(group)]

    def mesa_seconds(self, group: str) -> float:
        """The CPU time that the installed Mesa takes for the sample."""
        names, start = self.names(group), children_cpu_seconds()
        progress(f"Mesa: {len(names)} {group} shaders")
        compiled = mesa.compile_all([self.stats, f"mesa:{NIR_TARGET}"], self.home / "corpus", names)
        if refused := [name for name in names if name not in compiled]:
            raise Failure(f"Mesa does not compile {', '.join(refused)}")
        return children_cpu_seconds() - start
