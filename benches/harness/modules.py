"""The tables about SPIR-V modules, as the newest Mesa judges them. Each run is made once."""

import json
import math
import shlex
import shutil
import statistics
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import mesa, newest
from .bench import Bench
from .pages import Row, markdown
from .process import Failure, attempt, children_cpu_seconds, progress, run

SUITES = {
    "corpus": ("transitions", "paper", "three"),
    "production": ("gltf", "llama", "materialx"),
}
# The sets of drivers that are asked together.
PANELS = (("tgl",), ("tgl", "navi21", "ada"))
MOVES = ("gather-bits", "expand", "regroup", "chain-tests", "group-invariants", "reuse-outer")
FIGURES = ["Instructions", "Helped / hurt", "Cycles per lane", "Helped / hurt"]
HARM = ["Over 5% slower", "Slowest", "Worse"]


@dataclass(frozen=True)
class Run:
    """A folder of rewritten modules."""

    label: str
    folder: Path
    cpu_seconds: float
    records: str = ""


def spec(bench: Bench, gpu: str) -> str:
    """What `--driver` takes for the newest Mesa."""
    return "command:" + shlex.join(newest.compiler(bench.stats, gpu))


@cache
def sample(bench: Bench) -> tuple[Path, list[str]]:
    """A folder with the sample's modules, and their paths in it."""
    folder = bench.scratch / "modules"
    suites = [bench.home / place / suite for place, some in SUITES.items() for suite in some]
    modules = [module for suite in suites for module in sorted(suite.glob("*.spv"))]
    names = []
    for module in modules[:: bench.every]:
        names.append(f"{module.parent.name}/{module.name}")
        (folder / module.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(module, folder / names[-1])
    return folder, names


@cache
def originals(bench: Bench, gpu: str) -> tuple[dict[str, mesa.Compiled], float]:
    """What Mesa makes of the sample, and its CPU time."""
    (folder, names), start = sample(bench), children_cpu_seconds()
    progress(f"Mesa: {len(names)} shaders for {gpu}")
    compiled = mesa.compile_all(newest.compiler(bench.stats, gpu), folder, names)
    if not compiled:
        raise Failure(f"Mesa compiles no shader for {gpu}")
    return compiled, children_cpu_seconds() - start


@cache
def eggshade(bench: Bench, panel: tuple[str, ...], *options: str) -> Run:
    label = f"eggshade, asking {', '.join(panel)}" if panel else "eggshade"
    label += f" `{' '.join(options)}`" if options else ""
    before, folder = sample(bench)[0], bench.scratch / label
    flags = [*options, *(word for gpu in panel for word in ("--driver", spec(bench, gpu)))]
    progress(label)
    start = children_cpu_seconds()
    records = run(bench.eggshade, "opt", before, "-o", folder, "--format", "json", *flags)
    done = Run(label, folder, children_cpu_seconds() - start, records)
    bench.faults += [f"{label}: {name}: {why}" for name, why in faults(bench, done).items()]
    return done


@cache
def spirv_opt(bench: Bench) -> Run:
    (before, names), folder = sample(bench), bench.scratch / "spirv-opt"
    progress("spirv-opt -O")
    start = children_cpu_seconds()
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        flags = ("-O", "--scalar-block-layout")
        program = newest.program("spirv-opt")
        # It refuses a few modules that drivers take, and a build would then ship the input.
        if attempt(*program, *flags, before / name, "-o", folder / name).returncode:
            progress(f"spirv-opt refuses {name}")
            shutil.copy(before / name, folder / name)
    return Run("`spirv-opt -O`", folder, children_cpu_seconds() - start)


@cache
def faults(bench: Bench, done: Run) -> dict[str, str]:
    before, names = sample(bench)
    progress(f"checking {done.label}")
    found = {
        name: mesa.fault(before / name, done.folder / name, bench.render and ".frag" in name)
        for name in names
    }
    return {name: why for name, why in found.items() if why}


@cache
def changes(bench: Bench, done: Run, gpu: str) -> dict[str, mesa.Change]:
    """For each shader that Mesa compiles and that has no fault."""
    before, (old, _) = sample(bench)[0], originals(bench, gpu)
    sound = [name for name in old if name not in faults(bench, done)]
    changed = [
        own for own in sound if (before / own).read_bytes() != (done.folder / own).read_bytes()
    ]
    progress(f"Mesa: {done.label} for {gpu}")
    new = mesa.compile_all(newest.compiler(bench.stats, gpu), done.folder, changed)
    if refused := [name for name in changed if name not in new]:
        raise Failure(f"{done.label}: Mesa does not compile {', '.join(refused)} for {gpu}")
    return {name: mesa.compare(old[name], new.get(name, old[name])) for name in sound}


def mean_change(pairs: Iterable[tuple[float, float]]) -> list[str]:
    ratios = [after / before for before, after in pairs if before and after]
    helped, hurt = sum(own < 1 for own in ratios), sum(own > 1 for own in ratios)
    mean = math.expm1(statistics.fmean(map(math.log, ratios or [1])))
    return [f"{mean:+.2%}", f"{helped} / {hurt}"]


def figures(some: Collection[mesa.Change]) -> list[str]:
    comparable = [own for own in some if own.is_comparable]
    instructions = mean_change(own.instructions for own in comparable)
    return instructions + mean_change(own.cycles_per_lane for own in comparable)


def harm(some: Collection[mesa.Change]) -> Row:
    pairs = [own.cycles_per_lane for own in some if own.is_comparable]
    losses = [after / before - 1 for before, after in pairs if before]
    slower = sum(loss > 0.05 for loss in losses)
    return [slower, f"{max(losses, default=0):+.0%}", sum(own.is_worse for own in some)]


def time_over_mesa(bench: Bench, done: Run, gpus: Iterable[str]) -> str:
    return f"{done.cpu_seconds / sum(originals(bench, gpu)[1] for gpu in gpus):.1f}x"


def caption(bench: Bench) -> str:
    pictures = "" if bench.render else " Pictures were not compared."
    mesa_version = newest.version("mesa-vulkan-drivers")
    return f"{len(sample(bench)[1])} shaders, judged by Mesa {mesa_version}.{pictures}"


def headline(bench: Bench) -> str:
    """The README's table: Mesa's counts for Tiger Lake, with a driver and without."""
    rows = []
    for done in (eggshade(bench, ("tgl",)), eggshade(bench, ()), spirv_opt(bench)):
        some = changes(bench, done, "tgl").values()
        times = time_over_mesa(bench, done, ["tgl"])
        rows.append([done.label, *figures(some)[::2], harm(some)[-1], times])
    header = ["Rewriter", *FIGURES[::2], "Shaders that are worse", "Time over Mesa's own compile"]
    return f"{markdown(header, rows)}\n\n{caption(bench)}"


def spirv(bench: Bench) -> str:
    """Mesa's counts on each GPU, for eggshade without a driver and for spirv-opt."""
    rows = []
    for gpu in bench.gpus:
        for done in (eggshade(bench, ()), spirv_opt(bench)):
            some = changes(bench, done, gpu).values()
            rows.append([gpu, done.label, *figures(some), *harm(some), len(faults(bench, done))])
    table = markdown(["GPU", "Rewriter", *FIGURES, *HARM, "Faults"], rows)
    return f"{table}\n\n{caption(bench)} spirv-opt is {newest.version('spirv-tools')}."


def suites(bench: Bench) -> str:
    """Each suite on Tiger Lake without a driver, with the change that eggshade expected."""
    done, rows = eggshade(bench, ()), []
    expected = {}
    for record in map(json.loads, done.records.splitlines()):
        before, after = (record["expected"][side]["instructions"] for side in ("before", "after"))
        expected[str(Path(record["name"]).relative_to(sample(bench)[0]))] = (before, after)
    for suite in [*(suite for some in SUITES.values() for suite in some), ""]:
        own = {n: c for n, c in changes(bench, done, "tgl").items() if n.startswith(suite)}
        estimate = mean_change(expected[name] for name in own)[0]
        rows.append([suite or "all", len(own), estimate, *figures(own.values())])
    return markdown(["Suite", "Shaders", "Expected instructions", *FIGURES], rows)


def moves(bench: Bench) -> str:
    """What the modules lose on Tiger Lake, without a driver, when a move is left out."""
    rows = []
    for left_out in ((), *((move,) for move in MOVES), MOVES):
        done = eggshade(bench, (), *(word for move in left_out for word in ("--disable", move)))
        label = f"`{left_out[0]}`" if len(left_out) == 1 else "All" if left_out else "Nothing"
        rows.append([label, *figures(changes(bench, done, "tgl").values())])
    return f"{markdown(['Left out', *FIGURES], rows)}\n\n{caption(bench)}"


def drivers(bench: Bench) -> str:
    """The same with `--driver`: for one GPU, and for three at once."""
    rows = []
    for panel in (panel for panel in PANELS if set(panel) <= set(bench.gpus)):
        done = eggshade(bench, panel)
        for gpu in panel:
            some = changes(bench, done, gpu).values()
            worse, times = harm(some)[-1], time_over_mesa(bench, done, panel)
            bench.faults += [f"{done.label}: {worse} are worse on {gpu}"] if worse else []
            rows.append([", ".join(panel), gpu, *figures(some), worse, times])
    header = ["Drivers asked", "GPU", *FIGURES, "Worse", "Time over Mesa's"]
    return f"{markdown(header, rows)}\n\n{caption(bench)}"


def precompute(bench: Bench) -> str:
    """Mesa's counts with `--precompute` and without, and what the host then does."""
    moved, rows = eggshade(bench, (), "--precompute", "3.0"), []
    for gpu in (gpu for gpu in PANELS[-1] if gpu in bench.gpus):
        for done in (eggshade(bench, ()), moved):
            some = changes(bench, done, gpu).values()
            rows.append([gpu, done.label, *figures(some), *harm(some), len(faults(bench, done))])
    blocks = [json.loads(line)["precompute"] for line in moved.records.splitlines()]
    blocks = [block for block in blocks if block["bytes"]]
    size, work = ([own[key] for own in blocks] or [0] for key in ("bytes", "operations"))
    return (
        f"{markdown(['GPU', 'Rewriter', *FIGURES, *HARM, 'Faults'], rows)}\n\n{caption(bench)} "
        f"{len(blocks)} gain a block. The median block has {statistics.median(size):.0f} bytes and "
        f"takes the host {statistics.median(work):.0f} operations; the most is {max(work)}."
    )
