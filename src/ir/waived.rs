//! Mesa's float controls on one instruction.

/// What an exact operation of a NIR dump need not preserve after all.
///
/// Mesa marks an instruction `exact` to keep its rounding, and `preserve:sz,inf,nan` to keep the
/// other three. The optimizer keeps every bit of an operation with any of these. Mesa's own rules
/// tell them apart, and so do the experiments that apply rules as Mesa does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Waived(u8);

impl Waived {
    pub const ROUNDING: Waived = Waived(1);
    pub const SIGNED_ZERO: Waived = Waived(2);
    pub const INFINITY: Waived = Waived(4);
    pub const NAN: Waived = Waived(8);

    pub fn contains(self, control: Waived) -> bool {
        self.0 & control.0 == control.0
    }
}

impl FromIterator<Waived> for Waived {
    fn from_iter<I: IntoIterator<Item = Waived>>(controls: I) -> Waived {
        Waived(controls.into_iter().fold(0, |all, control| all | control.0))
    }
}
