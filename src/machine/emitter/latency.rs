//! Mesa's cycle model: one thread that issues in order and stalls on operands and busy units.

use super::syntax::{ACCUMULATOR, FLAGS, Line, Message, Operand, Register, Service, Statement};
use crate::machine::description::{REGISTER_BYTES, Target, TimingClass};

/// What can be waited for: registers, the accumulator, and flags in groups of eight lanes.
const RESOURCES: usize = FIRST_FLAG as usize + 2 * FLAGS;
const FIRST_FLAG: u32 = ACCUMULATOR + 1;

/// The execution units: the ALU, extended math, and then one for each [`Service`].
const ALU: usize = 0;
const MATH: usize = 1;
const FIRST_SERVICE: usize = 2;
const UNITS: usize = FIRST_SERVICE + Service::RenderTarget as usize + 1;

struct Clock {
    now: u64,
    free: [u64; UNITS],
    ready: [u64; RESOURCES],
}

pub(crate) fn latency(lines: &[Line], target: &Target) -> u64 {
    let mut clock = Clock { now: 0, free: [0; UNITS], ready: [0; RESOURCES] };
    let simple = target.timing_of(TimingClass::Simple);
    for line in lines {
        match line {
            Line::Statement(statement) => clock.run(statement, target),
            Line::Sync(_) | Line::Nop => clock.issue(ALU, simple.issue.at(1), simple.busy.at(1)),
            Line::Message(message) => clock.send(message),
            Line::Marker(_) => {}
        }
    }
    clock.now
}

impl Clock {
    fn run(&mut self, statement: &Statement, target: &Target) {
        let Statement { opcode, destination, lanes, .. } = *statement;
        let flag_groups = |flag: u8| {
            let (first, start) =
                (FIRST_FLAG + 2 * u32::from(flag), u32::from(statement.first_lane));
            first + start / 8..first + (start + u32::from(lanes)).div_ceil(8)
        };
        let written_flags = || statement.written_flag().into_iter().flat_map(flag_groups);
        let read_flags = statement.predicate.into_iter().flat_map(|(flag, _)| flag_groups(flag));
        self.wait(statement.reads().chain(statement.writes()));
        self.wait(read_flags.chain(written_flags()));

        let (timing, busy) =
            target.timing(opcode, destination.ty, statement.source_types(), lanes.into());
        let bytes =
            u32::from(lanes) * u32::from(destination.vertical) * u32::from(destination.ty.bytes());
        let size = bytes.div_ceil(REGISTER_BYTES);
        let conflict = if timing.bank_conflicts && has_bank_conflict(statement) { size } else { 0 };
        let unit = if opcode.is_math() { MATH } else { ALU };
        self.issue(unit, timing.issue.at(size) + conflict, busy);

        let [register, accumulator, flag] = timing.latency.map(u64::from);
        for written in statement.writes() {
            self.ready[written as usize] =
                self.now + if written == ACCUMULATOR { accumulator } else { register };
        }
        self.delay(written_flags(), flag);
    }

    fn send(&mut self, message: &Message) {
        let payload = || message.payload.iter().cloned().flatten();
        self.wait(payload().chain(message.response.clone()));
        let length = 2 * payload().count() as u64;
        // Busy cycles for each eight lanes, and the cycles until the response and the payload are free.
        let (busy, answered, sent) = match message.service {
            Service::Sampler => (16, 750 + length, 8 + length),
            Service::Constants => (16, 100, 10),
            Service::Data => (20, 100, 10),
            Service::Urb => (6, 200, 32),
            Service::RenderTarget => (450, 300, 10),
        };
        let unit = FIRST_SERVICE + message.service as usize;
        self.issue(unit, 2, busy * u32::from(message.lanes).div_ceil(8));
        self.delay(payload(), sent);
        self.delay(message.response.clone(), answered);
    }

    fn delay(&mut self, resources: impl Iterator<Item = u32>, cycles: u64) {
        resources.for_each(|resource| self.ready[resource as usize] = self.now + cycles);
    }

    fn wait(&mut self, resources: impl Iterator<Item = u32>) {
        self.now = resources.map(|resource| self.ready[resource as usize]).fold(self.now, u64::max);
    }

    fn issue(&mut self, unit: usize, issue: u32, busy: u32) {
        let free = &mut self.free[unit];
        self.now = (self.now + u64::from(issue)).max(*free);
        *free = self.now + u64::from(busy);
    }
}

/// A mask of the registers in the same bank as `register`: those that agree in bits 0 and 6.
pub(super) fn bank(register: u8) -> u128 {
    0x5555_5555_5555_5555 << (register & 0x41)
}

fn has_bank_conflict(statement: &Statement) -> bool {
    let number = |operand: &Operand| match operand.region()?.register {
        Register::General(number) => Some(number),
        _ => None,
    };
    let [first, left, right] = statement.sources.as_slice() else { return false };
    let (first, Some(left), Some(right)) = (number(first), number(left), number(right)) else {
        return false;
    };
    bank(left) == bank(right) && left != right && first != Some(left) && first != Some(right)
}
