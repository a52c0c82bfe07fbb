"""The back end beside Mesa's code generator and cycle model. docs/backend.md has the method."""

import csv
import json
import os
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from . import glsl, newest
from .bench import GROUPS, Bench, release_build
from .mesa import Counts
from .process import Failure, Word, attempt, progress, run

Row = list[object]
FEWEST_OPERATIONS = 20
PLATFORMS = {"skl": "9", "icl": "11", "tgl": "12p1", "dg2": "12p71", "lnl": "2"}
# This target is measured against the newest Mesa, and only the newest iga64 reads its code.
XE2 = "lnl"
# An instruction as Mesa prints it: the opcode, the lanes and the operands.
INSTRUCTION = re.compile(r"^(?:\(\S+\) )?([a-z][\w.]*(?: \w+)?)\((\d+)\) +(.*?) *\{", re.MULTILINE)
# The same as the newest Mesa prints it, with the mask or predicate in place of the lanes.
XE2_INSTRUCTION = re.compile(r"^(\(\S+\))? +([a-z]\S*) \(\d+\) +([^{/\n]*)", re.MULTILINE)
# Mesa pads its code with a compacted `nop`, which iga64 cannot decode for Xe2.
XE2_PADDING = bytes.fromhex("6000002000000000")
CONTROL_FLOW = re.compile(r"\b(if|while|halt|jmpi) +\(")


def write_regions(bench: Bench, folder: Path) -> tuple[list[Path], int]:
    """A module for each distinct region that is large enough, and how many could not be written."""
    dumps = [dump for group in GROUPS for dump in bench.nir(group)]
    output = run(bench.eggshade, "opt", *dumps, "--effort", "none", "--format", "json")
    regions = (one["before"] for line in output.splitlines() for one in json.loads(line)["regions"])
    sources, unwritable = [], 0
    for region in (text for text in regions if glsl.count_operations(text) >= FEWEST_OPERATIONS):
        try:
            sources.append(glsl.vertex_shader(region))
        except glsl.Unwritable:
            unwritable += 1
    modules = []
    progress(f"glslang: {len(set(sources))} regions")
    for number, source in enumerate(dict.fromkeys(sources)):
        shader, module = folder / f"{number}.vert", folder / f"{number}.spv"
        shader.write_text(source)
        run("glslangValidator", "-V", shader, "-o", module)
        modules.append(module)
    return modules, unwritable


def busy_cycles(opcode: str, types: list[str], target: str) -> int:
    """For a SIMD8 instruction on 32 bits or fewer."""
    if opcode.startswith("math"):
        return 26 if "int" in opcode else 8 if "pow" in opcode else 4
    full_multiply = target == "skl" and opcode == "mul" and set(types) <= {"D", "UD"}
    return 4 if opcode.startswith("lrp") or full_multiply else 2


def arithmetic(assembly: str, target: str) -> Counts:
    """Leaves out messages, waits, and the plain copies that put messages together."""
    cycles = []
    for opcode, lanes, operands in INSTRUCTION.findall(assembly):
        operands = re.sub(r"/\*.*?\*/", "", operands)
        types = re.findall(r"(?:U?[BWDQ]|[HDV]?F)\b", operands)
        plain = not re.search(r"-g|\(abs\)|<\d+,\d+,[24]>", operands) and len(set(types)) == 1
        loads_constant = lanes == "1" and not re.search(r" g\d", operands)
        copy = opcode == "mov" and plain and not loads_constant
        if not (copy or opcode.startswith(("send", "sync", "nop"))):
            cycles.append(busy_cycles(opcode, types, target))
    return Counts(len(cycles), sum(cycles))


def xe2_arithmetic(assembly: str) -> Counts:
    """As `arithmetic`, for SIMD16 code from the newest Mesa, which leaves out the type `ud`."""
    cycles = []
    for mask, opcode, operands in XE2_INSTRUCTION.findall(assembly):
        types = {word.partition(":")[2].lstrip("u") or "d" for word in operands.split()}
        plain = not re.search(r"-r|\(abs\)|<[248]>", operands) and len(types) == 1
        loads_constant = mask == "(W)" and not re.search(r" r\d", operands)
        copy = opcode == "mov" and plain and not loads_constant
        if not (copy or opcode.startswith(("send", "sync", "nop"))):
            cycles.append(8 if opcode.startswith("math") else 4)
    return Counts(len(cycles), sum(cycles))


def with_plain_stores(nir: str) -> str:
    """The newest Mesa has turned each store into a message. Its address is not the region's work,
    and as it names no slot, eggshade would take it for the position and keep its bits."""
    plain = r"@store_output (\1) (io location=VARYING_SLOT_VAR0)"
    return re.sub(r"@store_urb_lsc_intel \((%\d+).*", plain, nir)


def compiler(bench: Bench, target: str) -> list[Word]:
    if target == XE2:
        return [*newest.compiler(bench.stats, target)]
    return [bench.stats, f"mesa:{target}"]


def mesa_counts(bench: Bench, modules: list[Path], target: str, dumps: Path) -> list[Counts]:
    """Also leaves the NIR of each module in `dumps`."""
    command = [*compiler(bench, target), "--dump", dumps, *modules]
    if target == XE2:
        # The newest Mesa gives its assembly only in the debug log.
        log = attempt("env", "INTEL_DEBUG=vs", *command).stderr
        listings = re.findall(r"^Native code for .*?\bEOT\b", log, re.MULTILINE | re.DOTALL)
        for dump in dumps.glob("*.nir"):
            dump.write_text(with_plain_stores(dump.read_text()))
        return [xe2_arithmetic(code) for code in listings]
    run(*command)
    return [arithmetic(code.read_text(), target) for code in dumps.glob("*.simd8.asm")]


def codegen_row(bench: Bench, modules: list[Path], target: str) -> Row:
    progress(f"Mesa and eggshade: {len(modules)} regions for {target}")
    dumps = modules[0].parent / target
    dumps.mkdir()
    theirs = mesa_counts(bench, modules, target, dumps)
    output = run(bench.eggshade, "opt", dumps, "--target", target, "--format", "json")
    ours = [json.loads(line) for line in output.splitlines()]
    if not len(theirs) == len(ours) == len(modules):
        raise Failure(f"{len(modules)} regions gave {len(theirs)} and {len(ours)} results")
    row: Row = [target]
    for figure in ("instructions", "cycles"):
        total = sum(getattr(counts, figure) for counts in theirs)
        sums = (sum(shader[side][figure] for shader in ours) for side in ("before", "after"))
        row += [f"{total:,}", *(f"{own / total - 1:+.1%}" for own in sums)]
    return row


def codegen_rows(bench: Bench) -> tuple[list[Row], str]:
    folder = bench.scratch / "regions"
    folder.mkdir()
    modules, unwritable = write_regions(bench, folder)
    if not modules:
        raise Failure("the sample has no region that is large enough")
    rows = [codegen_row(bench, modules, target) for target in bench.targets]
    return rows, f"{len(modules)} regions; {unwritable} more could not be written in GLSL."


def timed_alike(disassembly: str) -> str:
    """Respells what eggshade never emits as something that takes the same time."""
    code = re.sub(r"pln( .*:f +)(\S+:f)", r"lrp\1\2 \2", disassembly)
    code = re.sub(r"\(W\)( +mov .* null\S+) +(f[01]\.[01])\S+", r"(W&\2)\1 0:ud", code)
    return re.sub(r"0x[0-9A-F]+:(u?v|vf)\b", "0:uw", code)


def straight_code(
    bench: Bench, module: Path, target: str, folder: Path
) -> Iterator[tuple[str, int]]:
    """Mesa's code at each width, with its cycle count, where that has no control flow."""
    folder.mkdir(parents=True)
    dumping = {**os.environ, "INTEL_SHADER_BIN_DUMP_PATH": str(folder)}
    table = run(*compiler(bench, target), module, env=dumping).splitlines()
    cycles = {row["simd"]: int(row["cycles"]) for row in csv.DictReader(table, delimiter="\t")}
    iga64 = newest.program("iga64") if target == XE2 else ["iga64"]
    for binary in sorted(folder.iterdir()):
        if target == XE2:
            binary.write_bytes(binary.read_bytes().removesuffix(XE2_PADDING))
        listing = attempt(*iga64, "-d", f"-p={PLATFORMS[target]}", binary)
        end = re.search(r"\((\d+)\|M(\d+)\).*EOT", listing.stdout)
        whole = end and end[2] == "0" and not listing.returncode
        if end and whole and not CONTROL_FLOW.search(listing.stdout):
            yield timed_alike(listing.stdout), cycles[end[1]]


def latency_row(bench: Bench, timer: Path, names: list[str], target: str) -> Row:
    progress(f"Mesa: {len(names)} straight-line shaders for {target}")
    folder = bench.scratch / f"latency-{target}"
    files: list[Path] = []
    theirs = []
    for name in names:
        for code, cycles in straight_code(
            bench, bench.home / "corpus" / name, target, folder / name
        ):
            files.append(folder / f"{len(files)}.asm")
            files[-1].write_text(code)
            theirs.append(cycles)
    pairs = zip(run(timer, target, *files).splitlines(), theirs, strict=True)
    errors = sorted(abs(int(ours) / cycles - 1) for ours, cycles in pairs if ours.isdigit())
    if not errors:
        raise Failure(f"the sample has no straight-line code for {target}")
    spread = [statistics.median(errors), errors[len(errors) * 9 // 10], errors[-1]]
    counts = [len(errors), len(files) - len(errors), errors.count(0)]
    return [target, *counts, *(f"{error:.1%}" for error in spread)]


def latency_rows(bench: Bench) -> list[Row]:
    beside = bench.binary and bench.binary.resolve().parent / "examples/latency"
    timer = beside or release_build("--example", "latency")
    dumps = zip(bench.names("float"), bench.nir("float"), strict=True)
    names = [name for name, dump in dumps if not re.search(r"\b(if %|loop \{)", dump.read_text())]
    return [latency_row(bench, timer, names, target) for target in bench.targets]
