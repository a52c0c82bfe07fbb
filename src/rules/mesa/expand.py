"""Print the rules of a Mesa tree's nir_opt_algebraic.py, and which of them Tiger Lake enables.

Usage: python3 expand.py DIRECTORY_OF_NIR_OPT_ALGEBRAIC

Each line is JSON, for one rule with every loop expanded. `tree.rs` has the keys.
"""

import contextlib
import enum
import json
import os
import re
import runpy
import sys
import types
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

# The options for Tiger Lake, for a folder that lacks the source of Intel's compiler.
USUAL_OPTIONS = """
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


def options_for_tiger_lake(directory: str) -> set[str]:
    """The boolean options that the tree's own Intel compiler sets. Any other is false."""
    sources = sorted(Path(directory, "../../intel/compiler").glob("**/brw_compiler.c"))
    if not sources:
        return set(USUAL_OPTIONS.split())
    text = sources[0].read_text(encoding="utf-8")
    options = set(re.findall(r"\.(\w+) = true", text))
    for name, tenths, least in re.findall(r"options->(\w+) = devinfo->ver(x10)? >= (\d+);", text):
        if int(least) <= (120 if tenths else 12):
            options.add(name)
    return options


class OptionTest:
    """Evaluates a C condition for a fragment shader without float controls."""

    def __init__(self, text: str, options: set[str]) -> None:
        self.options = options
        self.tokens = TOKEN.findall(text)[::-1]
        self.flags = {f"nir_lower_{name}": 1 << i for i, name in enumerate(LOWERED_DOUBLES.split())}
        self.doubles = sum(self.flags.values())

    def passes(self) -> bool:
        """A test that cannot be read passes, so that its rule is audited."""
        try:
            return self.binary(0) != 0 or bool(self.tokens)
        except IndexError:
            return True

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
        is_set = name.removeprefix("options->") in self.options
        return int(is_set or name in ["true", "info->stage", "MESA_SHADER_FRAGMENT"])


class TestStatus(enum.Enum):
    """What Mesa expects of the test that it generates for a rule."""

    PASS = enum.auto()
    XFAIL = enum.auto()
    UNSUPPORTED = enum.auto()


@dataclass
class TransformCondExpr:
    """A condition in C on the values that a rule has matched."""

    code: str

    def __repr__(self) -> str:
        return f"when({self.code!r})"


class AlgebraicPass:
    """Stands in for Mesa's generator, which would turn the rules into C."""

    options: set[str]

    def __init__(self, name: str, rules: Iterable[Sequence[object]], *_: object, **__: object):
        self.name = name
        self.rules = rules

    def render(self) -> str:
        for number, (left, right, *extras) in enumerate(self.rules, 1):
            texts = [" ".join(extra.split()) for extra in extras if isinstance(extra, str)]
            conditions = [extra for extra in extras if isinstance(extra, TransformCondExpr)]
            statuses = [extra.name for extra in extras if isinstance(extra, TestStatus)]
            line = {
                "phase": self.name,
                "number": number,
                "rule": repr((left, right, *conditions)),
                "tests": [text for text in texts if text != "true"],
                "enabled": all(OptionTest(text, self.options).passes() for text in texts),
                "status": next((status for status in statuses if status != "PASS"), None),
            }
            print(json.dumps(line), file=sys.__stdout__)
        return ""


def main(directory: str) -> None:
    AlgebraicPass.options = options_for_tiger_lake(directory)
    generator = types.ModuleType("nir_algebraic")
    for stand_in in (AlgebraicPass, TestStatus, TransformCondExpr):
        vars(generator)[stand_in.__name__] = stand_in
    vars(generator).update(ignore_exact=lambda *parts: parts)
    sys.modules[generator.__name__] = generator
    sys.dont_write_bytecode = True
    sys.path.insert(0, directory)
    script = os.path.join(directory, "nir_opt_algebraic.py")
    sys.argv = [script, "--out", os.devnull]
    with contextlib.redirect_stdout(sys.stderr):
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1])
