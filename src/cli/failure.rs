//! The ways in which a subcommand ends early, and their exit statuses.

use std::fmt::Display;

/// What a subcommand returns.
pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// The command line is wrong.
    Usage(String),
    /// An input was refused, a check failed, or the output could not be written.
    Refused(String),
    /// The same, but the reasons have been printed.
    Reported,
    /// The reader of standard output closed it early, as `head` does.
    ClosedPipe,
}

impl Failure {
    pub fn usage(message: impl Display) -> Failure {
        Failure::Usage(message.to_string())
    }

    pub fn refused(message: impl Display) -> Failure {
        Failure::Refused(message.to_string())
    }

    /// A refusal that starts with the name of the file at fault.
    pub fn at(place: impl Display, cause: impl Display) -> Failure {
        Failure::Refused(format!("{place}: {cause}"))
    }
}

impl From<eggshade::Error> for Failure {
    fn from(error: eggshade::Error) -> Failure {
        Failure::refused(error)
    }
}

impl From<eggshade::UnknownName> for Failure {
    fn from(unknown: eggshade::UnknownName) -> Failure {
        Failure::usage(unknown)
    }
}
