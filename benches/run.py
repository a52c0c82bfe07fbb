#!/usr/bin/env python3
"""Measures eggshade beside Mesa's compilers and spirv-opt, and prints Markdown tables.

The first run installs the peers and downloads the corpus. docs/benchmarks.md gives the method.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import modules, newest, pages, peers, tables
from harness.bench import EFFORTS, TARGETS, Bench
from harness.process import Failure


def positive(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above zero")
    return int(text)


def arguments() -> argparse.Namespace:
    steps = {
        "setup": "Only installs the peers, and prints their folder.",
        "mesa": "Only installs Mesa, and unpacks the newest.",
        "spec": "Only prints what `--driver` takes for the newest Mesa, on the first `--gpu`.",
        "iga64": "Only prints the command that runs the newest iga64, a word a line.",
    }
    steps |= {name: table.__doc__ or "" for name, table in tables.ALL.items()}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="tables:\n" + "\n".join(f"  {name:12}{about}" for name, about in steps.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("tables", nargs="*", metavar="TABLE", help="the tables to print (default: all)")
    add("--every", type=positive, default=1, metavar="N", help="take every Nth shader only")
    add("--effort", action="append", choices=EFFORTS, help="only this effort; may be repeated")
    add("--target", action="append", choices=TARGETS, help="the back end's target; likewise")
    add("--gpu", action="append", choices=newest.GPUS, help="judge modules for this GPU; likewise")
    add("--write", action="store_true", help="put the tables in the manual, where it marks a place")
    add("--largest", type=positive, default=100_000, metavar="N", help="where `scaling` stops")
    add("--no-render", action="store_true", help="do not compare pictures")
    add("--binary", type=Path, help="measure this eggshade instead of a fresh release build")
    args = parser.parse_args()
    for name in args.tables:
        if name not in steps:
            parser.error(f"there is no table '{name}'; choose from {', '.join(steps)}")
    return args


def main() -> int:
    args = arguments()
    with tempfile.TemporaryDirectory(prefix="eggshade-bench-") as scratch:
        bench = Bench(
            scratch=Path(scratch),
            binary=args.binary,
            every=args.every,
            efforts=args.effort or EFFORTS,
            targets=args.target or TARGETS,
            gpus=args.gpu or list(newest.GPUS),
            largest=args.largest,
            render=not args.no_render,
        )
        try:
            for name in args.tables or tables.ALL:
                if name == "setup":
                    print(bench.home)
                elif name == "mesa":
                    peers.set_up_mesa()
                elif name == "spec":
                    print(modules.spec(bench, bench.gpus[0]))
                elif name == "iga64":
                    print(*newest.program("iga64"), sep="\n")
                else:
                    table = tables.ALL[name](bench)
                    print(f"### {name}\n\n{table}\n", flush=True)
                    if args.write:
                        pages.replace(name, table)
        except Failure as failure:
            bench.faults.append(str(failure))
    for fault in bench.faults:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if bench.faults else 0


if __name__ == "__main__":
    sys.exit(main())
