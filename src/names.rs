//! Looking up what users type, with a suggestion when it is misspelt.

/// A word that names nothing: a misspelt stage, float mode, rule and so on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown {what} `{name}`{}", hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default())]
pub struct UnknownName {
    pub(crate) what: &'static str,
    pub(crate) name: String,
    pub(crate) hint: Option<String>,
}

impl UnknownName {
    /// Says that `name` is no known `what`. It suggests the nearest of the `known` names, or lists
    /// them if they are few.
    pub fn new<'a>(
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> UnknownName {
        const MOST_LISTED: usize = 12;
        let known: Vec<&str> = known.into_iter().collect();
        let hint = match closest(name, known.iter().copied()) {
            Some(near) => Some(format!("did you mean `{near}`?")),
            None if (1..=MOST_LISTED).contains(&known.len()) => {
                Some(format!("expected one of: {}", known.join(", ")))
            }
            None => None,
        };
        UnknownName { what, name: name.to_owned(), hint }
    }
}

/// The known name that `name` is most likely a slip for.
pub(crate) fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let most_edits = (name.len() / 3).max(1);
    known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= most_edits)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(edits, _)| edits <= most_edits)
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, candidate)| candidate)
}

/// Gives an enum `Display`, `FromStr` and `Serialize` from one list of names.
macro_rules! named {
    ($ty:ident, $what:literal, { $($name:literal => $variant:ident),* $(,)? }) => {
        impl $ty {
            pub(crate) fn as_str(&self) -> &'static str {
                match self { $($ty::$variant => $name),* }
            }
        }

        impl std::fmt::Display for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $ty {
            type Err = $crate::names::UnknownName;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                $(if name.eq_ignore_ascii_case($name) {
                    return Ok($ty::$variant);
                })*
                Err($crate::names::UnknownName::new($what, name, [$($name),*]))
            }
        }

        impl serde::Serialize for $ty {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}

pub(crate) use named;
