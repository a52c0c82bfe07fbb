"""Mesa's compilers, spirv-val and lavapipe as judges of SPIR-V modules."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import newest
from .install import RENDER_DIFF
from .process import Failure, Word, attempt, run


@dataclass(frozen=True)
class Counts:
    instructions: int
    cycles: int
    spills: int = 0
    waves: int = 0
    loops: int = 0


@dataclass
class Compiled:
    """What Mesa made of one module."""

    stage: str
    widths: dict[int, Counts] = field(default_factory=dict)

    @property
    def cycles_per_lane(self) -> float:
        return min(counts.cycles / lanes for lanes, counts in self.widths.items())


def compile_all(compiler: Sequence[Word], folder: Path, names: list[str]) -> dict[str, Compiled]:
    """Leaves out the modules that Mesa refuses."""
    result = attempt(*compiler, *names, cwd=folder)
    if result.returncode == 2:
        raise Failure(result.stderr.strip())
    compiled: dict[str, Compiled] = {}
    if result.returncode not in (0, 1):
        # One module brought the driver down: keep the others.
        for name in names if len(names) > 1 else []:
            compiled |= compile_all(compiler, folder, [name])
        return compiled
    for row in csv.DictReader(result.stdout.splitlines(), delimiter="\t"):
        counts = Counts(*(int(row[column]) for column in Counts.__annotations__))
        compiled.setdefault(row["shader"], Compiled(row["stage"])).widths[int(row["simd"])] = counts
    return compiled


def is_valid(module: Path) -> bool:
    flags = ("--target-env", "vulkan1.3", "--scalar-block-layout")
    return attempt(*newest.program("spirv-val"), *flags, module).returncode == 0


def host_flags(module: Path) -> list[Word]:
    """Compiles the C that fills a module's precomputed block, if it has one, for render-diff."""
    header = module.with_suffix(".h")
    text = header.read_text() if header.exists() else ""
    if "words[" not in text:
        return []
    name = re.findall(r"static inline void (\w+)\(", text)[0]
    places = re.findall(r"_size, // (?:set (\d+), binding (\d+)|push constants)", text)
    blocks = [f"block({s}, {b}), 1 << 16, " if s else "block(-1, 0), 256, " for s, b in places]
    out = f"block({name.upper()}_SET, {name.upper()}_BINDING)"
    source, library = module.with_suffix(".c"), module.with_suffix(".so")
    call = f"{name}({''.join(blocks)}{out});"
    source.write_text(f"{text}void precompute(char *(*block)(int, int)) {{ {call} }}\n")
    strict = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")
    run("cc", *strict, "-shared", "-fPIC", source, "-lm", "-o", library)
    return ["--host", library]


def fault(before: Path, after: Path, render: bool) -> str | None:
    """What is wrong with a rewritten module, if the same is not wrong with the original."""
    if not after.exists():
        return "it is missing"
    if before.read_bytes() == after.read_bytes():
        return None
    if not is_valid(after) and is_valid(before):
        return "spirv-val rejects it"
    picture = attempt(RENDER_DIFF, *host_flags(after), before, after) if render else None
    if picture and picture.returncode and not attempt(RENDER_DIFF, before, before).returncode:
        return picture.stdout.strip() or "it does not render"
    return None


@dataclass(frozen=True)
class Change:
    """Two forms of a module, at the narrowest width that both have."""

    instructions: tuple[float, float]
    cycles_per_lane: tuple[float, float]
    is_worse: bool
    # Once Mesa has unrolled other loops, its figures cannot be compared.
    is_comparable: bool


def compare(old: Compiled, new: Compiled) -> Change:
    per_lane = (old.cycles_per_lane, new.cycles_per_lane)
    shared = old.widths.keys() & new.widths.keys()
    if not shared:
        return Change((0, 0), per_lane, is_worse=True, is_comparable=False)
    a, b = old.widths[min(shared)], new.widths[min(shared)]
    more = b.instructions > a.instructions or per_lane[1] > per_lane[0] or b.spills > a.spills
    return Change(
        (a.instructions, b.instructions), per_lane, more or b.waves < a.waves, a.loops == b.loops
    )
