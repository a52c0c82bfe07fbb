"""Writes a region, given in the text format, as a vertex shader that does the same work."""

import re
from dataclasses import dataclass, field

Sexp = str | list["Sexp"]
MOST_ATTRIBUTES = 4 * 28
MOST_VARYINGS = 4 * 28

TYPES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
# By the kinds of the operands and of the result. A `*` is whichever kind the first such operand has.
OPERATIONS = {
    "f f": {
        "fneg": "-{}", "fabs": "abs({})", "fsat": "clamp({}, 0.0, 1.0)", "fsign": "sign({})",
        "ffloor": "floor({})", "fceil": "ceil({})", "ftrunc": "trunc({})", "ffract": "fract({})",
        "fround_even": "roundEven({})", "frcp": "1.0 / {}", "fsqrt": "sqrt({})",
        "frsq": "inversesqrt({})", "fexp2": "exp2({})", "flog2": "log2({})", "fsin": "sin({})",
        "fcos": "cos({})",
    },
    "ff f": {"fadd": "{} + {}", "fmul": "{} * {}", "fmin": "min({}, {})", "fmax": "max({}, {})"},
    "fff f": {"ffma": "fma({}, {}, {})", "fcsel_gt": "{} > 0.0 ? {} : {}"},
    "ff b": {"flt": "{} < {}", "fge": "{} >= {}", "feq": "{} == {}", "fneu": "{} != {}"},
    "ii b": {"ilt": "{} < {}", "ige": "{} >= {}"},
    "uu b": {"ult": "{} < {}", "uge": "{} >= {}"},
    "** b": {"ieq": "{} == {}", "ine": "{} != {}"},
    "b** *": {"bcsel": "{} ? {} : {}"},
    "* *": {"mov": "{}", "inot": "~{}"},
    "** *": {"iand": "{} & {}", "ior": "{} | {}", "ixor": "{} ^ {}"},
    "i i": {"ineg": "-{}", "iabs": "abs({})", "find_lsb": "findLSB({})", "bit_count": "bitCount({})"},
    "ii i": {
        "iadd": "{} + {}", "imul": "{} * {}", "idiv": "{} / {}", "imod": "{} % {}",
        "imin": "min({}, {})", "imax": "max({}, {})", "ishl": "{} << {}", "ishr": "{} >> {}",
        "imul_32x16": "{} * bitfieldExtract({}, 0, 16)",
        "extract_i16": "bitfieldExtract({}, 16 * {}, 16)",
    },
    "uu u": {
        "udiv": "{} / {}", "umod": "{} % {}", "umin": "min({}, {})", "umax": "max({}, {})",
        "ushr": "{} >> {}", "umul_32x16": "{} * ({} & 0xffffu)", "bfm": "((1u << {}) - 1u) << {}",
        "extract_u8": "{} >> 8u * {} & 0xffu", "extract_u16": "{} >> 16u * {} & 0xffffu",
    },
    "uuu u": {
        # Mesa makes a `bfi` only of this, and so only with a mask whose ones are adjacent.
        "bfi": "bitfieldInsert({2}, {1}, findLSB({0}), bitCount({0}))",
        "ubfe": "bitfieldExtract({}, int({}), int({}))",
    },
    "b f": {"b2f32": "float({})"},
    "b i": {"b2i32": "int({})"},
    "f i": {"f2i32": "int({})"},
    "f u": {"f2u32": "uint({})"},
    "i f": {"i2f32": "float({})"},
    "u f": {"u2f32": "float({})", "unpack_half_2x16_split_x": "unpackHalf2x16({}).x"},
}  # fmt: skip
SPELLINGS = {op: (kinds, form) for kinds, row in OPERATIONS.items() for op, form in row.items()}
ON_BOOLEANS = {"inot": "!{}", "iand": "{} && {}", "ior": "{} || {}", "ixor": "{} ^^ {}"}


class Unwritable(Exception):
    """The region has an opcode or a type that is not spelt here, or is too wide."""


def read(text: str) -> list[Sexp]:
    stack: list[list[Sexp]] = [[]]
    for word in re.findall(r"[()]|[^\s()]+", re.sub(r";.*", "", text)):
        if word == "(":
            stack.append([])
        else:
            item = stack.pop() if word == ")" else word
            stack[-1].append(item)
    return stack[0]


@dataclass(frozen=True)
class Value:
    text: str
    kind: str

    def read_as(self, kind: str) -> str:
        """The same bits in another type, which costs nothing. A boolean is 0 or -1."""
        if kind == self.kind:
            return self.text
        unsigned = {"f": "floatBitsToUint({})", "b": "uint(-int({}))"}.get(self.kind, "uint({})")
        cast = "uintBitsToFloat({})" if kind == "f" else TYPES[kind] + "({})"
        return cast.format(unsigned.format(self.text))


@dataclass
class Shader:
    names: dict[str, Value] = field(default_factory=dict)
    body: list[str] = field(default_factory=list)
    attributes: int = 0
    uniforms: int = 0
    outputs: list[str] = field(default_factory=list)
    operations: int = 0

    def declare(self, name: str, ty: str, uniform: bool) -> None:
        if ty != "bool" and not ty.endswith("32"):
            raise Unwritable(ty)
        array, index = ("constants", self.uniforms) if uniform else ("inputs", self.attributes)
        self.uniforms += uniform
        self.attributes += not uniform
        bits = Value(f"{array}[{index // 4}][{index % 4}]", "u")
        self.names[name] = Value(bits.read_as(ty[0]), ty[0])

    def atom(self, word: str) -> Value:
        if word in self.names:
            return self.names[word]
        if word in ("true", "false"):
            return Value(word, "b")
        if re.fullmatch(r"0x[0-9a-f]+|-?\d+", word):
            return Value(f"{int(word, 0) & 0xFFFFFFFF}u", "u")
        if re.fullmatch(r"-?\d[\d.e+-]*", word):
            return Value(f"({word})", "f")
        raise Unwritable(word)

    def value(self, term: Sexp) -> Value:
        if isinstance(term, str):
            return self.atom(term)
        op, operands = str(term[0]).rstrip("!"), [self.value(operand) for operand in term[1:]]
        if op not in SPELLINGS:
            raise Unwritable(op)
        kinds, form = SPELLINGS[op]
        if "*" in kinds:
            kind = operands[kinds.index("*")].kind
            kinds = kinds.replace("*", kind if kind == "b" or op == "bcsel" else "u")
            form = ON_BOOLEANS.get(op, form) if kind == "b" else form
        texts = [operand.read_as(kind) for operand, kind in zip(operands, kinds, strict=False)]
        self.operations += 1
        result = Value(f"t{self.operations}", kinds[-1])
        self.body.append(f"  {TYPES[result.kind]} {result.text} = {form.format(*texts)};")
        return result

    def source(self) -> str:
        if self.attributes > MOST_ATTRIBUTES or len(self.outputs) > MOST_VARYINGS:
            raise Unwritable("too wide")
        stores = [f"  outputs[{i // 4}][{i % 4}] = {bits};" for i, bits in enumerate(self.outputs)]
        inputs, constants, outputs = (
            max(1, -(-count // 4)) for count in (self.attributes, self.uniforms, len(self.outputs))
        )
        head = [
            "#version 450",
            f"layout(location = 0) in uvec4 inputs[{inputs}];",
            f"layout(binding = 0) uniform Constants {{ uvec4 constants[{constants}]; }};",
            f"layout(location = 0) flat out uvec4 outputs[{outputs}];",
        ]
        return "\n".join([*head, "void main() {", *self.body, *stores, "}\n"])


def count_operations(region: str) -> int:
    declarations = r"stage|denormals|input|let|output|range|bits|after|depends"
    return len(re.findall(rf"\((?!(?:{declarations})\b)", region))


def vertex_shader(region: str) -> str:
    shader = Shader()
    for form in read(region):
        match form:
            case ["input", str(name), str(ty), *facts]:
                shader.declare(name, ty, "uniform" in facts)
            case ["let", str(name), term]:
                shader.names[name] = shader.value(term)
            case ["output", _, term, *_]:
                shader.outputs.append(shader.value(term).read_as("u"))
    return shader.source()
