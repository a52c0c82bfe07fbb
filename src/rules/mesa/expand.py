"""Print the rules of a Mesa tree's nir_opt_algebraic.py that Tiger Lake enables.

Usage: python3 expand.py DIRECTORY_OF_NIR_OPT_ALGEBRAIC

Each line is JSON: {"phase": NAME, "rule": TEXT or null}, where TEXT is the rule in Mesa's notation
with every loop expanded, and null stands for a rule whose option test fails.
"""

import contextlib
import json
import os
import re
import runpy
import sys
import types
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# The options that Intel's compiler sets for Tiger Lake. Any other is false.
ENABLED = """
    avoid_ternary_with_two_constants has_bfe has_bfi has_bfm has_pack_32_4x8 has_rotate16
    has_rotate32 has_sdot_4x8 has_sdot_4x8_sat has_sudot_4x8 has_sudot_4x8_sat has_uclz
    has_udot_4x8 has_udot_4x8_sat lower_bitfield_extract lower_bitfield_insert lower_fdiv
    lower_fisnormal lower_flrp16 lower_flrp32 lower_flrp64 lower_fmod lower_fpow lower_hadd64
    lower_insert_byte lower_insert_word lower_isign lower_ldexp lower_pack_64_4x16
    lower_pack_half_2x16 lower_pack_snorm_2x16 lower_pack_snorm_4x8 lower_pack_unorm_2x16
    lower_pack_unorm_4x8 lower_scmp lower_to_scalar lower_uadd_carry lower_ufind_msb
    lower_unpack_half_2x16 lower_unpack_snorm_2x16 lower_unpack_snorm_4x8
    lower_unpack_unorm_2x16 lower_unpack_unorm_4x8 lower_usub_borrow support_16bit_alu
"""

# Tiger Lake has no 64-bit arithmetic, so it asks for nearly every 64-bit lowering.
LOWERED_DOUBLES = """
    drcp dsqrt drsq dsign dtrunc dfloor dceil dfract dround_even dmod dsub ddiv fp64_full_software
"""

TOKEN = re.compile(r"\s*([\w>.-]+|&&|\|\||[=!]=|\S)")
BINARY_OPERATORS = [["||"], ["&&"], ["|"], ["&"], ["==", "!="]]


class OptionTest:
    """Evaluates a C condition for a fragment shader without float controls."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = TOKEN.findall(text)[::-1]
        self.flags = {f"nir_lower_{name}": 1 << i for i, name in enumerate(LOWERED_DOUBLES.split())}
        self.doubles = sum(self.flags.values())

    def passes(self) -> bool:
        value = self.binary(0)
        if self.tokens:
            raise ValueError(f"cannot read the option test {self.text!r}")
        return value != 0

    def binary(self, level: int) -> int:
        if level == len(BINARY_OPERATORS):
            return self.unary()
        left = self.binary(level + 1)
        while self.tokens and self.tokens[-1] in BINARY_OPERATORS[level]:
            operator = self.tokens.pop()
            right = self.binary(level + 1)
            left = {
                "||": int(bool(left or right)),
                "&&": int(bool(left and right)),
                "|": left | right,
                "&": left & right,
                "==": int(left == right),
                "!=": int(left != right),
            }[operator]
        return left

    def unary(self) -> int:
        token = self.tokens.pop()
        if token == "!":
            return int(not self.unary())
        if token == "(":
            value = self.binary(0)
            self.tokens.pop()
            return value
        if self.tokens and self.tokens[-1] == "(":  # A query of the float controls.
            while self.tokens.pop() != ")":
                pass
            return 0
        return self.value_of(token)

    def value_of(self, name: str) -> int:
        if name.isdigit():
            return int(name)
        if name == "options->lower_int64_options":
            return -1
        if name == "options->lower_doubles_options":
            return self.doubles
        if name.startswith("nir_lower_"):
            return self.flags.setdefault(name, 1 << len(self.flags))
        known = [f"options->{option}" for option in ENABLED.split()]
        return int(name in [*known, "true", "info->stage", "MESA_SHADER_FRAGMENT"])


@dataclass
class AlgebraicPass:
    """Stands in for Mesa's generator, which would turn the rules into C."""

    name: str
    rules: Iterable[Sequence[object]]
    parameters: object = None

    def render(self) -> str:
        for left, right, *tests in self.rules:
            enabled = all(OptionTest(test).passes() for test in tests if isinstance(test, str))
            rule = repr((left, right)) if enabled else None
            print(json.dumps({"phase": self.name, "rule": rule}), file=sys.__stdout__)
        return ""


def main(directory: str) -> None:
    generator = types.ModuleType("nir_algebraic")
    vars(generator).update(AlgebraicPass=AlgebraicPass, ignore_exact=lambda *parts: parts)
    sys.modules[generator.__name__] = generator
    sys.dont_write_bytecode = True
    sys.path.insert(0, directory)
    script = os.path.join(directory, "nir_opt_algebraic.py")
    sys.argv = [script, "--out", os.devnull]
    with contextlib.redirect_stdout(sys.stderr):
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1])
