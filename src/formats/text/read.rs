//! From text to a [`Program`].

use std::str::FromStr;

use super::declare::read_input;
use super::literal::Literal;
use super::terms::{Mention, Term, TermId, Terms};
use crate::formats::sexp::{self, Form};
use crate::formats::source::Diagnostic;
use crate::hash::Map;
use crate::ir::{BuildError, Builder, Kind, Op, Output, Program, Type, Value, looks_like_literal};

/// The newest version of the format.
const VERSION: &str = "1";

const PREFIX_HINT: &str = "write the opcode first: `a*b+c` is `(fadd (fmul a b) c)`";

/// The statements, and how each is written.
const STATEMENTS: [(&str, &str); 7] = [
    ("version", "(version 1)"),
    ("stage", "(stage STAGE)"),
    ("denormals", "(denormals MODE)"),
    ("input", "(input NAME TYPE FACT...)"),
    ("let", "(let NAME EXPRESSION)"),
    ("output", "(output NAME EXPRESSION ATTRIBUTE...)"),
    ("depends", "(depends INPUT OUTPUT...)"),
];

impl FromStr for Program {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Program, Diagnostic> {
        let forms = sexp::read(text)?;
        let mut reader = Reader::default();
        for form in &forms {
            reader.statement(form)?;
        }
        if reader.outputs.is_empty() {
            let end = text.trim_end().len();
            let message = "expected an expression or an `(output ...)`";
            return Err(Diagnostic::new(text, end..end, message));
        }
        reader.finish(&forms[0])
    }
}

#[derive(Default)]
struct Reader<'a> {
    builder: Builder,
    terms: Terms<'a>,
    /// Inputs and `let`s.
    names: Map<&'a str, TermId>,
    /// Each output with its term. Its value is set once all terms are built.
    outputs: Vec<(Output, TermId)>,
    output_indices: Map<&'a str, usize>,
    depends: Vec<(&'a Form<'a>, &'a [Form<'a>])>,
    /// Which of `stage` and `denormals` have been seen. Each may appear once.
    settings: Vec<String>,
}

impl<'a> Reader<'a> {
    fn statement(&mut self, form: &'a Form<'a>) -> Result<(), Diagnostic> {
        let (head, arguments) = form.call().unwrap_or(("", &[]));
        let keyword = head.to_ascii_lowercase();
        if matches!(keyword.as_str(), "stage" | "denormals") {
            if self.settings.contains(&keyword) {
                return Err(form.error(format!("`{keyword}` is stated twice")));
            }
            self.settings.push(keyword.clone());
        }
        match (keyword.as_str(), arguments) {
            ("version", [version]) if version.text() == VERSION => {}
            ("version", [version]) => {
                return Err(version
                    .error(format!("this eggshade reads version {VERSION} of the text format")));
            }
            ("stage", [stage]) => self.builder.stage(stage.named()?),
            ("denormals", [mode]) => self.builder.denormals(mode.named()?),
            ("input", [name, ty, facts @ ..]) => {
                let input = read_input(name.text(), ty, facts)?;
                let id = self.terms.add(Term::Declared(Box::new(input)), form)?;
                self.define(name, id)?;
            }
            ("let", [name, expression]) => {
                let id = self.expression(expression)?;
                self.define(name, id)?;
            }
            ("output", [name, expression, attributes @ ..]) => {
                self.output(as_name(name)?, name, expression, attributes)?
            }
            ("depends", [input, outputs @ ..]) => self.depends.push((input, outputs)),
            _ => match STATEMENTS.iter().find(|(known, _)| *known == keyword) {
                Some((_, usage)) => return Err(form.error(format!("expected `{usage}`"))),
                None if form.atom().is_some_and(|word| self.is_infix(word)) => {
                    return Err(form.error("operators are not read").with_hint(PREFIX_HINT));
                }
                None if form.call().is_none() && self.output_indices.contains_key("out") => {
                    let hint = "a program has statements in parentheses, and a NIR dump has a `shader: MESA_SHADER_...` line";
                    return Err(form
                        .error("this word stands outside any statement")
                        .with_hint(hint));
                }
                None => self.output("out", form, form, &[])?,
            },
        }
        Ok(())
    }

    /// Whether a word is arithmetic such as `a*b+c` or `*`, rather than a name or a literal.
    fn is_infix(&self, word: &str) -> bool {
        // A name may start with one of these, as `%5` does.
        let mut tail = word.chars().skip(usize::from(word.len() > 1));
        let has_operator = tail.any(|c| "+-*/%<>=&|^?".contains(c));
        has_operator && !looks_like_literal(word) && !self.names.contains_key(word)
    }

    fn define(&mut self, name: &Form<'a>, id: TermId) -> Result<(), Diagnostic> {
        match self.names.insert(as_name(name)?, id) {
            Some(_) => Err(name.error(format!(
                "`{}` is already defined, or was used as an input above",
                name.text()
            ))),
            None => Ok(()),
        }
    }

    fn output(
        &mut self,
        name: &'a str,
        place: &Form,
        expression: &'a Form<'a>,
        attributes: &[Form],
    ) -> Result<(), Diagnostic> {
        let id = self.expression(expression)?;
        if self.output_indices.insert(name, self.outputs.len()).is_some() {
            let error = place.error(format!("there is already an output `{name}`"));
            return Err(error.with_hint("give each its own name with `(output NAME EXPRESSION)`"));
        }
        let mut output = Output::new(name, Value::default());
        for attribute in attributes {
            output.set(attribute.named()?);
        }
        self.outputs.push((output, id));
        Ok(())
    }

    fn expression(&mut self, root: &'a Form<'a>) -> Result<TermId, Diagnostic> {
        let mut pending = vec![(root, None)];
        let mut done: Vec<Mention<'a>> = Vec::new();
        while let Some((form, opened)) = pending.pop() {
            let id = match (form.list(), opened) {
                (None, _) => self.atom(form)?,
                (Some(items), None) => {
                    pending.push((form, Some(opcode(form, items)?)));
                    pending.extend(items[1..].iter().rev().map(|operand| (operand, None)));
                    continue;
                }
                (Some(_), Some((op, exact))) => {
                    let operands = done.drain(done.len() - op.arity()..).collect();
                    self.terms.add(Term::Op { op, exact, operands }, form)?
                }
            };
            done.push((id, form));
        }
        Ok(done[0].0)
    }

    fn atom(&mut self, form: &'a Form<'a>) -> Result<TermId, Diagnostic> {
        let word = form.text();
        if looks_like_literal(word) {
            let literal = Literal::parse(word).map_err(|error| form.error(error))?;
            return self.terms.add(Term::Literal(literal), form);
        }
        match self.names.get(word) {
            // A named literal is read afresh at each use, so `(let k 2)` can mean 2.0.
            Some(&id) => self
                .terms
                .literal(id)
                .map_or(Ok(id), |literal| self.terms.add(Term::Literal(literal), form)),
            None if word.starts_with(['-', '+']) || word.contains([',', '@']) => {
                let hint = "negate with `fneg`, separate with spaces, and give sizes with `(input NAME TYPE)`";
                Err(form.error(format!("`{word}` is neither a name nor a number")).with_hint(hint))
            }
            None => {
                let id = self.terms.add(Term::Undeclared(word), form)?;
                self.names.insert(word, id);
                Ok(id)
            }
        }
    }

    fn finish(mut self, first: &Form) -> Result<Program, Diagnostic> {
        let built = self.terms.build(&mut self.builder)?;
        for (output, id) in self.outputs {
            let (value, kind) = built[id];
            let kind = Type::new(kind.unwrap_or(Kind::Uint), self.builder.draft.size(value)).kind;
            self.builder.export(Output { value, kind, ..output });
        }
        let inputs = &mut self.builder.draft.inputs;
        let input_indices: Map<String, usize> =
            inputs.iter().map(|input| input.name.clone()).zip(0..).collect();
        for &(input, outputs) in &self.depends {
            let index = *input_indices
                .get(input.text())
                .ok_or_else(|| input.error("this is not an input"))?;
            for output in outputs {
                let needed = self.output_indices.get(output.text());
                inputs[index]
                    .depends
                    .push(*needed.ok_or_else(|| output.error("this is not an output"))?);
            }
        }
        self.builder.finish().map_err(|error| {
            let is_in_cycle =
                |input: &&Form| matches!(&error, BuildError::Cycle(name) if name == input.text());
            let culprit = self.depends.iter().map(|&(input, _)| input).find(is_in_cycle);
            culprit.unwrap_or(first).error(&error)
        })
    }
}

fn as_name<'a>(form: &Form<'a>) -> Result<&'a str, Diagnostic> {
    match form.word("a name")? {
        word if looks_like_literal(word) => {
            Err(form.error(format!("`{word}` is a literal, so it cannot be a name")))
        }
        word => Ok(word),
    }
}

/// The opcode that heads a list, and whether it is marked exact.
fn opcode(form: &Form, items: &[Form]) -> Result<(Op, bool), Diagnostic> {
    let head = items.first().ok_or_else(|| form.error("expected an opcode"))?;
    let word = head.word("an opcode")?;
    let name = word.strip_suffix('!').unwrap_or(word);
    let Some(op) = Op::from_name(name).or_else(|| Op::from_name(&name.to_ascii_lowercase())) else {
        let keywords = STATEMENTS.iter().map(|&(keyword, _)| keyword);
        if keywords.clone().any(|keyword| keyword.eq_ignore_ascii_case(word)) {
            return Err(head.error(format!("`{word}` cannot stand inside an expression")));
        }
        return Err(head.unknown("opcode", Op::ALL.iter().map(|op| op.name()).chain(keywords)));
    };
    if items.len() - 1 != op.arity() {
        return Err(form.error(BuildError::Arity(op, items.len() - 1)));
    }
    Ok((op, name.len() < word.len()))
}
