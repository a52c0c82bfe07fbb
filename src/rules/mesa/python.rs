//! A reader for as much Python as a list of Mesa's rules needs: tuples, strings and constant arithmetic.

use crate::formats::source::{Diagnostic, Span};

/// The deepest nesting of tuples and of arithmetic.
const MAX_NESTING: usize = 100;

/// The operators on constants, from the lowest precedence to the highest.
const OPERATORS: [&[&str]; 4] = [&["|"], &["<<", ">>"], &["+", "-"], &["*", "/"]];

/// One rule. Its condition on driver options is dropped, since the cost model covers those.
pub(super) struct Entry {
    pub left: Item,
    pub right: Item,
    pub span: Span,
}

pub(super) struct Item {
    pub value: Value,
    pub span: Span,
}

pub(super) enum Value {
    /// A string, or a name such as `a`, which stands for itself as a string.
    Word(String),
    Integer(i128),
    Float(f64),
    Tuple(Vec<Item>),
}

pub(super) fn read(text: &str) -> Result<Vec<Entry>, Diagnostic> {
    let mut reader = Reader { text, at: 0, depth: 0 };
    let mut entries = Vec::new();
    loop {
        match reader.peek() {
            "" => return Ok(entries),
            "(" => entries.push(reader.entry()?),
            "," | "[" => drop(reader.next()),
            "]" => {
                reader.next();
                reader.eat(")");
            }
            _ => reader.skip_list_head()?,
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// The next token, which is empty at the end. Skips what comes before it.
    fn peek(&mut self) -> &'a str {
        loop {
            let rest = self.text[self.at..]
                .trim_start_matches(|c: char| c.is_whitespace() || "\\\u{feff}".contains(c));
            self.at = self.text.len() - rest.len();
            if !rest.starts_with('#') {
                return &rest[..token_length(rest)];
            }
            self.at += rest.find(['\n', '\r']).unwrap_or(rest.len());
        }
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.at += token.len();
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().is_empty()
    }

    fn expected(&mut self, what: &str) -> Diagnostic {
        let token = self.peek();
        let found = if token.is_empty() { "the end".to_owned() } else { format!("`{token}`") };
        let span = self.at..self.at + token.len();
        Diagnostic::new(self.text, span, format!("expected {what}, found {found}"))
    }

    fn expect(&mut self, token: &str) -> Result<(), Diagnostic> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Skips the likes of `optimizations = [` and `optimizations.extend([`.
    fn skip_list_head(&mut self) -> Result<(), Diagnostic> {
        let start = self.at;
        self.next();
        while ["+", "=", "("].iter().any(|token| self.eat(token)) {}
        if self.eat("[") {
            return Ok(());
        }
        self.at = start;
        Err(self
            .expected("a rule")
            .with_hint("Python's loops and functions are not run; paste the rules that they make"))
    }

    fn entry(&mut self) -> Result<Entry, Diagnostic> {
        let start = self.at;
        self.expect("(")?;
        let left = self.item(0)?;
        self.expect(",")?;
        let right = self.item(0)?;
        if self.eat(",") {
            self.skip_option_test()?;
        }
        self.expect(")")?;
        Ok(Entry { left, right, span: start..self.at })
    }

    fn skip_option_test(&mut self) -> Result<(), Diagnostic> {
        let mut open = 0_usize;
        loop {
            match self.peek() {
                "" => return Err(self.expected("`)`")),
                // The next rule starts here, so this one lacks its closing parenthesis.
                "(" if self.text[self.at..].starts_with("(('") => return Err(self.expected("`)`")),
                ")" if open == 0 => return Ok(()),
                ")" => open -= 1,
                "(" => open += 1,
                _ => {}
            }
            self.next();
        }
    }

    /// An expression whose operators are those of `OPERATORS[level..]`.
    fn item(&mut self, level: usize) -> Result<Item, Diagnostic> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.item(level + 1)?;
        while operators.contains(&self.peek()) {
            let (operator, right) = (self.next(), self.item(level + 1)?);
            left =
                self.calculated(left.span.start, calculate(&left.value, operator, &right.value))?;
        }
        Ok(left)
    }

    fn calculated(&self, start: usize, value: Option<Value>) -> Result<Item, Diagnostic> {
        let (span, message) = (start..self.at, "this is not a constant that can be evaluated");
        let value = value.ok_or_else(|| Diagnostic::new(self.text, span.clone(), message))?;
        Ok(Item { value, span })
    }

    fn operand(&mut self) -> Result<Item, Diagnostic> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.expected(&format!("nesting within the limit of {MAX_NESTING}")));
        }
        let token = self.peek();
        let start = self.at;
        if !token.starts_with(|c: char| c.is_alphanumeric() || "(-~.'\"".contains(c)) {
            return Err(self.expected("an expression"));
        }
        let value = match self.next() {
            "(" => Some(self.tuple()?),
            "ignore_exact" | "nir_algebraic.ignore_exact" if self.eat("(") => Some(self.tuple()?),
            "float" if self.eat("(") => match self.tuple()? {
                Value::Word(word) => word.parse().ok().map(Value::Float),
                number => as_float(&number).map(Value::Float),
            },
            "-" => calculate(&Value::Integer(-1), "*", &self.operand()?.value),
            "~" => calculate(&Value::Integer(-1), "-", &self.operand()?.value),
            _ => atom(token),
        };
        self.depth -= 1;
        self.calculated(start, value)
    }

    /// What follows an opening parenthesis.
    fn tuple(&mut self) -> Result<Value, Diagnostic> {
        let mut items = vec![self.item(0)?];
        if self.eat(")") {
            return Ok(items.swap_remove(0).value);
        }
        while self.eat(",") && self.peek() != ")" {
            items.push(self.item(0)?);
        }
        self.expect(")")?;
        Ok(Value::Tuple(items))
    }
}

fn token_length(text: &str) -> usize {
    let Some(first) = text.chars().next() else { return 0 };
    let is_number = (first.is_ascii_digit() || first == '.') && !text.starts_with("0x");
    let in_word = |&(at, c): &(usize, char)| {
        c.is_alphanumeric()
            || "_.".contains(c)
            || (is_number && "+-".contains(c) && text[..at].ends_with(['e', 'E']))
    };
    match first {
        '\'' | '"' => text[1..].find(first).map_or(1, |end| end + 2),
        _ if text.starts_with("<<") || text.starts_with(">>") => 2,
        _ => text
            .char_indices()
            .take_while(in_word)
            .last()
            .map_or(first.len_utf8(), |(at, c)| at + c.len_utf8()),
    }
}

pub(super) fn atom(token: &str) -> Option<Value> {
    if let Some(quoted) = token.strip_prefix(['\'', '"']) {
        return quoted.strip_suffix(['\'', '"']).map(|word| Value::Word(word.to_owned()));
    }
    Some(match token.strip_prefix("math.").unwrap_or(token) {
        "pi" => Value::Float(std::f64::consts::PI),
        "NAN" | "nan" => Value::Float(f64::NAN),
        "inf" => Value::Float(f64::INFINITY),
        "True" | "False" => Value::Word(token.to_lowercase()),
        _ if token.starts_with(char::is_alphabetic) => Value::Word(token.to_owned()),
        _ if token.starts_with("0x") => Value::Integer(i128::from_str_radix(&token[2..], 16).ok()?),
        _ => token.parse().map(Value::Integer).or(token.parse().map(Value::Float)).ok()?,
    })
}

fn as_float(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(x) => Some(x as f64),
        Value::Float(x) => Some(x),
        _ => None,
    }
}

fn calculate(left: &Value, operator: &str, right: &Value) -> Option<Value> {
    if let (&Value::Integer(a), &Value::Integer(b), false) = (left, right, operator == "/") {
        let power = || 2_i128.checked_pow(b.try_into().ok()?);
        let result = match operator {
            "|" => Some(a | b),
            "<<" => a.checked_mul(power()?),
            ">>" => a.checked_div_euclid(power()?),
            "+" => a.checked_add(b),
            "-" => a.checked_sub(b),
            _ => a.checked_mul(b),
        };
        return result.map(Value::Integer);
    }
    let (a, b) = (as_float(left)?, as_float(right)?);
    match operator {
        "+" => Some(Value::Float(a + b)),
        "-" => Some(Value::Float(a - b)),
        "*" => Some(Value::Float(a * b)),
        "/" => Some(Value::Float(a / b)),
        _ => None,
    }
}
