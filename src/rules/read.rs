//! The reader of the rule language.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::variant::{Head, Opcode, Term, Variant};
use super::{Liberties, Property, Rule};
use crate::formats::sexp::{self, Form};
use crate::formats::source::{Diagnostic, Span};
use crate::formats::text::{Literal, parse_size};
use crate::ir::{BuildError, Kind, Op, Size, looks_like_literal};

/// The version of the language that `(version N)` may name.
const VERSION: &str = "1";
/// The most opcodes, variables and literals in one rule.
const MAX_TERMS: usize = 400;
/// The most combinations that the `for` clauses of one rule may give.
const MAX_CHOICES: usize = 1024;

/// After an opcode, this asks that nothing else uses the operation.
const ONCE: &str = ".once";
const SHAPE: &str = "a rule is (rule NAME LEFT => RIGHT), then (if ...), (takes ...) and (for ...)";

/// Each rule of a file with the place of its name, or what is wrong with it. Sizes are not checked.
pub(super) fn rules(
    group: &str,
    text: &str,
) -> impl Iterator<Item = Result<(Rule, Span), Diagnostic>> {
    let (forms, fault) =
        sexp::read(text).map_or_else(|fault| (Vec::new(), Some(fault)), |forms| (forms, None));
    let read = move |form: &Form| match keyword(form, &["rule", "version"])? {
        ("rule", items) => rule(group, form, items).map(Some),
        (_, [version]) if version.text() == VERSION => Ok(None),
        _ => Err(form.error(format!("only version {VERSION} of the rule language can be read"))),
    };
    forms.into_iter().filter_map(move |form| read(&form).transpose()).chain(fault.map(Err))
}

impl Rule {
    /// Reads a `(rule ...)` that stands inside a file of another kind. Sizes are not checked.
    pub(crate) fn from_form(group: &str, form: &Form) -> Result<Rule, Diagnostic> {
        Ok(rule(group, form, keyword(form, &["rule"])?.1)?.0)
    }
}

/// The keyword that heads a list, and the list's other items.
fn keyword<'f, 'a>(
    form: &'f Form<'a>,
    known: &[&'static str],
) -> Result<(&'static str, &'f [Form<'a>]), Diagnostic> {
    let Some([head, items @ ..]) = form.list() else {
        return Err(form.error(format!("expected ({} ...)", known[0])).with_hint(SHAPE));
    };
    let word = known.iter().find(|word| word.eq_ignore_ascii_case(head.text()));
    Ok((word.ok_or_else(|| head.unknown("keyword", known.iter().copied()))?, items))
}

/// What the names of `for` clauses stand for.
type Choice<'f, 'a> = Vec<(&'a str, &'f Form<'a>)>;

fn rule(group: &str, form: &Form, items: &[Form]) -> Result<(Rule, Span), Diagnostic> {
    let [name, left, arrow, right, clauses @ ..] = items else {
        return Err(form.error("this rule is incomplete").with_hint(SHAPE));
    };
    name.word("the rule's name")?;
    let directions = match arrow.text() {
        "=>" => &[(left, right)][..],
        "<=>" => &[(left, right), (right, left)],
        _ => return Err(arrow.error("expected `=>` or `<=>`").with_hint(SHAPE)),
    };
    let mut liberties = Liberties::default();
    let mut conditions = Vec::new();
    let mut choices = vec![Choice::new()];
    for clause in clauses {
        match keyword(clause, &["if", "takes", "for"])? {
            ("if", items) => conditions.extend(items),
            ("takes", items) => items.iter().try_for_each(|item| take(&mut liberties, item))?,
            (_, items) => choices = multiply(&choices, clause, items)?,
        }
    }
    let mut variants = Vec::with_capacity(choices.len() * directions.len());
    for choice in &choices {
        for &(from, to) in directions {
            variants.push(VariantReader::new(choice).read(from, to, &conditions)?);
        }
    }
    let (name, span) = (name.text().to_owned(), name.span.clone());
    let text = form.text().to_owned();
    let (group, variants) = (group.to_owned(), variants.into());
    Ok((Rule { name, group, text, liberties, variants, builtin: false, written: None }, span))
}

fn take(liberties: &mut Liberties, name: &Form) -> Result<(), Diagnostic> {
    let index = Liberties::NAMES.iter().position(|known| known.eq_ignore_ascii_case(name.text()));
    *liberties.flags()[index.ok_or_else(|| name.unknown("liberty", Liberties::NAMES))?] = true;
    Ok(())
}

/// Extends each choice by each row of a `for` clause.
fn multiply<'f, 'a>(
    choices: &[Choice<'f, 'a>],
    clause: &Form,
    items: &'f [Form<'a>],
) -> Result<Vec<Choice<'f, 'a>>, Diagnostic> {
    let [header, rows @ ..] = items else { return Err(clause.error("this `for` names nothing")) };
    if rows.is_empty() {
        return Err(clause.error("this `for` has no values"));
    }
    if choices.len() * rows.len() > MAX_CHOICES {
        let message = format!("the `for` clauses pass the limit of {MAX_CHOICES} cases");
        return Err(clause.error(message));
    }
    let names = header.list().unwrap_or(std::slice::from_ref(header));
    let mut extended = Vec::new();
    for (choice, row) in choices.iter().flat_map(|choice| rows.iter().map(move |row| (choice, row)))
    {
        let values =
            if header.atom().is_some() { Some(std::slice::from_ref(row)) } else { row.list() };
        let values = (values.filter(|values| values.len() == names.len()))
            .ok_or_else(|| row.error(format!("expected a list of {} values", names.len())))?;
        let mut choice = choice.clone();
        for (name, value) in names.iter().zip(values) {
            if choice.iter().any(|&(taken, _)| taken == name.text()) {
                return Err(name.error("an earlier `for` has this name"));
            }
            choice.push((name.word("a name")?, value));
        }
        extended.push(choice);
    }
    Ok(extended)
}

struct VariantReader<'c, 'f, 'a> {
    choice: &'c Choice<'f, 'a>,
    variant: Variant,
    /// Whether the left side is being read. Only it may introduce variables.
    binding: bool,
    terms_begun: usize,
}

impl<'c, 'f, 'a> VariantReader<'c, 'f, 'a> {
    fn new(choice: &'c Choice<'f, 'a>) -> Self {
        let variant = Variant { terms: Vec::with_capacity(16), ..Variant::default() };
        VariantReader { choice, variant, binding: true, terms_begun: 0 }
    }

    fn read(
        mut self,
        left: &'f Form<'a>,
        right: &'f Form<'a>,
        conditions: &[&'f Form<'a>],
    ) -> Result<Variant, Diagnostic> {
        self.variant.left = self.term(left, Kind::Uint)?;
        if self.variant.opcode(self.variant.left).is_none() {
            let fault = left.error("the side that is searched for must be an operation");
            return Err(fault.with_hint("a lone variable would match everything"));
        }
        self.binding = false;
        self.variant.right = self.term(right, self.variant.kind(self.variant.left))?;
        conditions.iter().try_for_each(|condition| self.condition(condition))?;
        Ok(self.variant)
    }

    fn condition(&mut self, form: &'f Form<'a>) -> Result<(), Diagnostic> {
        let (form, _) = self.resolve(form)?;
        if let Some([head, subjects @ ..]) = form.list() {
            let name = self.resolve(head)?.0;
            let named = |(known, _): &&(&str, _)| known.eq_ignore_ascii_case(name.text());
            if let Some(&(_, property)) = Property::NAMED.iter().find(named) {
                if subjects.is_empty() {
                    return Err(form.error(format!("`{property}` needs an operand")));
                }
                let is_float = property.is_of_floats() || property.is_of_accuracy();
                let kind = if is_float { Kind::Float } else { Kind::Uint };
                for subject in subjects {
                    let (place, subject) = (subject, self.term(subject, kind)?);
                    let is_sum =
                        self.variant.opcode(subject).is_some_and(|own| own.includes(Op::Fadd));
                    if property == Property::Separable && !is_sum {
                        return Err(place.error("`separable` needs an `fadd`"));
                    }
                    self.variant.conditions.push((Some(property), subject));
                }
                return Ok(());
            }
            if Opcode::from_name(&lower_case(stem(name.text()))).is_none() {
                let properties = Property::NAMED.iter().map(|&(name, _)| name);
                return Err(name.unknown("condition", properties.chain(Opcode::names())));
            }
        }
        let truth = self.term(form, Kind::Bool)?;
        self.variant.conditions.push((None, truth));
        Ok(())
    }

    /// What a form stands for under the `for` clauses, and the size that `@` gives it.
    fn resolve(&self, mut form: &'f Form<'a>) -> Result<(&'f Form<'a>, Option<Size>), Diagnostic> {
        let mut size = None;
        // A value may name another clause's variable. The bound ends a circular definition.
        for _ in 0..=self.choice.len() {
            let Some(word) = form.atom() else { break };
            if let Some((_, bits)) = word.split_once('@') {
                let bits = self.lookup(bits).map_or(bits, Form::text);
                size = Some(parse_size(bits).map_err(|error| form.error(error))?);
            }
            match self.lookup(stem(word)) {
                Some(value) => form = value,
                None => break,
            }
        }
        Ok((form, size))
    }

    fn lookup(&self, name: &str) -> Option<&'f Form<'a>> {
        self.choice.iter().find(|&&(known, _)| known == name).map(|&(_, value)| value)
    }

    /// Adds an expression whose user reads it as `kind`.
    fn term(&mut self, written: &'f Form<'a>, kind: Kind) -> Result<usize, Diagnostic> {
        self.terms_begun += 1;
        if self.terms_begun > MAX_TERMS {
            return Err(written.error(format!("the rule passes the limit of {MAX_TERMS} terms")));
        }
        let (form, size) = self.resolve(written)?;
        let span = written.span.clone();
        let term = match form.list() {
            None => Term { head: self.leaf(form, kind)?, size, operands: SmallVec::new(), span },
            Some([]) => return Err(form.error("expected an opcode")),
            Some([head, operands @ ..]) => {
                let term = self.operation(form, head, operands, kind)?;
                Term { size: size.or(term.size), span, ..term }
            }
        };
        self.variant.terms.push(term);
        Ok(self.variant.terms.len() - 1)
    }

    fn leaf(&mut self, form: &Form, kind: Kind) -> Result<Head, Diagnostic> {
        let variables = &mut self.variant.variables;
        Ok(match stem(form.text()) {
            "BITS" => Head::Bits,
            "MIN" => Head::Least,
            "MAX" => Head::Greatest,
            word if looks_like_literal(word) => {
                Head::Literal(Literal::parse(word).map_err(|error| form.error(error))?, kind)
            }
            word => Head::Variable(match variables.iter().position(|known| known == word) {
                Some(index) => index,
                None if !word.starts_with(char::is_alphabetic) => {
                    return Err(form.error("a variable's name must start with a letter"));
                }
                None if self.binding => {
                    variables.push(word.to_owned());
                    variables.len() - 1
                }
                None => {
                    let message =
                        format!("`{word}` does not occur in the side that is searched for");
                    return Err(form.error(message));
                }
            }),
        })
    }

    fn operation(
        &mut self,
        form: &Form,
        head: &'f Form<'a>,
        operands: &'f [Form<'a>],
        kind: Kind,
    ) -> Result<Term, Diagnostic> {
        let once = head.text().split('@').next().is_some_and(|word| word.ends_with(ONCE));
        let (name, size) = self.resolve(head)?;
        let word = stem(name.word("an opcode")?);
        let span = form.span.clone();
        if let ("BITS", [measured]) = (word, operands) {
            let operands = SmallVec::from_slice(&[self.term(measured, Kind::Uint)?]);
            return Ok(Term { head: Head::Bits, size, operands, span });
        }
        if once && !self.binding {
            return Err(head.error("`.once` belongs in the side that is searched for"));
        }
        let opcode = Opcode::from_name(&lower_case(word));
        let opcode = opcode.ok_or_else(|| name.unknown("opcode", Opcode::names()))?;
        let op = opcode.model();
        if operands.len() != op.arity() {
            return Err(form.error(BuildError::Arity(op, operands.len())));
        }
        let operands = (op.operands().iter().zip(operands).enumerate())
            .map(|(index, (slot, operand))| {
                let inherits = op.copies(index) && slot.kind == Kind::Uint;
                self.term(operand, if inherits { kind } else { slot.kind })
            })
            .collect::<Result<_, _>>()?;
        // This term is the next one to be added.
        let used_once = (Some(Property::UsedOnce), self.variant.terms.len());
        self.variant.conditions.extend(once.then_some(used_once));
        Ok(Term { head: Head::Operation(opcode), size, operands, span })
    }
}

/// A word without its `.once` and its `@32`.
fn stem(word: &str) -> &str {
    word.split_once('@').map_or(word, |(stem, _)| stem).trim_end_matches(ONCE)
}

fn lower_case(word: &str) -> Cow<'_, str> {
    if word.bytes().any(|c| c.is_ascii_uppercase()) {
        word.to_ascii_lowercase().into()
    } else {
        word.into()
    }
}
