//! Why some lines in Mesa's notation give no rule.

use crate::formats::source::{Diagnostic, Span};
use crate::names::UnknownName;

/// A [`Diagnostic`] whose line has not been looked up yet. Most faults in a patch are in its
/// context, and are never shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fault {
    pub span: Span,
    pub message: String,
    hint: Option<String>,
}

impl Fault {
    pub fn new(span: Span, message: impl ToString) -> Fault {
        Fault { span, message: message.to_string(), hint: None }
    }

    pub fn unknown(span: Span, word: UnknownName) -> Fault {
        Fault {
            hint: word.hint,
            ..Fault::new(span, format!("unknown {} `{}`", word.what, word.name))
        }
    }

    pub fn needs_python(span: Span, reason: impl std::fmt::Display) -> Fault {
        let hint = Some("`rules audit NEW --since OLD` has Python run a whole tree".to_owned());
        Fault { hint, ..Fault::new(span, format!("Python must run this: {reason}")) }
    }

    pub fn cut_short(span: Span) -> Fault {
        let hint = Some("make the patch with more context, as `git show -U20` does".to_owned());
        Fault { hint, ..Fault::new(span, "only a part of this rule is in the patch") }
    }

    pub fn diagnostic(self, text: &str) -> Diagnostic {
        self.hint
            .into_iter()
            .fold(Diagnostic::new(text, self.span, self.message), Diagnostic::with_hint)
    }
}
