//! Adds what the hardware needs between instructions: scoreboard annotations from Gen12 on, and
//! Gen9's `nop` after `math.pow`. Code that stands in for a marker must do its own waits.

use smallvec::SmallVec;

use super::syntax::{ACCUMULATOR, Annotation, Line, Pipe, Statement, TokenUse};
use crate::machine::description::{
    Hardware, MAX_FLAG_REGISTERS, MAX_TOKENS, Opcode, Scoreboard, Target, Ty,
};

/// The largest distance that can be written.
pub(crate) const MAX_DISTANCE: u32 = 7;
/// The in-order pipes, each with its depth: an instruction is complete when so many more have
/// entered. A target has the first one, two or four.
pub(crate) const PIPES: [(Pipe, u32); 4] =
    [(Pipe::Float, 10), (Pipe::Integer, 10), (Pipe::Long, 14), (Pipe::Math, 10)];

/// The flag registers are tracked after the general ones and the accumulator.
pub(crate) const FIRST_FLAG_REGISTER: u32 = ACCUMULATOR + 1;
const TRACKED: usize = FIRST_FLAG_REGISTER as usize + MAX_FLAG_REGISTERS;

type TokenWaits = SmallVec<[(u8, TokenUse); 4]>;

pub(super) fn annotate(lines: Vec<Line>, target: &Target) -> Vec<Line> {
    let hardware = target.hardware();
    let mut board = Board::new(hardware);
    let mut annotated = Vec::with_capacity(lines.len() + lines.len() / 8);
    let mut after_pow = false;
    for mut line in lines {
        if let Line::Statement(statement) = &mut line {
            if after_pow && statement.writes(hardware.register_bytes).count() > 1 {
                annotated.push(Line::Nop);
            }
            after_pow = hardware.nop_after_pow && statement.opcode == Opcode::Pow;
            if hardware.scoreboard != Scoreboard::Hardware {
                annotated.extend(board.annotate(statement).into_iter().map(Line::Sync));
            }
        }
        annotated.push(line);
    }
    annotated
}

/// One in-order pipe. Its instructions are numbered from 1.
#[derive(Clone)]
struct Queue {
    /// How many instructions have entered it, and how many of them are known to be complete.
    issued: u32,
    complete: u32,
    /// By register, the last instruction that wrote it, and that read it.
    written: [u32; TRACKED],
    read: [u32; TRACKED],
}

/// The instructions that may still be running.
struct Board<'h> {
    hardware: &'h Hardware,
    /// In the order of [`PIPES`].
    queues: Vec<Queue>,
    /// For each token in flight, masks of the registers that its holder has yet to write and read.
    tokens: [Option<(u128, u128)>; MAX_TOKENS],
    next_token: usize,
}

impl<'h> Board<'h> {
    fn new(hardware: &'h Hardware) -> Self {
        let pipes = match hardware.scoreboard {
            Scoreboard::Hardware => 0,
            Scoreboard::OnePipe => 1,
            Scoreboard::TwoPipes => 2,
            Scoreboard::FourPipes => 4,
        };
        let empty = Queue { issued: 0, complete: 0, written: [0; _], read: [0; _] };
        Self { hardware, queues: vec![empty; pipes], tokens: [None; _], next_token: 0 }
    }

    /// The position in [`PIPES`] of the pipe that runs `statement`, unless it runs out of order.
    fn pipe_of(&self, statement: &Statement) -> Option<usize> {
        let (is_math, ty) = (statement.opcode.is_math(), statement.destination.ty);
        let pipe = match self.hardware.scoreboard {
            Scoreboard::FourPipes if is_math => Pipe::Math,
            Scoreboard::FourPipes if ty == Ty::Df => Pipe::Long,
            _ if is_math => return None,
            Scoreboard::TwoPipes | Scoreboard::FourPipes if !ty.is_float() => Pipe::Integer,
            _ => Pipe::Float,
        };
        PIPES.iter().position(|own| own.0 == pipe)
    }

    /// The flag register of `flag`, if the code has to wait for those.
    fn tracked(&self, flag: Option<u8>) -> Option<u32> {
        flag.filter(|_| self.hardware.flag_waits)
            .map(|flag| FIRST_FLAG_REGISTER + u32::from(flag / 2))
    }

    /// Annotates `statement`, and returns the waits that do not fit on it and must come first.
    fn annotate(&mut self, statement: &mut Statement) -> SmallVec<[Annotation; 2]> {
        let (pipe, bytes) = (self.pipe_of(statement), self.hardware.register_bytes);
        let (reads, writes) = (mask(statement.reads(bytes)), mask(statement.writes(bytes)));
        let taken = pipe.is_none().then(|| self.free_token());
        let mut waits = self.token_waits(reads, writes, taken);
        let mut distance = self.distance_wait(statement, pipe);

        // Beside a token, a distance cannot name its pipe.
        let integer = statement.source_types().any(|ty| !ty.is_float());
        let implied = if integer { Pipe::Integer } else { Pipe::Float };
        let combines = distance.is_none_or(|(pipe, _)| pipe == Pipe::Implied || pipe == implied);
        let fits =
            |wait: &(u8, TokenUse)| distance.is_none() || combines && wait.1 == TokenUse::Written;
        let token = match taken {
            Some(token) => Some((token as u8, TokenUse::Take)),
            None => waits.iter().position(fits).map(|index| waits.remove(index)),
        };
        let alone = |wait| Annotation { distance: None, token: Some(wait) };
        let mut before: SmallVec<[Annotation; 2]> = waits.into_iter().map(alone).collect();
        if token.is_some() && !combines {
            before.push(Annotation { distance: distance.take(), token: None });
        } else if token.is_some() {
            distance = distance.map(|(_, count)| (Pipe::Implied, count));
        }
        statement.annotation = Annotation { distance, token };

        if let Some(token) = taken {
            self.tokens[token] = Some((writes, reads));
        }
        if let Some(pipe) = pipe {
            let read = statement.reads(bytes).chain(self.tracked(statement.read_flag()));
            let written = statement.writes(bytes).chain(self.tracked(statement.written_flag()));
            let queue = &mut self.queues[pipe];
            queue.issued += 1;
            read.for_each(|register| queue.read[register as usize] = queue.issued);
            written.for_each(|register| queue.written[register as usize] = queue.issued);
        }
        before
    }

    fn free_token(&mut self) -> usize {
        let count = usize::from(self.hardware.tokens);
        let mut in_turn = (0..count).map(|step| (self.next_token + step) % count);
        let token = in_turn.find(|&token| self.tokens[token].is_none()).unwrap_or(self.next_token);
        self.next_token = (token + 1) % count;
        token
    }

    fn token_waits(&mut self, reads: u128, writes: u128, taken: Option<usize>) -> TokenWaits {
        let mut waits = SmallVec::new();
        for (token, state) in self.tokens.iter_mut().take(self.hardware.tokens.into()).enumerate() {
            let Some((unwritten, unread)) = state else { continue };
            if *unwritten & (reads | writes) != 0 || taken == Some(token) {
                waits.push((token as u8, TokenUse::Written));
                *state = None;
            } else if *unread & writes != 0 {
                waits.push((token as u8, TokenUse::Read));
                *unread = 0;
            }
        }
        waits
    }

    fn distance_wait(&mut self, statement: &Statement, own: Option<usize>) -> Option<(Pipe, u8)> {
        let bytes = self.hardware.register_bytes;
        let flags =
            [statement.read_flag(), statement.written_flag()].map(|flag| self.tracked(flag));
        let distance_in = |(pipe, queue): (usize, &Queue)| {
            // Within one pipe, the hardware keeps reads before writes, and flags in order.
            let is_other = own != Some(pipe);
            let [read_flag, written_flag] = flags.map(|flag| flag.filter(|_| is_other));
            let writes = || statement.writes(bytes).chain(written_flag);
            let touched = statement.reads(bytes).chain(read_flag).chain(writes());
            let writers = touched.map(|register| queue.written[register as usize]);
            let readers =
                writes().filter(|_| is_other).map(|register| queue.read[register as usize]);
            let latest = writers.chain(readers).max()?;
            let distance = queue.issued + 1 - latest;
            (latest > queue.complete && distance <= PIPES[pipe].1)
                .then_some((pipe, distance.min(MAX_DISTANCE)))
        };
        let waits: SmallVec<[(usize, u32); PIPES.len()]> =
            self.queues.iter().enumerate().filter_map(distance_in).collect();
        let distance = waits.iter().map(|&(_, distance)| distance).min()?;
        for &(pipe, _) in &waits {
            self.queues[pipe].complete = self.queues[pipe].issued + 1 - distance;
        }
        let pipe = match waits[..] {
            _ if self.queues.len() == 1 => Pipe::Implied,
            [(only, _)] => PIPES[only].0,
            _ => Pipe::All,
        };
        Some((pipe, distance as u8))
    }
}

/// A mask of the general registers among `registers`.
fn mask(registers: impl Iterator<Item = u32>) -> u128 {
    registers.fold(0, |mask, register| mask | 1u128.checked_shl(register).unwrap_or(0))
}
