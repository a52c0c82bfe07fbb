//! Mesa's cycle model: one thread that issues in order and stalls on operands and busy units.

use super::syntax::{ACCUMULATOR, FLAGS, Line, Message, Operand, Register, Service, Statement};
use crate::machine::description::{Cycles, Hardware, Target, TimingClass};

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
            Line::Sync(_) | Line::Nop => {
                clock.issue(ALU, simple.issue.for_bytes(1), simple.busy.for_bytes(1))
            }
            Line::Message(message) => clock.send(message, target.hardware()),
            Line::Marker(_) => {}
        }
    }
    clock.now
}

impl Clock {
    fn run(&mut self, statement: &Statement, target: &Target) {
        let Statement { opcode, destination, lanes, .. } = *statement;
        let (hardware, lanes) = (target.hardware(), u32::from(lanes));
        let flag_groups = |flag: u8| {
            let lanes = statement.flag_lanes(flag);
            FIRST_FLAG + lanes.start / 8..FIRST_FLAG + lanes.end.div_ceil(8)
        };
        let written_flags = || statement.written_flag().into_iter().flat_map(flag_groups);
        let read_flags = statement.read_flag().into_iter().flat_map(flag_groups);
        let writes = || statement.writes(hardware.register_bytes);
        self.wait(statement.reads(hardware.register_bytes).chain(writes()));
        self.wait(read_flags.chain(written_flags()));

        let (timing, execution_bytes) =
            target.timing(opcode, destination.ty, statement.source_types());
        let bytes = lanes * u32::from(destination.vertical) * u32::from(destination.ty.bytes());
        let conflicts = timing.bank_conflicts && has_bank_conflict(statement, hardware);
        let conflict = if conflicts { bytes.div_ceil(Cycles::UNIT_BYTES) } else { 0 };
        let unit = if opcode.is_math() { MATH } else { ALU };
        let busy = timing.busy.for_bytes(lanes * execution_bytes);
        self.issue(unit, timing.issue.for_bytes(bytes) + conflict, busy);

        let [register, accumulator, flag] = timing.latency.map(u64::from);
        for written in writes() {
            self.ready[written as usize] =
                self.now + if written == ACCUMULATOR { accumulator } else { register };
        }
        self.delay(written_flags(), flag);
    }

    fn send(&mut self, message: &Message, hardware: &Hardware) {
        let payload = || message.payload.iter().cloned().flatten();
        self.wait(payload().chain(message.response.clone()));
        let length =
            2 * payload().count() as u64 * u64::from(hardware.register_bytes / Cycles::UNIT_BYTES);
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

fn has_bank_conflict(statement: &Statement, hardware: &Hardware) -> bool {
    // Operands that start in the same 32 bytes are read together.
    let address = |operand: &Operand| {
        let region = operand.region()?;
        let Register::General(number) = region.register else { return None };
        let address = u32::from(number) * hardware.register_bytes + region.offset(0);
        Some(address - address % Cycles::UNIT_BYTES)
    };
    let [first, left, right] = statement.sources.as_slice() else { return false };
    let (first, Some(left), Some(right)) = (address(first), address(left), address(right)) else {
        return false;
    };
    let same_bank = (left ^ right) & hardware.bank_bits == 0;
    same_bank && left != right && first != Some(left) && first != Some(right)
}
