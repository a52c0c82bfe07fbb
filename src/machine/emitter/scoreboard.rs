//! Adds what the hardware needs between instructions: scoreboard annotations from Gen12 on, and
//! Gen9's `nop` after `math.pow`. Code that stands in for a marker must do its own waits.

use smallvec::SmallVec;

use super::syntax::{ACCUMULATOR, Annotation, Line, Pipe, Statement, TokenUse};
use crate::machine::description::{Opcode, Scoreboard, Target};

/// How many out-of-order instructions can be in flight.
pub(crate) const TOKENS: usize = 16;
/// The largest distance that can be written.
pub(crate) const MAX_DISTANCE: u32 = 7;
/// An in-order instruction is complete when this many more have entered its pipe.
pub(crate) const PIPE_DEPTH: u32 = 10;

const TRACKED: usize = ACCUMULATOR as usize + 1;

type TokenWaits = SmallVec<[(u8, TokenUse); 4]>;

pub(super) fn annotate(lines: Vec<Line>, target: &Target) -> Vec<Line> {
    let hardware = target.hardware();
    let mut board = Board::new(hardware.scoreboard == Scoreboard::TwoPipes);
    let mut annotated = Vec::with_capacity(lines.len() + lines.len() / 8);
    let mut after_pow = false;
    for mut line in lines {
        if let Line::Statement(statement) = &mut line {
            if after_pow && statement.writes().count() > 1 {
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

/// The instructions that may still be running.
struct Board {
    two_pipes: bool,
    /// For the float and the integer pipe: how many instructions have entered it, and how many of
    /// them are known to be complete.
    issued: [u32; 2],
    complete: [u32; 2],
    /// By pipe and register, the number of the last instruction that wrote it, and that read it.
    written: [[u32; TRACKED]; 2],
    read: [[u32; TRACKED]; 2],
    /// For each token in flight, masks of the registers that its holder has yet to write and read.
    tokens: [Option<(u128, u128)>; TOKENS],
    next_token: usize,
}

impl Board {
    fn new(two_pipes: bool) -> Self {
        let (written, read, tokens) = ([[0; TRACKED]; 2], [[0; TRACKED]; 2], [None; TOKENS]);
        Self { two_pipes, issued: [0; 2], complete: [0; 2], written, read, tokens, next_token: 0 }
    }

    /// Annotates `statement`, and returns the waits that do not fit on it and must come first.
    fn annotate(&mut self, statement: &mut Statement) -> SmallVec<[Annotation; 2]> {
        let in_order = !statement.opcode.is_math();
        let pipe =
            in_order.then_some(usize::from(self.two_pipes && !statement.destination.ty.is_float()));
        let (reads, writes) = (mask(statement.reads()), mask(statement.writes()));
        let taken = (!in_order).then(|| self.free_token());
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
            self.issued[pipe] += 1;
            let issued = self.issued[pipe];
            statement.reads().for_each(|register| self.read[pipe][register as usize] = issued);
            statement.writes().for_each(|register| self.written[pipe][register as usize] = issued);
        }
        before
    }

    fn free_token(&mut self) -> usize {
        let mut in_turn = (0..TOKENS).map(|step| (self.next_token + step) % TOKENS);
        let token = in_turn.find(|&token| self.tokens[token].is_none()).unwrap_or(self.next_token);
        self.next_token = (token + 1) % TOKENS;
        token
    }

    fn token_waits(&mut self, reads: u128, writes: u128, taken: Option<usize>) -> TokenWaits {
        let mut waits = SmallVec::new();
        for (token, state) in self.tokens.iter_mut().enumerate() {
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
        let distances = [0, 1].map(|pipe| {
            let touched = statement.reads().chain(statement.writes());
            let writers = touched.map(|register| self.written[pipe][register as usize]);
            let overwritten = statement.writes().filter(|_| own != Some(pipe));
            let readers = overwritten.map(|register| self.read[pipe][register as usize]);
            let latest = writers.chain(readers).max()?;
            let distance = self.issued[pipe] + 1 - latest;
            (latest > self.complete[pipe] && distance <= PIPE_DEPTH)
                .then_some(distance.min(MAX_DISTANCE))
        });
        let distance = distances.into_iter().flatten().min()?;
        for pipe in (0..2).filter(|&pipe| distances[pipe].is_some()) {
            self.complete[pipe] = self.issued[pipe] + 1 - distance;
        }
        let pipe = match distances {
            _ if !self.two_pipes => Pipe::Implied,
            [Some(_), Some(_)] => Pipe::All,
            [Some(_), None] => Pipe::Float,
            [None, _] => Pipe::Integer,
        };
        Some((pipe, distance as u8))
    }
}

/// A mask of the general registers among `registers`.
fn mask(registers: impl Iterator<Item = u32>) -> u128 {
    registers.fold(0, |mask, register| mask | 1u128.checked_shl(register).unwrap_or(0))
}
