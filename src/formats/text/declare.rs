//! The declarations of inputs, with their facts, in both directions.

use symbolic_expressions::Sexp;

use crate::formats::sexp::Form;
use crate::formats::source::Diagnostic;
use crate::ir::{BuildError, Fact, Facts, Input, Kind, Scalar, Type};

const FACTS: [&str; 7] = ["number", "finite", "nonzero", "integral", "uniform", "range", "bits"];

/// The input of `(input NAME TYPE FACT...)`.
pub(super) fn read_input(name: &str, ty: &Form, facts: &[Form]) -> Result<Input, Diagnostic> {
    let type_names = Type::NAMED.iter().map(|&(name, _)| name);
    let ty = Type::from_name(ty.word("a type")?).ok_or_else(|| ty.unknown("type", type_names))?;
    let mut input = Input::new(name, ty);
    for fact in facts {
        input.assume(read_fact(fact, ty)?).map_err(|error| match (&error, fact.list()) {
            (BuildError::OutsideMask, Some([.., bits])) => bits.error(error),
            _ => fact.error(error),
        })?;
    }
    Ok(input)
}

fn read_fact(fact: &Form, ty: Type) -> Result<Fact, Diagnostic> {
    let value = |form: &Form, ty| {
        Scalar::parse(form.word("a number")?, ty).map_err(|error| form.error(error.message()))
    };
    let (head, arguments) = fact.list().and_then(<[_]>::split_first).unwrap_or((fact, &[]));
    let is_nan = |form: &Form| ty.kind == Kind::Float && form.text().eq_ignore_ascii_case("nan");
    let unsigned = Type::new(Kind::Uint, ty.size);
    Ok(match (head.text().to_ascii_lowercase().as_str(), arguments) {
        ("number", []) => Fact::Number,
        ("finite", []) => Fact::Finite,
        ("integral", []) => Fact::Integral,
        ("nonzero", []) => Fact::Nonzero,
        ("uniform", []) => Fact::Uniform,
        ("range", [low, high]) => Fact::Range(value(low, ty)?, value(high, ty)?),
        ("range", [low, high, nan]) if is_nan(nan) => {
            Fact::RangeOrNan(value(low, ty)?, value(high, ty)?)
        }
        ("range", [_, _, extra, ..]) => {
            return Err(extra.error("only `nan` may follow the bounds, and only those of a float"));
        }
        ("bits", [mask, bits]) => Fact::Bits(value(mask, unsigned)?, value(bits, unsigned)?),
        ("range", _) => return Err(fact.error("expected `(range LOW HIGH)`")),
        ("bits", _) => return Err(fact.error("expected `(bits MASK VALUE)`")),
        (word, _) if FACTS.contains(&word) => {
            return Err(fact.error(format!("`{word}` stands without parentheses")));
        }
        _ => return Err(head.unknown("fact", FACTS)),
    })
}

pub(super) fn word(text: impl ToString) -> Sexp {
    Sexp::String(text.to_string())
}

pub(super) fn list(words: impl IntoIterator<Item = impl ToString>) -> Sexp {
    Sexp::List(words.into_iter().map(word).collect())
}

/// `(input NAME TYPE FACT...)`.
pub(super) fn print_input(input: &Input) -> Sexp {
    let Input { ty, facts, .. } = *input;
    let any = Facts::any(ty.size);
    let range = |low: Scalar, high: Scalar, nan: bool| {
        let bounds = [low, high].map(|bound| bound.to_literal(ty.kind));
        list(["range", &bounds[0], &bounds[1], "nan"].into_iter().take(3 + usize::from(nan)))
    };
    let integer = |bits| Scalar::new(ty.size, bits);
    let float = |x| Scalar::from_float(ty.size, x);
    let bounds = match ty.kind {
        Kind::Float if (facts.low, facts.high) == (any.low, any.high) => {
            (!facts.nan).then(|| word("number"))
        }
        Kind::Float if !facts.nan && [-facts.low, facts.high] == [ty.size.float_max(); 2] => {
            Some(word("finite"))
        }
        Kind::Float => Some(range(float(facts.low), float(facts.high), facts.nan)),
        Kind::Int if (facts.smin, facts.smax) != (any.smin, any.smax) => {
            Some(range(integer(facts.smin as u64), integer(facts.smax as u64), false))
        }
        Kind::Uint if (facts.umin, facts.umax) != (any.umin, any.umax) => {
            Some(range(integer(facts.umin), integer(facts.umax), false))
        }
        _ => None,
    };
    let stated = [
        bounds,
        (facts.nonzero || (ty.kind == Kind::Int && facts.umin > 0)).then(|| word("nonzero")),
        facts.integral.then(|| word("integral")),
        (facts.known != 0).then(|| {
            list(["bits".to_owned(), format!("{:#x}", facts.known), format!("{:#x}", facts.ones)])
        }),
        input.uniform.then(|| word("uniform")),
    ];
    let head = [word("input"), word(&input.name), word(ty)];
    Sexp::List(head.into_iter().chain(stated.into_iter().flatten()).collect())
}
