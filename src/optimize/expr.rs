//! The forms in which a caller can hand over an expression.

use symbolic_expressions::Sexp;

use crate::error::Error;
use crate::formats::infix;
use crate::ir::{Builder, Program};

/// Something that stands for a program: text (also in GLSL's notation), a [`Sexp`], a slice of them as statements, a
/// [`Builder`] or a [`Program`].
pub trait IntoProgram {
    /// The program, or why there is none.
    fn into_program(self) -> Result<Program, Error>;
}

impl IntoProgram for Program {
    fn into_program(self) -> Result<Program, Error> {
        Ok(self)
    }
}

impl IntoProgram for &Program {
    fn into_program(self) -> Result<Program, Error> {
        Ok(self.clone())
    }
}

impl IntoProgram for Builder {
    fn into_program(self) -> Result<Program, Error> {
        Ok(self.finish()?)
    }
}

impl IntoProgram for &str {
    fn into_program(self) -> Result<Program, Error> {
        Ok(if infix::is_infix(self) { infix::read(self)? } else { self.parse()? })
    }
}

impl IntoProgram for &String {
    fn into_program(self) -> Result<Program, Error> {
        self.as_str().into_program()
    }
}

impl IntoProgram for String {
    fn into_program(self) -> Result<Program, Error> {
        self.as_str().into_program()
    }
}

impl IntoProgram for Sexp {
    fn into_program(self) -> Result<Program, Error> {
        (&self).into_program()
    }
}

impl IntoProgram for &Sexp {
    fn into_program(self) -> Result<Program, Error> {
        std::slice::from_ref(self).into_program()
    }
}

/// They go through text, so that an error can show the place.
impl IntoProgram for &[Sexp] {
    fn into_program(self) -> Result<Program, Error> {
        crate::formats::sexp::write(self).parse().map_err(Error::Text)
    }
}
