//! Runs assembly lane by lane on a register file of bytes, any of which may be unwritten.

use smallvec::SmallVec;

use super::arithmetic::{Lane, Reading, execute};
use super::{Assembly, require};
use crate::formats::source::Diagnostic;
use crate::hash::Map;
use crate::ir::{Denormals, Scalar, Size};
use crate::machine::description::{Opcode, REGISTERS};
use crate::machine::emitter::syntax::{
    FLAG_LANES, FLAGS, Line, Marker, Operand, Region, Register, Spilled, Statement,
};

const LANES: usize = 32;

struct Thread<'t> {
    assembly: &'t Assembly,
    /// The inputs of each lane that is switched on.
    inputs: &'t [&'t [Scalar]],
    outputs: Vec<Vec<Scalar>>,
    register_bytes: usize,
    bytes: Vec<Option<u8>>,
    accumulator: [Option<i128>; LANES],
    flags: [Option<bool>; FLAGS * FLAG_LANES as usize],
    spilled: Map<u32, Vec<Option<u8>>>,
}

pub(super) fn simulate(
    assembly: &Assembly,
    inputs: &[&[Scalar]],
) -> Result<Vec<Vec<Scalar>>, Diagnostic> {
    let (simd, sizes) =
        (assembly.machine.simd().lanes(), || assembly.inputs().map(|(_, ty)| ty.size));
    let fits = |lane: &&[Scalar]| lane.iter().map(|value| value.size()).eq(sizes());
    if !(1..=simd as usize).contains(&inputs.len()) || !inputs.iter().all(fits) {
        let message = format!(
            "expected 1 to {simd} lanes, each with a value of the right size for every input"
        );
        return Err(Diagnostic::new(&assembly.text, 0..0, message));
    }
    let register_bytes = assembly.machine.register_bytes() as usize;
    let mut thread = Thread {
        assembly,
        inputs,
        outputs: vec![Vec::new(); inputs.len()],
        register_bytes,
        bytes: vec![None; REGISTERS as usize * register_bytes],
        accumulator: [None; LANES],
        flags: [None; _],
        spilled: Map::default(),
    };
    assembly.each_line(|line| match line {
        Line::Statement(statement) => thread.run(statement),
        Line::Marker(mark) => thread.transfer(mark),
        Line::Sync(_) | Line::Nop => Ok(()),
        Line::Message(_) => Err("a `send` cannot be simulated".into()),
    })?;
    Ok(thread.outputs)
}

impl Thread<'_> {
    fn transfer(&mut self, mark: &Marker) -> Result<(), String> {
        let register_bytes = self.register_bytes;
        let bytes = |first: u8, count: u8| {
            let [first, count] = [first, count].map(|n| usize::from(n) * register_bytes);
            first..first + count
        };
        match *mark {
            // Lane 0 comes last, so that it is the one a scalar keeps.
            Marker::In(index, region) => (0..self.inputs.len()).rev().try_for_each(|lane| {
                self.store(&region, lane, self.inputs[lane][index].int() as u64)
            })?,
            Marker::Out(index, region) => {
                let size = self.assembly.outputs[index].1.size;
                for lane in 0..self.inputs.len() {
                    let bits = self.load(&region, lane)?;
                    let is_mask = bits == 0 || bits == region.ty.mask();
                    require!(
                        size != Size::B1 || is_mask,
                        "the boolean {bits:#x} is neither 0 nor -1"
                    );
                    self.outputs[lane].push(Scalar::new(size, bits));
                }
            }
            Marker::Spill(Spilled { slot, first, count }) => {
                let taken = self.bytes[bytes(first, count)].iter_mut().map(Option::take);
                self.spilled.insert(slot, taken.collect());
            }
            Marker::Fill(Spilled { slot, first, count }) => {
                let place = &mut self.bytes[bytes(first, count)];
                let kept = self.spilled.get(&slot).filter(|kept| kept.len() == place.len());
                let kept = kept.ok_or("nothing of this size was spilled under this number")?;
                place.copy_from_slice(kept);
            }
        }
        Ok(())
    }

    fn run(&mut self, statement: &Statement) -> Result<(), String> {
        let first = usize::from(statement.first_lane);
        let flag_lane = |flag: u8, lane: usize| statement.flag_lanes(flag).start as usize + lane;
        // Every lane reads before any writes.
        let mut results = SmallVec::<[_; LANES]>::new();
        for lane in 0..usize::from(statement.lanes) {
            if !statement.no_mask && first + lane >= self.inputs.len() {
                continue;
            }
            let predicate = match statement.predicate {
                Some((flag, inverted)) => {
                    self.flags[flag_lane(flag, lane)].ok_or("it reads a flag that was never set")?
                        != inverted
                }
                None => true,
            };
            if predicate || statement.opcode == Opcode::Sel {
                let sources = statement.sources.iter().map(|source| self.read(source, lane));
                let sources = sources.collect::<Result<SmallVec<[Reading; 3]>, _>>()?;
                let flush = self.assembly.denormals == Denormals::Flush;
                let accumulator = self.accumulator[lane];
                let read = Lane { statement, sources: &sources, predicate, accumulator, flush };
                results.push((lane, execute(&read)?));
            }
        }
        for (lane, outcome) in results {
            if statement.destination.register == Register::Accumulator
                || statement.opcode == Opcode::Mach
            {
                self.accumulator[lane] = outcome.unrounded;
            }
            if let Register::General(_) = statement.destination.register {
                self.store(&statement.destination, lane, outcome.bits)?;
            }
            if let Some(flag) = statement.written_flag() {
                self.flags[flag_lane(flag, lane)] = outcome.flag;
            }
        }
        Ok(())
    }

    fn read(&self, operand: &Operand, lane: usize) -> Result<Reading, String> {
        Ok(match *operand {
            Operand::Immediate(bits, ty) => Reading { bits, ty, modifiers: Default::default() },
            Operand::Region(region, modifiers) => {
                Reading { bits: self.load(&region, lane)?, ty: region.ty, modifiers }
            }
        })
    }

    fn element(&self, region: &Region, lane: usize) -> Result<std::ops::Range<usize>, String> {
        let Register::General(register) = region.register else {
            return Err("only general registers can be read".into());
        };
        let start =
            usize::from(register) * self.register_bytes + region.offset(lane as u32) as usize;
        let end = start + usize::from(region.ty.bytes());
        require!(end <= self.bytes.len(), "an operand runs past r127");
        Ok(start..end)
    }

    fn load(&self, region: &Region, lane: usize) -> Result<u64, String> {
        let element = self.element(region, lane)?;
        let register = element.start / self.register_bytes;
        let mut bytes = self.bytes[element].iter().rev();
        let bits = bytes.try_fold(0, |bits, &byte| Some(bits << 8 | u64::from(byte?)));
        bits.ok_or_else(|| {
            format!("lane {lane} reads a part of r{register} that was never written")
        })
    }

    fn store(&mut self, region: &Region, lane: usize, bits: u64) -> Result<(), String> {
        let element = self.element(region, lane)?;
        self.bytes[element].iter_mut().zip(bits.to_le_bytes()).for_each(|(b, new)| *b = Some(new));
        Ok(())
    }
}
