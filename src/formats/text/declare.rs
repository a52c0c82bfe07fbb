//! The declarations of inputs, with their facts, in both directions.

use symbolic_expressions::Sexp;

use crate::formats::sexp::Form;
use crate::formats::source::Diagnostic;
use crate::ir::{Facts, Input, Kind, Scalar, Type};

const FACTS: [&str; 7] = ["number", "finite", "nonzero", "integral", "uniform", "range", "bits"];

/// The input of `(input NAME TYPE FACT...)`.
pub(super) fn read_input(name: &str, ty: &Form, facts: &[Form]) -> Result<Input, Diagnostic> {
    let type_names = Type::NAMED.iter().map(|&(name, _)| name);
    let ty = Type::from_name(ty.word("a type")?).ok_or_else(|| ty.unknown("type", type_names))?;
    let mut input = Input::new(name, ty);
    for fact in facts {
        if fact.text().eq_ignore_ascii_case("uniform") {
            input.uniform = true;
        } else {
            let both = input.facts.meet(&read_fact(fact, ty)?).filter(leaves_a_float);
            input.facts = both.ok_or_else(|| {
                fact.error(format!("with this fact, no value is left for `{name}`"))
            })?;
        }
    }
    Ok(input)
}

/// Bounds that are in order may still hold only zero, or no integer.
fn leaves_a_float(facts: &Facts) -> bool {
    let Facts { low, high, nan, nonzero, integral, .. } = *facts;
    let (low, high) = if integral { (libm::ceil(low), libm::floor(high)) } else { (low, high) };
    nan || (low <= high && !(nonzero && low == 0.0 && high == 0.0))
}

fn read_fact(fact: &Form, ty: Type) -> Result<Facts, Diagnostic> {
    let (any, largest) = (Facts::any(ty.size), ty.size.float_max());
    let value = |form: &Form, ty| {
        Scalar::parse(form.word("a number")?, ty).map_err(|error| form.error(error.message()))
    };
    let (head, arguments) = fact.list().and_then(<[_]>::split_first).unwrap_or((fact, &[]));
    let is_float = ty.kind == Kind::Float;
    Ok(match (head.text().to_ascii_lowercase().as_str(), arguments) {
        ("number" | "finite" | "integral", []) if !is_float => any,
        ("number", []) => Facts { nan: false, ..any },
        ("finite", []) => Facts { nan: false, low: -largest, high: largest, ..any },
        ("integral", []) => Facts { integral: true, ..any },
        ("nonzero", []) if is_float => Facts { nonzero: true, ..any },
        ("nonzero", []) => Facts { umin: 1, ..any },
        ("range", [low, high, rest @ ..]) => {
            let nan = match rest {
                [] => false,
                [nan] if is_float && nan.text().eq_ignore_ascii_case("nan") => true,
                [extra, ..] => {
                    return Err(
                        extra.error("only `nan` may follow the bounds, and only those of a float")
                    );
                }
            };
            let (low, high) = (value(low, ty)?, value(high, ty)?);
            match ty.kind {
                Kind::Float if low.float() <= high.float() => {
                    Facts { low: low.float(), high: high.float(), nan, ..any }
                }
                Kind::Int if low.int() <= high.int() => {
                    Facts { smin: low.int(), smax: high.int(), ..any }
                }
                Kind::Uint | Kind::Bool if low <= high => {
                    Facts { umin: low.bits(), umax: high.bits(), ..any }
                }
                _ => {
                    return Err(fact
                        .error(format!("as {ty}, the low bound is not at or below the high one")));
                }
            }
        }
        ("bits", [mask, bits]) => {
            let raw = Type::new(Kind::Uint, ty.size);
            let (known, ones) = (value(mask, raw)?.bits(), value(bits, raw)?.bits());
            if ones & !known != 0 {
                return Err(bits.error("this sets bits outside the mask"));
            }
            Facts { known, ones, ..any }
        }
        ("range", _) => return Err(fact.error("expected `(range LOW HIGH)`")),
        ("bits", _) => return Err(fact.error("expected `(bits MASK VALUE)`")),
        (word, _) if FACTS.contains(&word) => {
            return Err(fact.error(format!("`{word}` stands without parentheses")));
        }
        _ => return Err(head.unknown("fact", FACTS)),
    })
}

pub(super) fn list<T: ToString>(words: impl IntoIterator<Item = T>) -> Sexp {
    Sexp::List(words.into_iter().map(|word| Sexp::String(word.to_string())).collect())
}

/// `(input NAME TYPE FACT...)`.
pub(super) fn print_input(input: &Input) -> Sexp {
    let Input { ty, facts, .. } = *input;
    let any = Facts::any(ty.size);
    let word = |word: &str| Sexp::String(word.to_owned());
    let range = |low: Scalar, high: Scalar, nan: bool| {
        let bounds = [low, high].map(|bound| bound.to_literal(ty.kind));
        list(["range", &bounds[0], &bounds[1], "nan"].into_iter().take(3 + usize::from(nan)))
    };
    let integer = |bits| Scalar::new(ty.size, bits);
    let bounds = match ty.kind {
        Kind::Float if (facts.low, facts.high) == (any.low, any.high) => {
            (!facts.nan).then(|| word("number"))
        }
        Kind::Float if !facts.nan && [-facts.low, facts.high] == [ty.size.float_max(); 2] => {
            Some(word("finite"))
        }
        Kind::Float => Some(range(
            Scalar::from_float(ty.size, facts.low),
            Scalar::from_float(ty.size, facts.high),
            facts.nan,
        )),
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
    let head = [word("input"), word(&input.name), word(&ty.to_string())];
    Sexp::List(head.into_iter().chain(stated.into_iter().flatten()).collect())
}
