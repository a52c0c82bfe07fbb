//! The GLSL that random shaders are made of.
//!
//! In a template, `$uint` is a hole for a random expression of that kind. Holes that end in the
//! same digit, such as `$uint1` twice, get the same text. `@uint` is a hole for a place that can be
//! assigned to.
//!
//! Every template is defined for all values of its holes: indices are in bounds, and divisors and
//! shift counts are guarded. Floats only hold integers, so no operation rounds, in whichever order
//! it is done. A `float`, `vec3` or `mat3` is within ±16. A `wide` or `wide3` is a polynomial of
//! those, far below 2^24. No template can tell 0.0 from -0.0.

/// What every shader starts with. The buffers are those of `tests/spirv/run.c`.
pub const PRELUDE: &str = "\
#version 450
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer Inputs { uint inputs[]; };
// Four views of one buffer. An invocation owns 32 words: 16 integers, then 16 floats.
layout(std430, binding = 1) buffer Words { uint words[]; };
layout(std430, binding = 1) buffer Quads { uvec4 quads[]; };
layout(std430, binding = 1) buffer Reals { float reals[]; };
layout(std430, binding = 1) buffer Points { vec4 points[]; };
#define id gl_LocalInvocationIndex
struct Inner { int key; float pair[2]; };
struct Item { uint count; vec3 point; Inner inner; };
shared uint tile[64];
shared uint tally;
uint digest = 1u;
void advance(inout uint counter) { counter++; }
bool below(inout uint counter, uint limit) { return counter++ < limit; }
";

/// One kind of expression.
pub struct Kind {
    pub name: &'static str,
    /// Templates that soon end the recursion.
    pub leaves: &'static [&'static str],
    pub operations: &'static [&'static str],
    /// The kinds of the parts of a variable of this type, and how each is selected.
    pub parts: &'static [(&'static str, &'static str)],
}

const fn simple(name: &'static str, leaves: &'static [&'static str]) -> Kind {
    Kind { name, leaves, operations: &[], parts: &[] }
}

/// The types of variables and parameters. One that is listed twice is twice as likely.
pub const TYPES: &[&str] = &[
    "uint", "uint", "uint", "int", "bool", "float", "float", "vec3", "uvec4", "mat3", "Item",
    "uint[4]", "Item[2]",
];

pub const KINDS: &[Kind] = &[
    simple("constant", &["0u", "1u", "2u", "3u", "5u", "8u", "255u", "0x80000000u", "0xffffffffu"]),
    simple("bit", &["0", "1", "$scalar & 1u", "$scalar >> 31"]),
    simple("third", &["0", "2", "$scalar % 3u"]),
    simple("fourth", &["0", "1", "3", "$scalar & 3u", "min($scalar, 3u)", "$scalar >> 30"]),
    simple("word", &["id * 32u + 4u", "id * 32u + 9u", "id * 32u + 4u + ($scalar & 7u)"]),
    simple("quad", &["id * 8u + 1u", "id * 8u + 2u", "id * 8u + 1u + ($scalar & 1u)"]),
    simple("real", &["id * 32u + 16u + ($scalar & 3u)", "id * 32u + 17u", "id * 32u + 22u"]),
    simple("trips", &["2u", "3u", "($scalar & 3u)", "min($scalar, 3u)", "(inputs[7] & 3u)"]),
    Kind {
        name: "uint",
        leaves: &["$constant", "$scalar", "inputs[id + 64u * ($fourth)]", "words[$word]"],
        operations: &[
            "($uint + $uint)",
            "($uint - $uint)",
            "($uint * $uint)",
            "($uint ^ $uint)",
            "($uint & $uint)",
            "($uint | $uint)",
            "~$uint",
            "min($uint, $uint)",
            "max($uint, $uint)",
            "($bool ? $uint : $uint)",
            "($uint << ($uint & 31u))",
            "($uint >> ($uint % 32u))",
            "($uint1 < 32u ? $uint << $uint1 : $uint)",
            "($uint1 != 0u ? $uint / $uint1 : $uint)",
            "($uint % max($uint, 1u))",
            "($uint / 7u)",
            "($scalar1 < 2048u ? inputs[$scalar1] : $uint)",
            "bitfieldExtract($uint, int($uint & 15u), 9)",
            "bitfieldInsert($uint, $uint, 4, 8)",
            "uint(bitCount($uint))",
            "uint($int)",
            "uint($bool)",
            "uint(abs($wide))",
            "($uvec4).z",
            "($uint1 * $uint2 + $uint * $uint1 - $uint2 * $uint1)",
            "(($uint1 | $uint2) - ($uint1 & $uint2))",
            "(($uint1 & $uint2) + ($uint1 | $uint2))",
            "(($uint1 + $uint2) * 3u - $uint1 - $uint2)",
        ],
        parts: &[],
    },
    Kind {
        name: "int",
        leaves: &["1", "(-1)", "7", "int($scalar)", "int($scalar & 15u)"],
        operations: &[
            "($int + $int)",
            "($int * $int)",
            "(-$int)",
            "abs($int >> 1)",
            "sign($int)",
            "clamp($int, -9, 100)",
            "($int >> ($uint & 31u))",
            "($int1 > 0 ? $int / $int1 : $int)",
            "($int / 4)",
            "findMSB($uint)",
            "int($uint)",
            "int($wide)",
            "(min($int1, $int2) + max($int1, $int2))",
        ],
        parts: &[],
    },
    Kind {
        name: "bool",
        leaves: &["(($scalar & 1u) == 0u)", "(($scalar & 6u) != 0u)", "($scalar < $scalar)"],
        operations: &[
            "($uint < $uint)",
            "(($uint & 3u) == ($uint & 3u))",
            "($uint % 3u != 0u)",
            "($int >= $int)",
            "($float < $float)",
            "($float == $float)",
            "($wide >= $wide)",
            "($bool && $bool)",
            "($bool || $bool)",
            "($bool != $bool)",
            "!$bool",
            "any(lessThan($vec3, $vec3))",
            "($uvec4 == $uvec4)",
        ],
        parts: &[],
    },
    Kind {
        name: "float",
        leaves: &["0.0", "1.0", "(-3.0)", "float($scalar & 15u)", "float(int($scalar) >> 28)"],
        operations: &[
            "clamp($wide, -16.0, 16.0)",
            "mod($wide, 16.0)",
            "(-$float)",
            "abs($float)",
            "sign($float)",
            "min($float, $float)",
            "max($float, $float)",
            "step($float, $float)",
            "floor(($float + $float) * 0.5)",
            "trunc($float / 2.0)",
            "(fract($wide * 0.125) * 8.0)",
            "($bool ? $float : $float)",
            "mix($float, $float, $bool)",
            "float($bool)",
            "float($uint & 7u)",
        ],
        parts: &[],
    },
    simple(
        "wide",
        &[
            "($float + $float)",
            "($float * $float - $float)",
            "mix($float, $float, $float)",
            "dot($vec3, $vec3)",
            "($wide3).y",
            "($float1 * $float + $float * $float1)",
            "($float1 * $float2 * $float + $float * $float2 * $float1 + $float2 * $float1 * $float1)",
        ],
    ),
    simple(
        "wide3",
        &[
            "($vec3 * $float + $vec3)",
            "($mat3 * $vec3)",
            "($vec3 * $mat3)",
            "cross($vec3, $vec3)",
            "($vec31 * $float + $vec31 * $float + $vec3 * $vec31)",
        ],
    ),
    Kind {
        name: "vec3",
        leaves: &["vec3(1.0, -2.0, 5.0)", "vec3(uvec3($scalar, $scalar, id) & 7u)"],
        operations: &[
            "vec3($float, $float, $float)",
            "clamp($wide3, -16.0, 16.0)",
            "($vec3).zxy",
            "max($vec3, $float)",
            "mix($vec3, $vec3, lessThan($vec3, vec3(2.0)))",
            "($bool ? $vec3 : $vec3)",
        ],
        parts: &[("float", ".y"), ("float", "[$third]")],
    },
    Kind {
        name: "uvec4",
        leaves: &["uvec4($scalar, 2u, id, $scalar)", "quads[$quad]"],
        operations: &[
            "($uvec4 + $uvec4)",
            "($uvec4 * $uint)",
            "($uvec4 >> ($uint & 31u))",
            "($uvec4).wzxx",
            "uvec4(($uvec4).xy, $uint, $uint)",
        ],
        parts: &[("uint", ".w"), ("uint", "[$fourth]")],
    },
    Kind {
        name: "mat3",
        leaves: &["mat3($float)", "mat3($vec3, vec3(0.0, 2.0, -1.0), $vec3)"],
        operations: &["transpose($mat3)", "mat3($vec3, $vec3, $vec3)"],
        parts: &[("vec3", "[$third]")],
    },
    Kind {
        name: "Item",
        leaves: &["Item($uint, $vec3, Inner($int, float[2]($float, 4.0)))"],
        operations: &["($bool ? $Item : $Item)"],
        parts: &[
            ("uint", ".count"),
            ("vec3", ".point"),
            ("int", ".inner.key"),
            ("float", ".inner.pair[$bit]"),
        ],
    },
    Kind {
        parts: &[("uint", "[$fourth]")],
        ..simple("uint[4]", &["uint[4]($uint, $constant, $scalar, $uint)"])
    },
    Kind { parts: &[("Item", "[$bit]")], ..simple("Item[2]", &["Item[2]($Item, $Item)"]) },
];

/// The statements that have no other statement inside.
pub const ASSIGNMENTS: &[&str] = &[
    "@uint = $uint;",
    "@uint += $uint;",
    "@uint ^= $uint;",
    "@uint = @uint++ + $uint;",
    "@int = $int;",
    "@bool = $bool;",
    "@float = $float;",
    "@float = $float;",
    "@vec3 = $vec3;",
    "@vec3.zx = ($vec3).xy;",
    "@uvec4.yw += ($uvec4).xz;",
    "@mat3 = $mat3;",
    "@Item = $Item;",
    "digest = digest * 31u + $uint;",
    "words[$word] += $uint;",
    "quads[$quad] ^= $uvec4;",
    "reals[$real] = $wide;",
    "points[id * 8u + 5u] = vec4($wide3, reals[$real]);",
];

/// Adds the variable `#` to the results, so that a wrong value does not go unseen.
pub fn observer(kind: &str) -> &'static str {
    match kind {
        "uint" | "int" | "bool" => "digest = digest * 33u + uint(#);",
        "float" => "reals[$real] += #;",
        "vec3" => "points[id * 8u + 4u].xyz += #;",
        "mat3" => "points[id * 8u + 4u].yzw += # * vec3(1.0, 2.0, 4.0);",
        "uvec4" => "quads[id * 8u + 3u] += #;",
        "uint[4]" => "quads[id * 8u + 3u] += uvec4(#[0], #[1], #[2], #[3]);",
        "Item" => "digest += #.count + uint(#.inner.key); reals[$real] += #.inner.pair[$bit];",
        "Item[2]" => "digest += #[0].count - #[1].count; reals[$real] += #[$bit].point.y;",
        _ => panic!("no variable has the type {kind}"),
    }
}

/// Arithmetic that eggshade factors and Mesa does not, so that the module is worth rewriting.
pub const REDUCIBLE: &str = "\
for (uint k = 6u; k < 8u; k++) {
    uvec4 bits = uvec4(inputs[id + k]) >> uvec4(0, 4, 8, 12);
    vec4 a = vec4(bits & 7u), b = vec4(bits & 9u), c = a.yzwx, d = b.zwxy, e = a.wxyz;
    points[id * 8u + k] = a * b * c * e + a * d * b * e + b * a * a * e + e * c * d * a
        + d * d * a * e + a * e * a * d + c * a * b * d + d * b * d * a + a * b * d * a;
}";
