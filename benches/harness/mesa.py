"""Mesa's Intel compiler, spirv-val and lavapipe as judges of SPIR-V modules."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from .peers import BIN
from .process import Failure, attempt


@dataclass(frozen=True)
class Counts:
    instructions: int
    cycles: int


@dataclass
class Compiled:
    """What Mesa made of one module."""

    stage: str
    cpu_seconds: float  # Of all widths together.
    widths: dict[int, Counts] = field(default_factory=dict)


def compile_all(folder: Path, names: list[str], target: str) -> dict[str, Compiled]:
    """Leaves out the modules that Mesa refuses."""
    result = attempt(BIN / "mesa-stats", "--gpu", target, *names, cwd=folder)
    if result.returncode == 2:
        raise Failure(result.stderr.strip())
    compiled: dict[str, Compiled] = {}
    if result.returncode not in (0, 1):
        # One module brought the driver down: keep the others.
        for name in names if len(names) > 1 else []:
            compiled |= compile_all(folder, [name], target)
        return compiled
    for row in csv.DictReader(result.stdout.splitlines(), delimiter="\t"):
        first = Compiled(row["stage"], float(row["compile_ms"]) / 1000)
        counts = Counts(int(row["instructions"]), int(row["cycles"]))
        compiled.setdefault(row["shader"], first).widths[int(row["simd"])] = counts
    return compiled


def is_valid(module: Path) -> bool:
    check = attempt("spirv-val", "--target-env", "vulkan1.3", "--scalar-block-layout", module)
    return check.returncode == 0


def picture_fault(before: Path, after: Path) -> str | None:
    """Nothing can be said of a shader that lavapipe cannot draw in the first place."""
    if before.read_bytes() == after.read_bytes():
        return None
    picture = attempt(BIN / "render-diff", before, after)
    if picture.returncode and not attempt(BIN / "render-diff", before, before).returncode:
        return picture.stdout.strip() or "it does not render"
    return None


@dataclass
class Verdict:
    """A folder of rewritten modules against the originals."""

    # Before and after, at the narrowest width that both have.
    pairs: list[tuple[Counts, Counts]] = field(default_factory=list)
    narrowed: int = 0
    faults: list[str] = field(default_factory=list)


def judge(
    before: Path, old: dict[str, Compiled], after: Path, target: str, render: bool
) -> Verdict:
    new = compile_all(after, list(old), target)
    verdict = Verdict()
    for name, original in old.items():
        fault = None
        if not (after / name).exists():
            fault = "it is missing"
        elif not is_valid(after / name) and is_valid(before / name):
            fault = "spirv-val rejects it"
        elif name not in new:
            fault = "Mesa does not compile it"
        elif render and original.stage == "FS":
            fault = picture_fault(before / name, after / name)
        if fault:
            verdict.faults.append(f"{name}: {fault}")
            continue
        widths = new[name].widths
        verdict.narrowed += max(widths) < max(original.widths)
        if shared := widths.keys() & original.widths.keys():
            verdict.pairs.append((original.widths[min(shared)], widths[min(shared)]))
    return verdict
