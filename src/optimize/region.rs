//! A region that is ready for the search, and how the code around it changes what its forms cost.

use crate::formats::spirv::Surroundings;
use crate::ir::{Builder, Output, Program};
use crate::judge::MesaEstimate;
use crate::precision::Protected;

/// A region whose operations are pinned where they must keep their bits.
pub(crate) struct Region {
    /// The number of its entry point, and its own number within that.
    pub(super) place: (usize, usize),
    pub protected: Protected,
    /// Only a module's regions have any.
    pub(super) surroundings: Surroundings,
}

impl Region {
    pub(super) fn is_in_loop(&self) -> bool {
        self.surroundings.invariants.is_some()
    }

    /// A form of the region, as the search should see it. Its values keep their numbers.
    ///
    /// In a loop, the inputs that do not change are marked as uniform. So all that regroups toward
    /// uniform work then regroups toward work that can leave the loop.
    ///
    /// The values that an enclosing scope has computed are further outputs. They are paid for in any
    /// case, so a form gains by using one. It is then written with a copy of that value's
    /// operations, which a driver shares with the first.
    pub(super) fn in_surroundings(&self, form: &Program) -> Program {
        let Surroundings { invariants, available } = &self.surroundings;
        let mut builder = Builder::like(form);
        for program in [form].into_iter().chain(available) {
            for (output, value) in program.outputs.iter().zip(builder.include(program)) {
                builder.export(Output { value, ..output.clone() });
            }
        }
        let inputs = builder.draft.inputs.iter_mut().zip(invariants.iter().flatten());
        inputs.for_each(|(input, &is_invariant)| input.uniform = is_invariant);
        builder.finish_mapped().expect("further outputs close no cycle").0
    }

    /// Whether `new` is better than `old` once the code around it counts too.
    pub(super) fn gains_in_surroundings(
        &self,
        estimate: &MesaEstimate,
        new: &Program,
        old: &Program,
    ) -> bool {
        if self.surroundings == Surroundings::default() {
            return false;
        }
        let [new, old] = [new, old].map(|form| self.in_surroundings(form));
        self.is_in_loop() && estimate.is_better_in_loop(&new, &old)
            || self.surroundings.available.is_some() && estimate.is_better(&new, &old)
    }
}
