//! As much of Python as a list of Mesa's rules needs: tuples, constant arithmetic, strings, loops
//! and assignments. It has no functions, files or imports, so it is safe on a stranger's patch.
//!
//! The code may start and end anywhere, as a hunk does. What cannot be read is stepped over, and
//! any tuple that starts with a tuple is taken for a rule.

mod expression;
mod tokens;
mod value;

use std::ops::Range;

use super::fault::Fault;
use super::patch::Code;
use crate::formats::source::Span;
use expression::{Evaluator, MAX_NESTING, elements, unknown};
pub(super) use value::{Item, Value};

/// The budget of work, for any text and for each of its tokens.
const FUEL: usize = 200_000;
const FUEL_PER_TOKEN: usize = 40;

/// A rule's tuple, or why some lines gave none.
pub(super) struct Entry {
    pub tuple: Result<Item, Fault>,
    /// Whether the patch adds or changes it. Outside a patch, all are new.
    pub is_new: bool,
}

pub(super) fn read(code: &Code) -> Vec<Entry> {
    let mut python = Evaluator::default();
    (python.text, python.is_excerpt, python.fuel) = (&code.text, code.is_patch(), FUEL);
    let mut reader = Reader { python, code, entries: Vec::new(), doubt: None, in_new_block: false };
    for hunk in &code.hunks {
        let python = &mut reader.python;
        python.tokens = tokens::tokens(&code.text, hunk.clone());
        python.names.retain(|_, binding| binding.is_global);
        let count = python.tokens.len();
        python.fuel += count * FUEL_PER_TOKEN;
        reader.doubt = None;
        let mut start = 0;
        // A `continue` whose loop is not in the hunk ends nothing.
        while start < count && reader.block(start..count) != Flow::Next {
            start = reader.python.at;
        }
        if reader.python.fuel == 0 {
            let fault =
                Fault::needs_python(hunk.start..hunk.start, "these loops pass the limit on work");
            return vec![Entry { tuple: Err(fault), is_new: true }];
        }
    }
    reader.entries
}

/// How a block was left.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Next,
    Continue,
    Break,
}

struct Reader<'a> {
    python: Evaluator<'a>,
    code: &'a Code,
    entries: Vec<Entry>,
    /// An unknown condition, on which it depends whether the current statement runs.
    doubt: Option<Item>,
    /// Whether the patch adds or changes the head of a block around the current statement.
    in_new_block: bool,
}

impl Reader<'_> {
    fn block(&mut self, tokens: Range<usize>) -> Flow {
        // Whether an earlier branch of the current `if` was taken.
        let mut taken = false;
        self.python.at = tokens.start;
        while self.python.at < tokens.end && self.python.fuel > 0 {
            let first = self.python.at;
            self.python.begin(first..tokens.end);
            self.python.fuel -= 1;
            match self.python.peek() {
                word @ ("continue" | "break") => {
                    self.python.at += 1;
                    return if word == "break" { Flow::Break } else { Flow::Continue };
                }
                "import" | "from" | "assert" | "pass" | "return" | "print" => {
                    self.python.at = self.next_line(0)
                }
                word @ ("for" | "if" | "elif" | "else" | "def" | "class" | "while" | "with") => {
                    let end = self.next_line(self.python.tokens[first].indent + 1);
                    taken &= word != "if";
                    let flow = self.compound(word, end, &mut taken);
                    self.python.at = end;
                    if flow != Flow::Next {
                        return flow;
                    }
                }
                _ => self.simple(),
            }
        }
        Flow::Next
    }

    /// The first token of the next line that is outside brackets. With `deeper` above 0, the lines
    /// that are indented at least so far are passed over.
    fn next_line(&self, deeper: usize) -> usize {
        let (statement, mut open) = (self.python.statement.clone(), 0);
        let mut tokens = self.python.tokens[statement.clone()].iter().zip(statement.clone());
        let next = tokens.find(|&(token, at)| {
            let ends = token.starts_line && open == 0 && (deeper == 0 || token.indent < deeper);
            open = (open + token.nesting()).max(0);
            ends && at > statement.start
        });
        next.map_or(statement.end, |(_, at)| at)
    }

    /// A statement with a block, which ends at token `end`.
    fn compound(&mut self, word: &str, end: usize, taken: &mut bool) -> Flow {
        let (first, python) = (self.python.at, &mut self.python);
        python.at += 1;
        python.fuel = python.fuel.saturating_sub(end - first);
        let mut target = None;
        let head = match word {
            "for" => python.target().and_then(|names| {
                target = Some(names);
                python.expect("in").and_then(|()| python.expressions())
            }),
            "if" | "elif" => python.expression(),
            _ => Ok(Item { value: Value::Truth(true), span: python.since(first) }),
        };
        let is_read = ["for", "if", "elif", "else"].contains(&word) && python.depth < MAX_NESTING;
        let (Ok(head), true) = (head, is_read && python.eat(":")) else {
            python.at = end;
            let span = python.since(first);
            // Outside a patch, a function matters only where it is called.
            if self.code.is_patch() || word != "def" {
                self.refuse(
                    span.clone(),
                    Fault::needs_python(span, format!("this `{word}` is not run here")),
                );
            }
            return Flow::Next;
        };
        let (body, outer) = (python.at..end, (self.doubt.clone(), self.in_new_block));
        self.in_new_block |= self.code.is_new(&python.since(first));
        self.python.depth += 1;
        let mut flow = Flow::Next;
        if let Some(target) = target {
            for item in elements(head) {
                self.python.bind(&target, item, false);
                if self.block(body.clone()) == Flow::Break {
                    break;
                }
                self.doubt.clone_from(&outer.0);
            }
        } else if !*taken {
            match head.value.is_true() {
                Some(false) => {}
                Some(true) => (*taken, flow) = (true, self.block(body)),
                None => {
                    self.doubt = Some(unknown(head, "this condition is not known"));
                    // After a `continue` that may have been taken, the doubt stays.
                    if self.block(body) == Flow::Next {
                        self.doubt = outer.0;
                    }
                }
            }
        }
        self.python.depth -= 1;
        self.in_new_block = outer.1;
        flow
    }

    /// An assignment or an expression, or else one token of something that is cut short.
    fn simple(&mut self) {
        let (first, token) = (self.python.at, self.python.tokens[self.python.at]);
        if token.text.starts_with("\"\"\"") || token.text.starts_with("'''") {
            self.python.at += 1;
            return;
        }
        let starts_statement = token.starts_line
            || self.python.tokens[..first].last().is_some_and(|last| last.text == ":");
        if starts_statement && self.assignment() {
            return;
        }
        self.python.begin(first..self.python.statement.end);
        match self.python.expression() {
            Ok(item) => self.gather(item),
            Err(fault) => {
                let (read, tokens) = (self.python.since(first), &self.python.tokens);
                let mut rest = tokens[first + 1..self.python.statement.end].iter();
                self.python.at = first + 1;
                if token.text == "(" && rest.clone().next().is_none_or(|next| next.text != "[") {
                    // The other lines of a rule are indented further than its first.
                    let count = rest.len();
                    self.python.at += rest
                        .position(|next| next.starts_line && next.indent <= token.indent)
                        .unwrap_or(count);
                    let fault = match self.code.is_patch() && fault.span.is_empty() {
                        true => Fault::cut_short(read.clone()),
                        false => fault,
                    };
                    self.refuse(read, fault);
                }
            }
        }
    }

    fn assignment(&mut self) -> bool {
        let python = &mut self.python;
        let is_global = python.depth == 0 && python.tokens[python.at].indent <= 1;
        let (Ok(target), operator @ ("=" | "+=")) = (python.target(), python.peek()) else {
            return false;
        };
        python.at += 1;
        let start = python.at;
        let Ok(item) = python.expressions() else {
            // A list that is cut short is read rule by rule.
            python.at = start;
            return true;
        };
        let has_rules = matches!(&item.value, Value::List(items) if items.iter().any(is_rule));
        let is_added_to_rules =
            operator == "+=" && matches!(item.value, Value::List(_) | Value::Unknown(_));
        let value = match &self.doubt {
            _ if has_rules || is_added_to_rules => {
                let empty = Item { value: Value::List(Vec::new()), span: item.span.clone() };
                self.gather(item);
                empty
            }
            Some(doubt) => doubt.clone(),
            None if operator == "=" => item,
            None => unknown(item, "`+=` is read only for lists of rules"),
        };
        self.python.bind(&target, value, is_global);
        true
    }

    fn gather(&mut self, item: Item) {
        let span = item.span.clone();
        let fault = match (&item.value, &self.doubt) {
            (Value::List(items), _) => {
                return items.iter().for_each(|item| self.gather(item.clone()));
            }
            (_, Some(Item { value: Value::Unknown(reason), span })) => {
                Fault::needs_python(span.clone(), reason)
            }
            (Value::Unknown(reason), _) => Fault::needs_python(span.clone(), reason),
            _ if is_rule(&item) => {
                let is_new = self.in_new_block || self.has_new_part(&item);
                return self.entries.push(Entry { tuple: Ok(item), is_new });
            }
            _ if self.code.is_patch() => Fault::cut_short(span.clone()),
            _ => Fault::new(span.clone(), "expected a rule"),
        };
        // An unknown value has the place of its cause, which may be in another statement.
        let statement = self.python.since(self.python.statement.start);
        self.refuse(if statement.contains(&span.start) { span } else { statement }, fault);
    }

    /// A rule also changes with the values that it takes from other lines.
    fn has_new_part(&self, item: &Item) -> bool {
        self.code.is_new(&item.span)
            || item.value.parts().iter().any(|part| self.has_new_part(part))
    }

    fn refuse(&mut self, lines: Span, fault: Fault) {
        let is_new = self.in_new_block || self.code.is_new(&lines);
        self.entries.push(Entry { tuple: Err(fault), is_new });
    }
}

fn is_unknown(item: &Item) -> bool {
    matches!(item.value, Value::Unknown(_))
}

fn is_rule(item: &Item) -> bool {
    let is_expression = |left: &Item| matches!(left.value, Value::Tuple(_)) || is_unknown(left);
    matches!(&item.value, Value::Tuple(parts) if parts.len() > 1 && is_expression(&parts[0]))
}
