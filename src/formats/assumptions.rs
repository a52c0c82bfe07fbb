//! What an engine knows about the inputs of its modules, as its author writes it down.

use std::fmt;

use super::source::Diagnostic;
use super::text::Literal;
use crate::ir::{Kind, Scalar, Type};
use crate::names::UnknownName;

/// Facts about the inputs of SPIR-V modules, values for their specialization constants, and the
/// variables that must keep their bits.
///
/// One set can serve many modules, so a module ignores the names that it does not have.
/// [`Assumptions::check`] finds the names that none of them has.
///
/// ```
/// let mut options = eggshade::Options::default();
/// options.assumptions.assume("material.roughness=0.04..1")?;
/// options.assumptions.specialize("3=true")?;
/// options.assumptions.keep("depth");
/// # Ok::<(), eggshade::Diagnostic>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    pub(crate) facts: Vec<Assumption>,
    pub(crate) constants: Vec<Assumption>,
    pub(crate) kept: Vec<String>,
}

/// A name and what is said of it.
#[derive(Clone, Debug)]
pub(crate) struct Assumption {
    pub name: String,
    pub claim: Claim,
    /// The file and line, if it comes from a file.
    pub origin: Option<String>,
}

/// The numbers stay text, because only a module can tell their type.
#[derive(Clone, Debug)]
pub(crate) enum Claim {
    Finite,
    /// Inclusive bounds, of which one may be missing.
    Range(Option<String>, Option<String>),
    /// One value for all the scalars, or one for each.
    Values(Vec<String>),
}

/// Why assumptions do not fit a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AssumptionError {
    /// No module has this name. The text is its file and line, if it comes from a file.
    #[error("{}{}", .1.as_ref().map_or(String::new(), |origin| format!("{origin}: ")), .0)]
    Unknown(UnknownName, Option<String>),
    /// No value satisfies both of these.
    #[error("{0} contradicts {1}")]
    Contradiction(String, String),
    /// An assumption, and why it does not suit the type of what it names.
    #[error("{0} does not fit: {1}")]
    Misfit(String, String),
}

impl Assumptions {
    /// Adds `NAME=VALUE`, `NAME=LOW..HIGH` or `NAME=finite`, about a uniform, a push constant, an
    /// input or the texels of an image. If it turns out false, the module's results are undefined.
    pub fn assume(&mut self, fact: &str) -> Result<(), Diagnostic> {
        self.facts.push(Text(fact).assumption(fact)?);
        Ok(())
    }

    /// Adds `ID=VALUE`, which fixes the specialization constant with this id or name.
    pub fn specialize(&mut self, constant: &str) -> Result<(), Diagnostic> {
        self.constants.push(Text(constant).constant(constant)?);
        Ok(())
    }

    /// Makes all that feeds this output or named variable keep its bits.
    pub fn keep(&mut self, name: &str) {
        self.kept.push(name.trim().to_owned());
    }

    /// Adds the lines of a file, or none if one is malformed. A line holds a fact, or the flags
    /// `--assume`, `--specialize` and `--keep` with their values. `#` starts a comment.
    pub fn add_file(&mut self, file_name: &str, text: &str) -> Result<(), Diagnostic> {
        let (whole, mut all) = (Text(text), self.clone());
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let line = line.split('#').next().unwrap_or_default();
            let line = line.trim().trim_end_matches('\\').trim_end();
            let origin = format!("{file_name}, line {number}");
            let starts = line
                .match_indices("--")
                .map(|(at, _)| at)
                .filter(|&at| line[..at].ends_with(char::is_whitespace));
            let borders: Vec<usize> = [0].into_iter().chain(starts).chain([line.len()]).collect();
            for pair in borders.windows(2).filter(|_| !line.is_empty()) {
                all.add_flag(whole, line[pair[0]..pair[1]].trim_end(), &origin)?;
            }
        }
        *self = all;
        Ok(())
    }

    /// Adds a flag with its value, or a bare fact.
    fn add_flag<'t>(
        &mut self,
        file: Text<'t>,
        text: &'t str,
        origin: &str,
    ) -> Result<(), Diagnostic> {
        let (flag, value) = match text.starts_with("--") {
            true => text.split_at(text.find([' ', '\t', '=']).unwrap_or(text.len())),
            false => ("--assume", text),
        };
        let value = value.trim_start_matches('=').trim().trim_matches(['\'', '"']);
        let origin = Some(origin.to_owned());
        match flag {
            "--assume" => self.facts.push(Assumption { origin, ..file.assumption(value)? }),
            "--specialize" => self.constants.push(Assumption { origin, ..file.constant(value)? }),
            "--keep" if value.is_empty() => return Err(file.fault(flag, "a name must follow")),
            "--keep" => self.keep(value),
            _ => {
                let unknown =
                    UnknownName::new("flag", flag, ["--assume", "--specialize", "--keep"]);
                return Err(Diagnostic::unknown(file.0, file.span(flag), unknown));
            }
        }
        Ok(())
    }

    /// Whether nothing has been added.
    pub fn is_empty(&self) -> bool {
        self.facts.is_empty() && self.constants.is_empty() && self.kept.is_empty()
    }
}

/// A flag's value or a file. Its methods take slices of it.
#[derive(Clone, Copy)]
struct Text<'t>(&'t str);

impl<'t> Text<'t> {
    fn span(self, part: &'t str) -> std::ops::Range<usize> {
        let start = part.as_ptr().addr() - self.0.as_ptr().addr();
        start..start + part.len()
    }

    fn fault(self, part: &'t str, message: impl ToString) -> Diagnostic {
        Diagnostic::new(self.0, self.span(part), message)
    }

    fn assumption(self, fact: &'t str) -> Result<Assumption, Diagnostic> {
        let sides = fact.split_once('=').map(|(name, claim)| (name.trim(), claim.trim()));
        let Some((name, claim)) = sides.filter(|(name, own)| !name.is_empty() && !own.is_empty())
        else {
            return Err(self.fault(fact, "expected NAME=VALUE, NAME=LOW..HIGH or NAME=finite"));
        };
        let claim = if claim.eq_ignore_ascii_case("finite") {
            Claim::Finite
        } else if let Some((low, high)) = claim.split_once("..") {
            self.range(claim, low.trim(), high.trim())?
        } else {
            let values = claim.split(',').map(|value| self.number(value.trim()));
            Claim::Values(values.collect::<Result<_, _>>()?)
        };
        Ok(Assumption { name: name.to_owned(), claim, origin: None })
    }

    fn range(self, range: &'t str, low: &'t str, high: &'t str) -> Result<Claim, Diagnostic> {
        let bound = |word: &'t str| (!word.is_empty()).then(|| self.number(word)).transpose();
        if range == ".." {
            Err(self.fault(range, "a range needs at least one bound"))
        } else if range.contains("...") {
            Err(self.fault(range, "a range has two dots, as in `0..0.5`"))
        } else if matches!((low.parse::<f64>(), high.parse::<f64>()), (Ok(a), Ok(b)) if a > b) {
            Err(self.fault(range, "this range is empty: the lower bound comes first"))
        } else {
            Ok(Claim::Range(bound(low)?, bound(high)?))
        }
    }

    fn constant(self, text: &'t str) -> Result<Assumption, Diagnostic> {
        let malformed = || self.fault(text, "expected ID=VALUE, with one value");
        let own = text.contains('=').then(|| self.assumption(text)).ok_or_else(malformed)??;
        let is_single = matches!(&own.claim, Claim::Values(values) if values.len() == 1);
        is_single.then_some(own).ok_or_else(malformed)
    }

    fn number(self, word: &'t str) -> Result<String, Diagnostic> {
        Literal::parse(word).map(|_| word.to_owned()).map_err(|cause| self.fault(word, cause))
    }
}

impl Assumption {
    /// Reads one of its numbers as a value of a type.
    pub fn value(&self, word: &str, ty: Type) -> Result<Scalar, AssumptionError> {
        // A block holds a boolean as an integer.
        let word = match word.to_ascii_lowercase().parse() {
            Ok(true) => "1",
            Ok(false) => "0",
            Err(_) => word,
        };
        let value = Scalar::parse(word, ty).map_err(|fault| self.misfit(fault.message()))?;
        let has_wrapped = word.parse::<i128>().is_ok_and(|number| match ty.kind {
            Kind::Float => false,
            Kind::Int => number != value.int().into(),
            _ => number != value.bits().into(),
        });
        let has_overflowed = ty.kind == Kind::Float
            && value.float().is_infinite()
            && word.parse().is_ok_and(f64::is_finite);
        match has_wrapped || has_overflowed {
            true => Err(self.misfit(format!("`{word}` is outside the type {ty}"))),
            false => Ok(value),
        }
    }

    pub fn misfit(&self, cause: impl ToString) -> AssumptionError {
        AssumptionError::Misfit(self.to_string(), cause.to_string())
    }

    pub fn contradicts(&self, earlier: &Assumption) -> AssumptionError {
        AssumptionError::Contradiction(self.to_string(), earlier.to_string())
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let claim = match &self.claim {
            Claim::Finite => "finite".to_owned(),
            Claim::Range(low, high) => {
                [low, high].map(|own| own.as_deref().unwrap_or("")).join("..")
            }
            Claim::Values(values) => values.join(","),
        };
        write!(f, "`{}={claim}`", self.name)?;
        self.origin.iter().try_for_each(|origin| write!(f, " ({origin})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_holds_facts_and_pasted_flags() {
        let text = "\u{feff}# Lights\r\nu.count = 2 # at most\r\n\r\n--assume 'u.a[0]=0..' \\\n\
                    --specialize=7=true --keep depth\n\nu.up=0, 1,0\n";
        let mut all = Assumptions::default();
        all.add_file("f", text).unwrap();
        let read: Vec<_> = all.facts.iter().chain(&all.constants).map(|a| a.to_string()).collect();
        let expected = [
            "`u.count=2` (f, line 2)",
            "`u.a[0]=0..` (f, line 4)",
            "`u.up=0,1,0` (f, line 7)",
            "`7=true` (f, line 5)",
        ];
        assert_eq!(read, expected);
        assert_eq!(all.kept, ["depth"]);
    }

    #[test]
    fn a_malformed_line_is_named_and_nothing_is_added() {
        for (line, column, cause) in [
            ("u.a", 1, "expected NAME=VALUE"),
            ("u.a=1..0", 5, "is empty"),
            ("u.a=0...5", 5, "two dots"),
            ("u.a=1,two", 7, "`two` is not a number"),
            ("--specialize 1=0..2", 14, "one value"),
            ("--asume u.a=1", 1, "unknown flag"),
            ("--assume", 9, "expected NAME=VALUE"),
        ] {
            let mut all = Assumptions::default();
            let fault = all.add_file("f", &format!("u.b=1\n{line}")).unwrap_err();
            assert_eq!((fault.line(), fault.column()), (2, column), "{line}");
            assert!(fault.message().contains(cause) && all.is_empty(), "{fault}");
        }
    }
}
