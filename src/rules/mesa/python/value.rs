//! Python's values, operators and built-in functions. Each returns `None` for what it cannot do.

use std::cmp::Ordering;

use crate::formats::source::Span;

/// The most items that `range` or `itertools.product` may give.
const MAX_ITEMS: usize = 10_000;

/// A value, and the place where it was written.
#[derive(Clone, Debug)]
pub(in crate::rules::mesa) struct Item {
    pub value: Value,
    pub span: Span,
}

impl PartialEq for Item {
    fn eq(&self, other: &Item) -> bool {
        self.value == other.value
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::rules::mesa) enum Value {
    Text(String),
    Integer(i128),
    Float(f64),
    Truth(bool),
    Tuple(Vec<Item>),
    List(Vec<Item>),
    /// A dictionary: a tuple for each key and its value.
    Table(Vec<Item>),
    /// A member of an enumeration, such as `TestStatus.XFAIL`.
    Symbol(String),
    /// Only Python could tell, for this reason. That matters only if a rule depends on it.
    Unknown(String),
}

impl Value {
    pub fn parts(&self) -> &[Item] {
        match self {
            Value::Tuple(items) | Value::List(items) | Value::Table(items) => items,
            _ => &[],
        }
    }

    /// The work of copying it, unless it is nested deeper than `depth`.
    pub(super) fn weight(&self, depth: usize) -> Option<usize> {
        let own = if let Value::Text(text) = self { 1 + text.len() / 16 } else { 1 };
        let add = |sum, part: &Item| Some(sum + part.value.weight(depth.checked_sub(1)?)?);
        self.parts().iter().try_fold(own, add)
    }

    pub(super) fn is_true(&self) -> Option<bool> {
        match self {
            Value::Unknown(_) | Value::Symbol(_) => None,
            Value::Text(text) => Some(!text.is_empty()),
            _ => Some(self.float().map_or(!self.parts().is_empty(), |x| x != 0.0)),
        }
    }

    /// What a loop over it visits.
    pub(super) fn elements(&self) -> Option<Vec<Item>> {
        match self {
            Value::Tuple(items) | Value::List(items) => Some(items.clone()),
            Value::Table(pairs) => pairs.iter().map(|p| p.value.parts().first().cloned()).collect(),
            _ => None,
        }
    }

    pub(super) fn text(&self) -> Option<String> {
        match self {
            Value::Text(text) => Some(text.clone()),
            Value::Integer(x) => Some(x.to_string()),
            Value::Float(x) => Some(format!("{x:?}")),
            Value::Truth(truth) => Some(if *truth { "True" } else { "False" }.to_owned()),
            _ => None,
        }
    }

    fn integer(&self) -> Option<i128> {
        match *self {
            Value::Integer(x) => Some(x),
            Value::Truth(truth) => Some(truth.into()),
            _ => None,
        }
    }

    fn float(&self) -> Option<f64> {
        if let Value::Float(x) = *self { Some(x) } else { Some(self.integer()? as f64) }
    }

    fn order(&self, other: &Value) -> Option<Ordering> {
        match self.integer().zip(other.integer()) {
            Some((a, b)) => Some(a.cmp(&b)),
            None => self.float()?.partial_cmp(&other.float()?),
        }
    }

    pub(super) fn index(&self, index: &Value) -> Option<Item> {
        let place = |length: usize| {
            let index = index.integer()?;
            usize::try_from(if index < 0 { index + length as i128 } else { index }).ok()
        };
        match self {
            Value::Table(pairs) => pairs.iter().find_map(|pair| match pair.value.parts() {
                [key, value] if key.value == *index => Some(value.clone()),
                _ => None,
            }),
            _ => self.parts().get(place(self.parts().len())?).cloned(),
        }
    }
}

pub(super) fn number(token: &str) -> Option<Value> {
    let digits = token.replace('_', "");
    match digits.split_at_checked(2) {
        Some(("0x", digits)) => i128::from_str_radix(digits, 16).ok().map(Value::Integer),
        Some(("0b", digits)) => i128::from_str_radix(digits, 2).ok().map(Value::Integer),
        _ => digits.parse().map(Value::Integer).or(digits.parse().map(Value::Float)).ok(),
    }
}

/// The value of a name that Python or Mesa's script always defines.
pub(super) fn constant(name: &str) -> Option<Value> {
    Some(match name.strip_prefix("math.").unwrap_or(name) {
        "pi" => Value::Float(std::f64::consts::PI),
        "NAN" | "nan" => Value::Float(f64::NAN),
        "inf" => Value::Float(f64::INFINITY),
        "True" | "False" => Value::Truth(name == "True"),
        "a" | "b" | "c" | "d" | "e" if name.len() == 1 => Value::Text(name.to_owned()),
        _ if name.starts_with("TestStatus.") => Value::Symbol(name.to_owned()),
        _ => return None,
    })
}

pub(super) fn calculate(left: &Value, operator: &str, right: &Value) -> Option<Value> {
    use Value::*;
    let joined = || [left.parts(), right.parts()].concat();
    Some(match (left, operator, right) {
        (_, "and", _) => if left.is_true()? { right } else { left }.clone(),
        (_, "or", _) => if left.is_true()? { left } else { right }.clone(),
        (_, "==" | "!=", _) => {
            Truth(left.order(right).map_or(left == right, Ordering::is_eq) == (operator == "=="))
        }
        (_, "<" | ">=", _) => Truth(left.order(right)?.is_lt() == (operator == "<")),
        (_, ">" | "<=", _) => Truth(left.order(right)?.is_gt() == (operator == ">")),
        (Text(part), "in", Text(whole)) => Truth(whole.contains(part)),
        (_, "in", _) => Truth(right.elements()?.iter().any(|item| item.value == *left)),
        (_, "not", _) => Truth(!calculate(left, "in", right)?.is_true()?),
        (Text(a), "+", Text(b)) => Text(format!("{a}{b}")),
        (Tuple(_), "+", Tuple(_)) => Tuple(joined()),
        (List(_), "+", List(_)) => List(joined()),
        (Text(template), "%", Tuple(items)) => format(&braced(template), items)?,
        (Text(template), "%", _) => {
            format(&braced(template), &[Item { value: right.clone(), span: 0..0 }])?
        }
        (_, "**", Integer(..0)) | (Float(_), ..) | (.., Float(_)) | (_, "/", _) => {
            Float(float_arithmetic(left.float()?, operator, right.float()?)?)
        }
        _ => Integer(integer_arithmetic(left.integer()?, operator, right.integer()?)?),
    })
}

fn braced(template: &str) -> String {
    template.replace("%d", "{}").replace("%s", "{}")
}

fn integer_arithmetic(a: i128, operator: &str, b: i128) -> Option<i128> {
    let power = |base: i128| base.checked_pow(b.try_into().ok()?);
    match operator {
        "|" => Some(a | b),
        "^" => Some(a ^ b),
        "&" => Some(a & b),
        "<<" => a.checked_mul(power(2)?),
        ">>" => a.checked_div_euclid(power(2)?),
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "**" => power(a),
        // Python rounds down, which is Euclidean division only for a positive divisor.
        "//" if b > 0 => Some(a.div_euclid(b)),
        "%" if b > 0 => Some(a.rem_euclid(b)),
        _ => None,
    }
}

fn float_arithmetic(a: f64, operator: &str, b: f64) -> Option<f64> {
    match operator {
        "+" => Some(a + b),
        "-" => Some(a - b),
        "*" => Some(a * b),
        "/" => Some(a / b),
        "**" => Some(libm::pow(a, b)),
        _ => None,
    }
}

/// Replaces each `{...}` by what `field` gives for the place of its inside.
pub(super) fn fill(template: &str, mut field: impl FnMut(Span) -> Option<String>) -> Option<Value> {
    const LONGEST: usize = 4096;
    let (mut filled, mut at) = (String::new(), 0);
    while let Some(open) = template[at..].find('{').map(|offset| at + offset) {
        let close = open + template[open..].find('}').filter(|_| filled.len() < LONGEST)?;
        filled = filled + &template[at..open] + &field(open + 1..close)?;
        at = close + 1;
    }
    Some(Value::Text(filled + &template[at..]))
}

fn format(template: &str, arguments: &[Item]) -> Option<Value> {
    let mut next = 0..;
    fill(template, |field| {
        let index = if field.is_empty() { next.next() } else { template[field].parse().ok() };
        arguments.get(index?)?.value.text()
    })
}

pub(super) fn call_method(receiver: &Value, name: &str, arguments: &[Item]) -> Option<Value> {
    match (receiver, name, arguments) {
        (Value::Text(template), "format", _) => format(template, arguments),
        (Value::Table(pairs), "items", []) => Some(Value::List(pairs.clone())),
        _ => None,
    }
}

/// `span` is the place of the call, and so of the items that it makes.
pub(super) fn call(name: &str, arguments: &[Item], span: &Span) -> Option<Value> {
    let item = |value| Item { value, span: span.clone() };
    let list = |numbers: Vec<i128>| {
        Value::List(numbers.into_iter().map(Value::Integer).map(item).collect())
    };
    let values: Vec<&Value> = arguments.iter().map(|argument| &argument.value).collect();
    let lists = || values.iter().map(|value| value.elements()).collect::<Option<Vec<_>>>();
    Some(match (name.rsplit('.').next()?, &values[..]) {
        ("ignore_exact", _) => Value::Tuple(arguments.to_vec()),
        ("str", [value]) => Value::Text(value.text()?),
        ("float", [Value::Text(word)]) => Value::Float(word.parse().ok()?),
        ("float", [value]) => Value::Float(value.float()?),
        ("int", [Value::Float(x)]) => Value::Integer(*x as i128),
        ("int", [value]) => Value::Integer(value.integer()?),
        ("min" | "max", [a, b]) => {
            (*if a.order(b)?.is_lt() == (name == "min") { a } else { b }).clone()
        }
        ("list", [value]) => Value::List(value.elements()?),
        ("type_sizes", [Value::Text(kind)]) => list(match kind.as_str() {
            "float" => vec![16, 32, 64],
            "int" | "uint" => vec![1, 8, 16, 32, 64],
            _ => return None,
        }),
        ("range", _) => {
            let (start, end, step) = match values[..] {
                [end] => (0, end.integer()?, 1),
                [start, end] => (start.integer()?, end.integer()?, 1),
                [start, end, step] => (start.integer()?, end.integer()?, step.integer()?),
                _ => return None,
            };
            let all = std::iter::successors(Some(start), |at| at.checked_add(step));
            let inside = all.take_while(|at| end.cmp(at) == step.cmp(&0)).take(MAX_ITEMS);
            list(Some(inside.collect::<Vec<_>>()).filter(|numbers| numbers.len() < MAX_ITEMS)?)
        }
        ("zip", _) => {
            let lists = lists()?;
            let row = |at: usize| item(Value::Tuple(lists.iter().map(|l| l[at].clone()).collect()));
            Value::List((0..lists.iter().map(Vec::len).min()?).map(row).collect())
        }
        ("product", _) => {
            let weights = values.iter().map(|value| Some(value.weight(MAX_ITEMS)? - 1));
            weights
                .into_iter()
                .try_fold(1_usize, |all, own| all.checked_mul(own?))
                .filter(|&all| all < MAX_ITEMS)?;
            let mut rows = vec![Vec::new()];
            for list in lists()? {
                let longer = |row: &Vec<Item>| {
                    list.iter()
                        .map(|last| [&row[..], std::slice::from_ref(last)].concat())
                        .collect::<Vec<_>>()
                };
                rows = rows.iter().flat_map(longer).collect();
            }
            Value::List(rows.into_iter().map(Value::Tuple).map(item).collect())
        }
        _ => return None,
    })
}
