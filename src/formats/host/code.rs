//! Writes the function that fills a precomputed block, in C or in Rust.
//!
//! A name from the module reaches the code only as a part of an [`identifier`], after a prefix and
//! with a number that makes it unique. So it can neither end a comment nor be a keyword.

use super::operations::spelling;
use super::{PrecomputedBlock, VALUE_BYTES, Work};
use crate::hash::hash64;
use crate::ir::{Kind, Scalar};

const C_HELPERS: &str = "\
#ifndef EGGSHADE_HELPERS_1
#define EGGSHADE_HELPERS_1
static inline uint32_t eggshade_read(const void *block, size_t size, size_t offset) {
    uint32_t bits = 0;
    if (size >= sizeof bits && offset <= size - sizeof bits)
        memcpy(&bits, (const char *)block + offset, sizeof bits);
    return bits;
}
static inline float eggshade_float(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}
static inline uint32_t eggshade_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}
#endif";

const RUST_HELPERS: &str = "\
#[allow(dead_code)]
fn read(block: &[u8], offset: usize) -> u32 {
    let word = block.get(offset..).and_then(<[u8]>::first_chunk);
    word.map_or(0, |&word| u32::from_ne_bytes(word))
}";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    C,
    Rust,
}

struct Function<'b> {
    block: &'b PrecomputedBlock,
    language: Language,
}

pub(super) fn header(block: &PrecomputedBlock, name: &str) -> String {
    let function = Function { block, language: Language::C };
    let (name, (set, binding)) = (identifier("precompute", name), block.descriptor());
    let (upper, bytes) = (name.to_uppercase(), block.bytes());
    let parameters =
        function.for_each_source(|own| format!("    const void *{own}, size_t {own}_size,"));
    let is_read = |source: usize| {
        block
            .steps
            .iter()
            .any(|step| matches!(step.work, Work::Read { source: own, .. } if own == source))
    };
    let unread = (0..block.sources.len()).filter(|&source| !is_read(source));
    let unread =
        unread.map(|source| format!("    (void){0}, (void){0}_size;\n", function.source(source)));
    let end = match function.members() {
        _ if bytes == 0 => "    (void)out;\n".to_owned(),
        members => format!(
            "    const uint32_t words[{}] = {{\n{members}    }};\n    memcpy(out, words, sizeof words);\n",
            bytes / VALUE_BYTES
        ),
    };
    let code = format!(
        "#define {upper}_SET {set}\n#define {upper}_BINDING {binding}\n#define {upper}_BYTES {bytes}\n\n\
         // Writes {upper}_BYTES bytes to `out`. Call it whenever one of the blocks changes.\n\
         // What lies past a block's size reads as zero.\n\
         static inline void {name}(\n{parameters}    void *out)\n{{\n{}{}{end}}}\n",
        unread.collect::<String>(),
        function.statements(),
    );
    // Two headers of one name then clash loudly, where a guard by name would drop the second.
    let guard = format!("{upper}_{:016X}_H", hash64(&code));
    format!(
        "{}\n#ifndef {guard}\n#define {guard}\n\n#include <math.h>\n#include <stddef.h>\n\
         #include <stdint.h>\n#include <string.h>\n\n{C_HELPERS}\n\n{code}\n#endif\n",
        function.title()
    )
}

pub(super) fn module(block: &PrecomputedBlock) -> String {
    let function = Function { block, language: Language::Rust };
    let ((set, binding), bytes) = (block.descriptor(), block.bytes());
    format!(
        "{}\n\n/// The block's descriptor set.\npub const SET: u32 = {set};\n\
         /// Its binding.\npub const BINDING: u32 = {binding};\n\
         /// Its size.\npub const BYTES: usize = {bytes};\n\n\
         /// The block's bytes. Call it whenever one of the blocks changes.\n\
         /// What lies past a slice's end reads as zero.\n\
         #[rustfmt::skip]\n#[allow(non_snake_case, unused_parens, unused_variables, clippy::all, clippy::pedantic)]\n\
         pub fn precompute(\n{}) -> [u8; BYTES] {{\n{}    let words: [u32; {}] = [\n{}    ];\n    \
         std::array::from_fn(|at| words.get(at / 4).map_or(0, |word| word.to_ne_bytes()[at % 4]))\n\
         }}\n\n{RUST_HELPERS}\n",
        function.title(),
        function.for_each_source(|own| format!("    {own}: &[u8],")),
        function.statements(),
        block.members.len(),
        function.members(),
    )
}

/// `prefix`, and then the letters and digits of `name`, with one underscore for each gap.
fn identifier(prefix: &str, name: &str) -> String {
    /// Longer than any path in practice, and well within what compilers tell apart.
    const LONGEST: usize = 250;
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let whole = words.fold(prefix.to_owned(), |whole, word| format!("{whole}_{word}"));
    whole[..whole.len().min(LONGEST)].trim_end_matches('_').to_owned()
}

impl Function<'_> {
    fn either<T>(&self, c: T, rust: T) -> T {
        if self.language == Language::C { c } else { rust }
    }

    fn title(&self) -> String {
        let (set, binding) = self.block.descriptor();
        let what = match self.block.bytes() {
            0 => "Nothing was worth precomputing, so the module has no block",
            _ => "Fills the uniform block",
        };
        format!(
            "// {what} at set {set}, binding {binding}.\n// Generated by eggshade for one module: make the two together."
        )
    }

    fn source(&self, source: usize) -> String {
        identifier(&format!("block{source}"), &self.block.sources[source].name)
    }

    /// A line for each parameter, with a comment that says which block it is.
    fn for_each_source(&self, declaration: impl Fn(String) -> String) -> String {
        let line = |(source, own): (usize, &super::SourceBlock)| {
            let place = own.descriptor.map_or("push constants".to_owned(), |(set, binding)| {
                format!("set {set}, binding {binding}")
            });
            format!("{} // {place}\n", declaration(self.source(source)))
        };
        self.block.sources.iter().enumerate().map(line).collect()
    }

    fn local(&self, step: usize) -> String {
        identifier(&format!("v{step}"), self.block.steps[step].name.as_deref().unwrap_or(""))
    }

    fn statements(&self) -> String {
        let statement = |(number, step): (usize, &super::Step)| {
            let (expression, kind) = self.expression(number)?;
            let (name, value) = (self.local(number), self.cast(expression, kind, step.ty.kind));
            let ty = match step.ty.kind {
                Kind::Float => self.either("float", "f32"),
                Kind::Bool => self.either("int", "bool"),
                _ => self.either("uint32_t", "u32"),
            };
            Some(match self.language {
                Language::C => format!("    const {ty} {name} = {value};\n"),
                Language::Rust => format!("    let {name}: {ty} = {value};\n"),
            })
        };
        self.block.steps.iter().enumerate().filter_map(statement).collect()
    }

    /// What a step computes, and its kind. A constant is written where it is used.
    fn expression(&self, number: usize) -> Option<(String, Kind)> {
        let step = &self.block.steps[number];
        match &step.work {
            Work::Const(_) => None,
            &Work::Read { source, offset } => {
                let block = self.source(source);
                let c = format!("eggshade_read({block}, {block}_size, {offset})");
                Some((self.either(c, format!("read({block}, {offset})")), Kind::Uint))
            }
            Work::Op(op, operands) => {
                let n = self.block.shared_size(*op, operands);
                let spelling = spelling(*op, n).expect("only what the host can compute is moved");
                let mut text = self.either(spelling.c, spelling.rust).to_owned();
                for (index, (&operand, hole)) in
                    operands.iter().zip(["$a", "$b", "$c", "$d"]).enumerate()
                {
                    let kind =
                        if op.copies(index) { step.ty.kind } else { op.operands()[index].kind };
                    text = text.replace(hole, &self.operand(operand, kind));
                }
                Some((text, if op.is_copy() { step.ty.kind } else { op.result().kind }))
            }
        }
    }

    fn operand(&self, step: usize, wanted: Kind) -> String {
        match self.block.steps[step] {
            super::Step { work: Work::Const(value), ty, .. } if ty.kind == Kind::Bool => {
                let truth = value.bits() != 0;
                self.either(u8::from(truth).to_string(), truth.to_string())
            }
            super::Step { work: Work::Const(value), .. } => self.literal(value, wanted),
            super::Step { ty, .. } => self.cast(self.local(step), ty.kind, wanted),
        }
    }

    fn literal(&self, value: Scalar, kind: Kind) -> String {
        let x = value.float() as f32;
        if kind != Kind::Float || !x.is_finite() {
            let integer = value.to_literal(Kind::Uint) + self.either("u", "_u32");
            return self.cast(integer, Kind::Uint, kind);
        }
        let literal = format!("{x:?}{}", self.either("f", "_f32"));
        if x.is_sign_negative() { format!("({literal})") } else { literal }
    }

    /// Reads the same bits as another kind.
    fn cast(&self, value: String, from: Kind, to: Kind) -> String {
        let function = match (from == Kind::Float, to == Kind::Float) {
            (false, true) => self.either("eggshade_float", "f32::from_bits"),
            (true, false) => self.either("eggshade_bits", "f32::to_bits"),
            _ => return value,
        };
        format!("{function}({value})")
    }

    /// The elements of the array that is the block.
    fn members(&self) -> String {
        let line = |(index, &step): (usize, &usize)| {
            let word = match self.block.steps[step].ty.kind {
                Kind::Bool => {
                    format!("{}({})", self.either("(uint32_t)", "u32::from"), self.local(step))
                }
                _ => self.operand(step, Kind::Uint),
            };
            format!("        {word}, // offset {}\n", index * VALUE_BYTES)
        };
        self.block.members.iter().enumerate().map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_gives_a_plain_identifier() {
        assert_eq!(identifier("v1", "light[2].dir.x"), "v1_light_2_dir_x");
        assert_eq!(identifier("v1", "a */ exit(1); // \n#\u{e9}__b"), "v1_a_exit_1_b");
        assert_eq!(identifier("v1", "\u{3b1}"), "v1");
        assert_eq!(identifier("v1", &"x".repeat(999)).len(), 250);
    }
}
