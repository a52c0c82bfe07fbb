"""Running other programs, and measuring them."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

Word = str | int | Path
QUOTED_CHARACTERS = 2000


class Failure(Exception):
    """A step that the benchmark cannot do without went wrong."""


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def attempt(
    *command: Word, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a program that may well fail."""
    words = [str(word) for word in command]
    try:
        return subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    except OSError as error:
        raise Failure(f"cannot run {words[0]}: {error.strerror}") from error


def run(*command: Word, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Runs a program that must succeed, and returns what it printed."""
    result = attempt(*command, cwd=cwd, env=env)
    if result.returncode:
        call = " ".join(result.args)[:QUOTED_CHARACTERS]
        complaint = (result.stderr or result.stdout)[-QUOTED_CHARACTERS:]
        raise Failure(f"`{call}` ended with status {result.returncode}:\n{complaint}")
    return result.stdout


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Measured:
    """One whole process, from its start to its exit."""

    output: str
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


def measure(*command: Word) -> Measured:
    # A child inherits its parent's peak memory, so the small `time` stands between us and it.
    with tempfile.NamedTemporaryFile("r") as peak:
        cpu, wall = children_cpu_seconds(), time.perf_counter()
        output = run("time", "--format=%M", "--output", peak.name, *command)
        cpu, wall = children_cpu_seconds() - cpu, time.perf_counter() - wall
        return Measured(output, cpu, wall, int(peak.read()) * 1024 / 1e6)
