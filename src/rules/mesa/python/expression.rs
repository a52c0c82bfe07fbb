//! Evaluating Python's expressions, straight from their tokens.

use std::ops::Range;

use super::tokens::{Token, string_body, tokens};
use super::value::{self, Item, Value};
use crate::formats::source::Span;
use crate::hash::Map;
use crate::rules::mesa::fault::Fault;

/// The deepest nesting of tuples, of arithmetic and of blocks.
pub(super) const MAX_NESTING: usize = 100;

/// From the lowest precedence to the highest. `not` stands for `not in`.
const OPERATORS: [&[&str]; 10] = [
    &["or"],
    &["and"],
    &["==", "!=", "<", "<=", ">", ">=", "in", "not"],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "//", "%"],
    &["**"],
];
const MODULES: [&str; 4] = ["math", "itertools", "nir_algebraic", "TestStatus"];

/// The names that a loop or an assignment binds.
pub(super) enum Target<'a> {
    Name(&'a str),
    Tuple(Vec<Target<'a>>),
}

pub(super) struct Binding {
    item: Item,
    /// Whether it was assigned outside any block, and so still holds in a later hunk.
    pub is_global: bool,
}

#[derive(Default)]
pub(super) struct Evaluator<'a> {
    pub text: &'a str,
    pub tokens: Vec<Token<'a>>,
    pub at: usize,
    /// The tokens from the start of the statement to the end of its block.
    pub statement: Range<usize>,
    pub names: Map<&'a str, Binding>,
    /// Whether lines are missing, as in a patch. If not, a name that is not defined stands for itself.
    pub is_excerpt: bool,
    /// What is left of the budget of work, which bounds loops.
    pub fuel: usize,
    pub depth: usize,
    open_brackets: usize,
}

impl<'a> Evaluator<'a> {
    pub fn begin(&mut self, statement: Range<usize>) {
        (self.at, self.open_brackets) = (statement.start, 0);
        self.statement = statement;
    }

    /// The next token, which is empty at the end of the statement.
    pub fn peek(&self) -> &'a str {
        let may_go_on = self.open_brackets > 0 || self.at == self.statement.start;
        let token = self.tokens[..self.statement.end].get(self.at);
        token.filter(|token| may_go_on || !token.starts_line).map_or("", |token| token.text)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<(), Fault> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> Fault {
        let (span, found) = match self.peek() {
            "" => (self.since(self.at - 1).end..self.since(self.at - 1).end, "the end".to_owned()),
            token => (self.tokens[self.at].start..self.tokens[self.at].end(), format!("`{token}`")),
        };
        Fault::new(span, format!("expected {what}, found {found}"))
    }

    /// The place of the tokens from number `first` to the last that was read.
    pub fn since(&self, first: usize) -> Span {
        self.tokens[first].start..self.tokens[self.at.max(first + 1) - 1].end()
    }

    pub fn spend(&mut self, work: usize) -> Result<(), Fault> {
        self.fuel = self.fuel.saturating_sub(work);
        if self.fuel > 0 { Ok(()) } else { Err(self.expected("less work")) }
    }

    /// The result of an operation that began at token `first`, or the first unknown operand.
    fn result(
        &mut self,
        first: usize,
        operands: &[&Item],
        value: Option<Value>,
    ) -> Result<Item, Fault> {
        if let Some(&unknown) = operands.iter().find(|item| matches!(item.value, Value::Unknown(_)))
        {
            return Ok(unknown.clone());
        }
        let weight = value.as_ref().and_then(|value| value.weight(MAX_NESTING));
        self.spend(weight.unwrap_or(1))?;
        let unknown = || Value::Unknown("this is not a constant that can be evaluated".to_owned());
        Ok(Item {
            value: value.filter(|_| weight.is_some()).unwrap_or_else(unknown),
            span: self.since(first),
        })
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.spend(1)?;
        if self.depth >= MAX_NESTING {
            return Err(self.expected(&format!("nesting within the limit of {MAX_NESTING}")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// One expression, or a tuple of them without parentheses.
    pub fn expressions(&mut self) -> Result<Item, Fault> {
        let (first, mut items) = (self.at, vec![self.expression()?]);
        while self.eat(",") && !["", ":"].contains(&self.peek()) {
            items.push(self.expression()?);
        }
        if items.len() == 1 {
            return Ok(items.swap_remove(0));
        }
        Ok(Item { value: Value::Tuple(items), span: self.since(first) })
    }

    pub fn expression(&mut self) -> Result<Item, Fault> {
        let item = self.binary(0)?;
        if !self.eat("if") {
            return Ok(item);
        }
        let condition = self.binary(0)?;
        self.expect("else")?;
        let other = self.nested(Self::expression)?;
        Ok(condition.value.is_true().map_or(condition, |truth| if truth { item } else { other }))
    }

    /// An expression whose operators are those of `OPERATORS[lowest..]`.
    fn binary(&mut self, lowest: usize) -> Result<Item, Fault> {
        let (first, mut left) = (self.at, self.nested(Self::unary)?);
        loop {
            let operator = self.peek();
            let level = OPERATORS.iter().position(|level| level.contains(&operator));
            let Some(level) = level.filter(|&level| level >= lowest) else { return Ok(left) };
            self.at += 1;
            if operator == "not" {
                self.expect("in")?;
            }
            let right = self.nested(|this| this.binary(level + usize::from(operator != "**")))?;
            let value = value::calculate(&left.value, operator, &right.value);
            left = self.result(first, &[&left, &right], value)?;
        }
    }

    fn unary(&mut self) -> Result<Item, Fault> {
        let (first, operator) = (self.at, self.peek());
        if !["-", "~", "not"].contains(&operator) {
            return self.postfix();
        }
        self.at += 1;
        let operand = self.binary(if operator == "not" { 2 } else { OPERATORS.len() - 1 })?;
        let value = match operator {
            "-" => value::calculate(&Value::Integer(-1), "*", &operand.value),
            "~" => value::calculate(&Value::Integer(-1), "-", &operand.value),
            _ => operand.value.is_true().map(|truth| Value::Truth(!truth)),
        };
        self.result(first, &[&operand], value)
    }

    fn postfix(&mut self) -> Result<Item, Fault> {
        let (first, mut item) = (self.at, self.atom()?);
        loop {
            item = if self.peek() == "[" {
                let indices = self.bracketed("]")?.0;
                let found = indices.first().and_then(|index| item.value.index(&index.value));
                self.result(first, &[&item], found.map(|found| found.value))?
            } else if self.eat(".") {
                let method = self.name()?;
                let mut arguments =
                    if self.peek() == "(" { self.bracketed(")")?.0 } else { Vec::new() };
                // These stand for what they add, since every list is taken to be one of rules.
                if ["extend", "append"].contains(&method) && arguments.len() == 1 {
                    return Ok(arguments.swap_remove(0));
                }
                let value = value::call_method(&item.value, method, &arguments);
                self.result(
                    first,
                    &[&item].into_iter().chain(&arguments).collect::<Vec<_>>(),
                    value,
                )?
            } else {
                return Ok(item);
            };
        }
    }

    fn name(&mut self) -> Result<&'a str, Fault> {
        let token = self.peek();
        if !token.starts_with(|c: char| c.is_alphabetic() || c == '_')
            || token.ends_with(['\'', '"'])
        {
            return Err(self.expected("an expression"));
        }
        self.at += 1;
        Ok(token)
    }

    fn atom(&mut self) -> Result<Item, Fault> {
        let (first, token) = (self.at, self.peek());
        let value = match token {
            "" => return Err(self.expected("an expression")),
            "(" => match self.bracketed(")")? {
                (mut items, false) if items.len() == 1 => return Ok(items.swap_remove(0)),
                (items, _) => Value::Tuple(items),
            },
            "[" => Value::List(self.bracketed("]")?.0),
            "{" => Value::Table(self.bracketed("}")?.0),
            _ if string_body(&self.tokens[first]).is_some() => return self.strings(),
            _ if token.starts_with(|c: char| c.is_ascii_digit() || c == '.') && token != "." => {
                self.at += 1;
                return self.result(first, &[], value::number(token));
            }
            _ => return self.named(),
        };
        Ok(Item { value, span: self.since(first) })
    }

    /// A variable, or a call of a function.
    fn named(&mut self) -> Result<Item, Fault> {
        let (first, mut name) = (self.at, self.name()?.to_owned());
        if MODULES.contains(&name.as_str()) && self.eat(".") {
            name = format!("{name}.{}", self.name()?);
        }
        let value = if self.peek() == "(" {
            let arguments = self.bracketed(")")?.0;
            match value::call(&name, &arguments, &self.since(first)) {
                None => {
                    Value::Unknown(format!("`{name}` cannot be called with these arguments here"))
                }
                value => return self.result(first, &arguments.iter().collect::<Vec<_>>(), value),
            }
        } else if let Some(Binding { item, .. }) = self.names.get(name.as_str()) {
            let Item { value, span } = item.clone();
            return Ok(Item { span, ..self.result(first, &[], Some(value))? });
        } else if let Some(value) = value::constant(&name) {
            value
        } else if self.is_excerpt {
            Value::Unknown(format!("`{name}` is not defined in these lines"))
        } else {
            Value::Text(name)
        };
        Ok(Item { value, span: self.since(first) })
    }

    /// Strings that follow each other are one.
    fn strings(&mut self) -> Result<Item, Fault> {
        let (first, mut joined) = (self.at, Some(String::new()));
        while !self.peek().is_empty()
            && let Some(body) = string_body(&self.tokens[self.at])
        {
            let text = &self.text[body.clone()];
            let part = match self.peek().starts_with('f') {
                true => {
                    value::fill(text, |at| self.field(body.start + at.start..body.start + at.end))
                }
                false => Some(Value::Text(text.to_owned())),
            };
            joined = joined.zip(part.and_then(|part| part.text())).map(|(all, part)| all + &part);
            self.at += 1;
        }
        self.result(first, &[], joined.map(Value::Text))
    }

    /// The text of an expression inside an f-string.
    fn field(&mut self, place: Span) -> Option<String> {
        let inner = Some(tokens(self.text, place)).filter(|inner| !inner.is_empty())?;
        let (count, outer) = (inner.len(), std::mem::replace(&mut self.tokens, inner));
        let resumed = (self.at, self.statement.clone(), self.open_brackets);
        self.begin(0..count);
        let item = self.expression().ok().filter(|_| self.at == count);
        self.tokens = outer;
        (self.at, self.statement, self.open_brackets) = resumed;
        item?.value.text()
    }

    /// The items from the opening bracket at hand to `close`, and whether there was a comma.
    fn bracketed(&mut self, close: &str) -> Result<(Vec<Item>, bool), Fault> {
        let (mut items, mut has_comma) = (Vec::new(), false);
        self.at += 1;
        self.open_brackets += 1;
        while self.peek() != close {
            let (first, mut item) = (self.at, self.expression()?);
            if self.peek() == "for" && items.is_empty() {
                let (clauses, mut elements) = (self.at, Vec::new());
                self.comprehension(first, &mut elements)?;
                self.skip_to_closing_bracket(clauses);
                items = match close {
                    "]" => elements,
                    _ => vec![Item { value: Value::List(elements), span: self.since(first) }],
                };
                break;
            }
            if close == "}" && self.eat(":") {
                item = Item {
                    value: Value::Tuple(vec![item, self.expression()?]),
                    span: self.since(first),
                };
            } else if self.eat("=") {
                self.expression()?;
                item = self.result(first, &[], None)?;
            }
            items.push(item);
            if !self.eat(",") {
                break;
            }
            has_comma = true;
        }
        self.expect(close)?;
        self.open_brackets -= 1;
        Ok((items, has_comma))
    }

    fn skip_to_closing_bracket(&mut self, from: usize) {
        let mut open = 0;
        let inside = self.tokens[from..self.statement.end].iter().take_while(|token| {
            open += token.nesting();
            open >= 0
        });
        self.at = from + inside.count();
    }

    /// Runs the `for` and `if` clauses at hand, around the expression at token `element`.
    fn comprehension(&mut self, element: usize, items: &mut Vec<Item>) -> Result<(), Fault> {
        if self.eat("for") {
            let target = self.target()?;
            self.expect("in")?;
            let (values, rest) = (self.binary(0)?, self.at);
            for value in elements(values) {
                self.bind(&target, value, false);
                self.at = rest;
                self.nested(|this| this.comprehension(element, items))?;
            }
            self.unbind(&target);
        } else if self.eat("if") {
            let condition = self.binary(0)?;
            match condition.value.is_true() {
                Some(true) => self.nested(|this| this.comprehension(element, items))?,
                Some(false) => {}
                None => items.push(condition),
            }
        } else {
            self.at = element;
            items.push(self.expression()?);
        }
        Ok(())
    }

    pub fn target(&mut self) -> Result<Target<'a>, Fault> {
        let mut targets = Vec::new();
        while targets.is_empty() || self.eat(",") {
            targets.push(if self.eat("(") {
                let inner = self.nested(Self::target)?;
                self.expect(")").map(|()| inner)?
            } else {
                Target::Name(self.name()?)
            });
        }
        Ok(if targets.len() == 1 { targets.swap_remove(0) } else { Target::Tuple(targets) })
    }

    pub fn bind(&mut self, target: &Target<'a>, item: Item, is_global: bool) {
        match target {
            Target::Name(name) => drop(self.names.insert(name, Binding { item, is_global })),
            Target::Tuple(targets) => {
                let parts = Some(item.value.parts()).filter(|parts| parts.len() == targets.len());
                for (index, target) in targets.iter().enumerate() {
                    let unknown =
                        || unknown(item.clone(), "this does not have a value for each name");
                    self.bind(
                        target,
                        parts.map_or_else(unknown, |parts| parts[index].clone()),
                        is_global,
                    );
                }
            }
        }
    }

    fn unbind(&mut self, target: &Target<'a>) {
        match target {
            Target::Name(name) => drop(self.names.remove(name)),
            Target::Tuple(targets) => targets.iter().for_each(|target| self.unbind(target)),
        }
    }
}

/// The item if it is unknown already, or else an unknown value at its place.
pub(super) fn unknown(item: Item, reason: &str) -> Item {
    match item.value {
        Value::Unknown(_) => item,
        _ => Item { value: Value::Unknown(reason.to_owned()), ..item },
    }
}

/// What a loop visits. If that is not known, it runs once, on an unknown value.
pub(super) fn elements(values: Item) -> Vec<Item> {
    values
        .value
        .elements()
        .unwrap_or_else(|| vec![unknown(values, "this is not a list that is known")])
}
