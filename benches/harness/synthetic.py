"""Programs of any size, in the text format."""

import random

INPUTS = 24
RECENT = 32
# What shaders are made of. Each stays within [-1, 1] when a, b and c do, so that a long chain of
# them never overflows; j and k are constants.
IDIOMS = [
    "(fadd (fmul {a} (fadd 1.0 (fneg {j}))) (fmul {b} {j}))",
    "(fsat (fadd (fadd (fmul {a} {b}) (fmul {c} {j})) {k}))",
    "(fmul (fmul {a} {j}) (fmul {b} {k}))",
    "(fmul (fadd (fmul {a} {b}) (fmul {a} {c})) 0.5)",
    "(bcsel (flt (fadd {a} {b}) 0.0) {c} {j})",
    "(fmax (fmin (fmul (fadd {a} {j}) {k}) {b}) (fneg {c}))",
    "(fmul (fsqrt (fadd (fmul {a} {a}) (fmul {b} {b}))) (fmul {j} 0.5))",
]


def region(operations: int) -> str:
    """One region of about this many operations, in which each value feeds a few later ones."""
    rng = random.Random(0)
    values = [f"x{index}" for index in range(INPUTS)]
    lines = [f"(input {name} f32 (range -1.0 1.0))" for name in values]
    unused: dict[str, None] = {}
    while operations > 0:
        idiom = rng.choice(IDIOMS)
        a, c = rng.sample(values[-RECENT:], 2)
        # Without an input, ranges shrink until the analysis folds most of the chain away.
        b = rng.choice(values[:INPUTS])
        j, k = (f"{rng.uniform(0.05, 0.95):.4f}" for _ in range(2))
        for slot, operand in {"{a}": a, "{b}": b, "{c}": c}.items():
            if slot in idiom:
                unused.pop(operand, None)
        name = f"v{len(values)}"
        lines.append(f"(let {name} {idiom.format(a=a, b=b, c=c, j=j, k=k)})")
        values.append(name)
        unused[name] = None
        operations -= idiom.count("(")
    return "\n".join(lines + [f"(output out_{name} {name})" for name in unused])


def doublings(opcode: str, count: int) -> str:
    """x + x, again and again: a tree of 2^count leaves to anything that ignores sharing."""
    lines = [f"(let x{index + 1} ({opcode} x{index} x{index}))" for index in range(count)]
    return "\n".join([*lines, f"(output out x{count})"])
