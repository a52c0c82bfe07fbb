"""The tables of docs/benchmarks.md, a function each."""

import json
import shlex
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import codegen, glsl, mesa, modules, newest, synthetic
from .bench import NIR_TARGET, Bench
from .pages import markdown
from .process import Failure, Measured, Word, attempt, measure, progress, run

Record = dict[str, Any]
THREAD_RUNS = 3
STARTUP_RUNS = 51
DOUBLINGS = 10_000
SUGGESTIONS = 10


def optimize(bench: Bench, inputs: Sequence[Path], *options: Word, threads: int = 1) -> Measured:
    progress(f"eggshade opt -j {threads} {' '.join(map(str, options))}")
    return measure(bench.eggshade, "opt", *inputs, "-j", threads, *options)


def records(measured: Measured) -> list[Record]:
    return [json.loads(line) for line in measured.output.splitlines()]


def total_change(shaders: list[Record], figure: str) -> str:
    before, after = (sum(one[side][figure] for one in shaders) for side in ("before", "after"))
    return f"{after / before - 1:+.2%}"


def memory(measured: Measured) -> str:
    return f"{measured.peak_megabytes:.0f} MB"


def against_nir(bench: Bench, group: str, runs: dict[str, Measured]) -> str:
    mesa_seconds = bench.mesa_seconds(group)
    expected = len(bench.names(group))
    figures = ["cycles", "latency", "instructions"]
    rows = []
    for label, measured in runs.items():
        shaders = records(measured)
        if len(shaders) != expected:
            raise Failure(f"{label} gave {len(shaders)} results for {expected} shaders")
        gains = [one["before"]["cycles"] - one["after"]["cycles"] for one in shaders]
        rows.append(
            [
                label,
                *(total_change(shaders, figure) for figure in figures),
                sum(gain > 0 for gain in gains),
                sum(gain < 0 for gain in gains),
                f"{measured.cpu_seconds / mesa_seconds:.2f}x",
                memory(measured),
            ]
        )
    header = ["Search", *map(str.title, figures), "Better", "Worse", "Time over Mesa's", "Memory"]
    return f"{markdown(header, rows)}\n\n{expected} shaders; Mesa takes {mesa_seconds:.2f} s."


def each_effort(bench: Bench, group: str) -> str:
    runs = {
        f"`{effort}`": optimize(bench, bench.nir(group), "--format", "json", "--effort", effort)
        for effort in bench.efforts
    }
    return against_nir(bench, group, runs)


def efforts(bench: Bench) -> str:
    """Gain and time at each effort, on Mesa's optimized NIR of the float shaders."""
    return each_effort(bench, "float")


def vello(bench: Bench) -> str:
    """The same on vello's compute shaders."""
    return each_effort(bench, "vello")


def plain_egg(bench: Bench) -> str:
    """The same for one egg Runner and egg's tree extractor, with eggshade's rules."""
    program = bench.plain_egg
    progress("plain egg")
    measured = measure(program, *bench.nir("float"))
    regions, poisoned = (sum(r[key] for r in records(measured)) for key in ("regions", "poisoned"))
    table = against_nir(bench, "float", {"plain egg": measured})
    return f"{table} {poisoned} of {regions} regions made two constants equal and kept their input."


def scaling(bench: Bench) -> str:
    """Time and memory for one region of 1,000 to 100,000 operations, and for shared doublings."""
    sizes = [size for size in (1_000, 10_000, 100_000) if size <= bench.largest]
    programs = [("shader idioms", size, synthetic.region(size)) for size in sizes]
    chain = min(DOUBLINGS, bench.largest)
    for opcode in ("fadd", "iadd"):
        programs.append((f"`{opcode}` doublings", chain, synthetic.doublings(opcode, chain)))
    rows = []
    for label, size, text in programs:
        file = bench.scratch / "region.sexp"
        file.write_text(text)
        measured = optimize(bench, [file], "--format", "json")
        times = [f"{measured.cpu_seconds:.2f} s", f"{measured.cpu_seconds / size * 1e6:.0f} µs"]
        gain = total_change(records(measured), "cycles")
        rows.append([label, f"{size:,}", gain, *times, memory(measured)])
    return markdown(["Region", "Operations", "Cycles", "Time", "Per operation", "Memory"], rows)


def threads(bench: Bench) -> str:
    """Two threads against one on the float shaders, and whether the output is the same."""
    runs: dict[int, list[Measured]] = {1: [], 2: []}
    for _ in range(THREAD_RUNS):
        for count, measured in runs.items():
            measured.append(optimize(bench, bench.nir("float"), "--emit", "program", threads=count))
    walls = {count: statistics.median(m.wall_seconds for m in runs[count]) for count in runs}
    rows = []
    for count, wall in walls.items():
        same = all(measured.output == runs[1][0].output for measured in runs[count])
        if not same:
            bench.faults.append(f"the output of a run at -j {count} differs from the first one's")
        rows.append([count, f"{wall:.2f} s", f"{walls[1] / wall:.2f}x", "yes" if same else "NO"])
    return markdown(["Threads", "Wall time", "Speed", "Same output"], rows)


def startup(bench: Bench) -> str:
    """Wall time of a whole call that has next to nothing to do."""
    program, rows = bench.eggshade, []
    for call in (["--version"], ["opt", "-e", "(fadd (fmul a b) c)"]):
        seconds = []
        for _ in range(STARTUP_RUNS):
            start = time.perf_counter()
            run(program, *call)
            seconds.append(time.perf_counter() - start)
        rows.append(
            [f"`eggshade {shlex.join(call)}`", f"{statistics.median(seconds) * 1e3:.1f} ms"]
        )
    return markdown(["Call", "Median"], rows)


def back_end(bench: Bench) -> str:
    """Our code against Mesa's for the corpus's regions, without rewriting and with it."""
    header = ["Target", "Mesa's instructions", "`none`", "`default`"]
    header += ["Mesa's cycles", "`none`", "`default`"]
    rows, note = codegen.codegen_rows(bench)
    return f"{markdown(header, rows)}\n\n{note}"


def latency(bench: Bench) -> str:
    """The latency model on Mesa's own straight-line code, against Mesa's figure."""
    header = ["Target", "Programs", "Not read", "Exact", "Median error", "90th percentile", "Worst"]
    return markdown(header, codegen.latency_rows(bench))


def mesa_instructions(bench: Bench, program: str) -> int:
    source, module = bench.scratch / "side.vert", "side.spv"
    source.write_text(glsl.vertex_shader(program))
    run("glslangValidator", "-V", source, "-o", bench.scratch / module)
    compiler = newest.compiler(bench.stats, NIR_TARGET)
    (counts,) = mesa.compile_all(compiler, bench.scratch, [module])[module].widths.values()
    return counts.instructions


def newest_nir(bench: Bench) -> Path:
    """A folder with the newest Mesa's debug log of each module of the sample."""
    (folder, names), logs = modules.sample(bench), bench.scratch / "newest-nir"
    compiler = ["env", "INTEL_DEBUG=fs,vs,cs", *newest.compiler(bench.stats, NIR_TARGET)]
    progress(f"Mesa: the NIR of {len(names)} shaders")
    for name in names:
        (logs / name).parent.mkdir(parents=True, exist_ok=True)
        (logs / f"{name}.nir").write_text(attempt(*compiler, folder / name).stderr)
    return logs


def suggestions(bench: Bench) -> str:
    """The best rules of `eggshade suggest`, and Mesa's instructions for both sides of each."""
    corpus = newest_nir(bench)
    program = bench.eggshade
    progress("eggshade suggest")
    found = run(program, "suggest", corpus, "--top", SUGGESTIONS, "--z3", "z3", "--format", "json")
    rows = []
    for rule in json.loads(found)["rules"]:
        try:
            counts = [str(mesa_instructions(bench, side)) for side in rule["example"]]
        except glsl.Unwritable as opcode:
            counts = [f"no GLSL for `{opcode}`", ""]
        shaders = f"{rule['helped']} / {rule['hurt']}"
        rows.append([f"`{rule['mesa']}`", shaders, rule["cycles"], *counts])
    return markdown(["Rule", "Helped / hurt", "Cycles saved", "Mesa: left", "Mesa: right"], rows)


ALL: dict[str, Callable[[Bench], str]] = {
    table.__name__.replace("_", "-"): table
    for table in (
        modules.headline,
        modules.spirv,
        modules.suites,
        modules.drivers,
        modules.precompute,
        modules.moves,
        efforts,
        vello,
        plain_egg,
        scaling,
        threads,
        startup,
        back_end,
        latency,
        suggestions,
    )
}
