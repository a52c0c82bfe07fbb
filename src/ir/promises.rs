//! What a program's author can promise about an input, and demand of an output.

use super::{BuildError, Builder, Facts, Input, Kind, Node, Output, Scalar, Type, Value};

/// A promise about an input, on which the optimizer may rely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fact {
    /// It is not NaN.
    Number,
    /// It is neither NaN nor infinite.
    Finite,
    /// It is not zero.
    Nonzero,
    /// It has no fractional part.
    Integral,
    /// It is the same in all lanes.
    Uniform,
    /// It lies between these inclusive bounds, which are read as the input's type.
    Range(Scalar, Scalar),
    /// It lies between these bounds or is NaN.
    RangeOrNan(Scalar, Scalar),
    /// Where the first value has a bit set, the input has the bit of the second.
    Bits(Scalar, Scalar),
}

/// What may happen to the bits of an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attribute {
    /// Everything that feeds it is exact, in any float mode.
    Precise,
    /// Other shaders compute it too and must agree, so it keeps its bits.
    Invariant,
    /// It does not feed the position. Any other output of a vertex or geometry program is invariant.
    Varying,
}

crate::names::named!(Attribute, "attribute", { "precise" => Precise, "invariant" => Invariant, "varying" => Varying });

impl Builder {
    /// States a fact about an input, in addition to those stated before.
    pub fn assume(&mut self, input: Value, fact: Fact) -> Result<(), BuildError> {
        self.input_mut(input)?.assume(fact)
    }

    /// Gives an attribute to the output of this name.
    pub fn attribute(&mut self, output: &str, attribute: Attribute) -> Result<(), BuildError> {
        let index = self.output_index(output)?;
        self.draft.outputs[index].set(attribute);
        Ok(())
    }

    /// States that an input is computed from the output of this name, as a texel is from its
    /// coordinates. No rewrite will make that output use the input.
    pub fn depends(&mut self, input: Value, output: &str) -> Result<(), BuildError> {
        let index = self.output_index(output)?;
        self.input_mut(input)?.depends.push(index);
        Ok(())
    }

    fn input_mut(&mut self, value: Value) -> Result<&mut Input, BuildError> {
        match self.draft.nodes.get(value.index()) {
            Some(&Node::Input(index)) => Ok(&mut self.draft.inputs[index]),
            _ => Err(BuildError::NotAnInput),
        }
    }

    fn output_index(&self, name: &str) -> Result<usize, BuildError> {
        let index = self.draft.outputs.iter().rposition(|output| output.name == name);
        index.ok_or_else(|| BuildError::NoSuchOutput(name.to_owned()))
    }
}

impl Output {
    pub(crate) fn set(&mut self, attribute: Attribute) {
        match attribute {
            Attribute::Precise => self.precise = true,
            Attribute::Invariant => self.invariant = true,
            Attribute::Varying => self.varying = true,
        }
    }
}

impl Input {
    pub(crate) fn assume(&mut self, fact: Fact) -> Result<(), BuildError> {
        let both = self.facts.meet(&fact.for_type(self.ty)?).filter(admits_a_float);
        self.facts = both.ok_or_else(|| BuildError::Contradiction(self.name.clone()))?;
        self.uniform |= fact == Fact::Uniform;
        Ok(())
    }
}

impl Fact {
    /// The values of type `ty` that have it.
    pub(crate) fn for_type(self, ty: Type) -> Result<Facts, BuildError> {
        let (any, largest) = (Facts::any(ty.size), ty.size.float_max());
        Ok(match (self, ty.kind) {
            (Fact::Range(a, b) | Fact::RangeOrNan(a, b) | Fact::Bits(a, b), _)
                if a.size() != ty.size || b.size() != ty.size =>
            {
                return Err(BuildError::FactSize(ty));
            }
            (Fact::Number, Kind::Float) => Facts { nan: false, ..any },
            (Fact::Finite, Kind::Float) => {
                Facts { nan: false, low: -largest, high: largest, ..any }
            }
            (Fact::Integral, Kind::Float) => Facts { integral: true, ..any },
            (Fact::Number | Fact::Finite | Fact::Integral | Fact::Uniform, _) => any,
            (Fact::Nonzero, Kind::Float) => Facts { nonzero: true, ..any },
            (Fact::Nonzero, _) => Facts { umin: 1, ..any },
            (Fact::Range(low, high) | Fact::RangeOrNan(low, high), kind) => match kind {
                Kind::Float if low.float() <= high.float() => {
                    let nan = matches!(self, Fact::RangeOrNan(..));
                    Facts { low: low.float(), high: high.float(), nan, ..any }
                }
                Kind::Int if low.int() <= high.int() => {
                    Facts { smin: low.int(), smax: high.int(), ..any }
                }
                Kind::Uint | Kind::Bool if low <= high => {
                    Facts { umin: low.bits(), umax: high.bits(), ..any }
                }
                _ => return Err(BuildError::EmptyRange(ty)),
            },
            (Fact::Bits(mask, bits), _) if bits.bits() & !mask.bits() != 0 => {
                return Err(BuildError::OutsideMask);
            }
            (Fact::Bits(mask, bits), _) => Facts { known: mask.bits(), ones: bits.bits(), ..any },
        })
    }
}

/// Ordered bounds may still admit nothing: 0.2 to 0.8 has no integer, and 0 to 0 nothing nonzero.
fn admits_a_float(facts: &Facts) -> bool {
    let Facts { low, high, nan, nonzero, integral, .. } = *facts;
    let (low, high) = if integral { (libm::ceil(low), libm::floor(high)) } else { (low, high) };
    nan || (low <= high && !(nonzero && low == 0.0 && high == 0.0))
}
