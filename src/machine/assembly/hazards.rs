//! Finds missing scoreboard waits, by keeping every instruction in flight for as long as the
//! annotations let it be.

use std::collections::VecDeque;

use super::Assembly;
use crate::formats::source::Diagnostic;
use crate::hash::Map;
use crate::machine::description::{Hardware, Scoreboard, Ty};
use crate::machine::emitter::scoreboard::{FIRST_FLAG_REGISTER, PIPES};
use crate::machine::emitter::syntax::{ACCUMULATOR, Annotation, Line, Pipe, Statement, TokenUse};

/// The registers that an instruction may not have read and written yet.
#[derive(Default)]
struct Pending {
    reads: Vec<u32>,
    writes: Vec<u32>,
}

struct InFlight<'h> {
    hardware: &'h Hardware,
    /// In the order of [`PIPES`], each with its newest instruction first.
    pipes: [VecDeque<Pending>; PIPES.len()],
    tokens: Map<u8, Pending>,
}

pub(super) fn check(assembly: &Assembly) -> Result<(), Diagnostic> {
    let hardware = assembly.machine.target().hardware();
    let mut flight = InFlight { hardware, pipes: Default::default(), tokens: Map::default() };
    assembly.each_line(|line| match line {
        _ if hardware.scoreboard == Scoreboard::Hardware => Ok(()),
        Line::Statement(statement) => flight.issue(statement),
        Line::Sync(annotation) => {
            flight.wait(annotation, Pipe::Float);
            Ok(())
        }
        _ => Ok(()),
    })
}

impl InFlight<'_> {
    /// The pipe that a distance on `statement` counts in if it names none.
    fn implied_pipe(&self, statement: &Statement) -> Pipe {
        let mut types = statement.source_types();
        match self.hardware.scoreboard {
            Scoreboard::Hardware | Scoreboard::OnePipe => Pipe::Float,
            Scoreboard::FourPipes if types.clone().any(|ty| ty.bytes() == 8) => Pipe::Long,
            _ if types.all(Ty::is_float) => Pipe::Float,
            _ => Pipe::Integer,
        }
    }

    /// The pipe that runs `statement`, unless it runs out of order.
    fn running_pipe(&self, statement: &Statement) -> Option<Pipe> {
        let scoreboard = self.hardware.scoreboard;
        if statement.opcode.is_math() {
            return (scoreboard == Scoreboard::FourPipes).then_some(Pipe::Math);
        }
        Some(match (scoreboard, statement.destination.ty) {
            (Scoreboard::FourPipes, Ty::Df) => Pipe::Long,
            (Scoreboard::OnePipe, _) | (_, Ty::Hf | Ty::F | Ty::Df) => Pipe::Float,
            _ => Pipe::Integer,
        })
    }

    fn wait(&mut self, annotation: &Annotation, implied: Pipe) {
        if let Some((named, distance)) = annotation.distance {
            let named = if named == Pipe::Implied { implied } else { named };
            let pipes = self.pipes.iter_mut().zip(PIPES);
            let pipes = pipes.filter(|(_, (pipe, _))| named == Pipe::All || named == *pipe);
            // A pipe completes in order, so all that is older has completed too.
            let younger = usize::from(distance).wrapping_sub(1);
            pipes.for_each(|(pipe, _)| pipe.truncate(younger));
        }
        match annotation.token {
            Some((token, TokenUse::Written | TokenUse::Take)) => drop(self.tokens.remove(&token)),
            Some((token, TokenUse::Read)) => self.tokens.entry(token).or_default().reads.clear(),
            None => {}
        }
    }

    fn issue(&mut self, statement: &Statement) -> Result<(), String> {
        self.wait(&statement.annotation, self.implied_pipe(statement));
        let Hardware { register_bytes, flag_waits, .. } = *self.hardware;
        let flag_register = |flag: Option<u8>| {
            flag.filter(|_| flag_waits).map(|flag| FIRST_FLAG_REGISTER + u32::from(flag) / 2)
        };
        let reads = statement.reads(register_bytes).chain(flag_register(statement.read_flag()));
        let writes =
            statement.writes(register_bytes).chain(flag_register(statement.written_flag()));
        let new = Pending { reads: reads.collect(), writes: writes.collect() };
        let own = self.running_pipe(statement);
        let own = PIPES.iter().position(|&(pipe, _)| own == Some(pipe));

        let in_order = (0..PIPES.len())
            .flat_map(|pipe| self.pipes[pipe].iter().map(move |old| (old, own == Some(pipe))));
        let earlier = in_order.chain(self.tokens.values().map(|old| (old, false)));
        if let Some((register, what)) =
            earlier.filter_map(|(old, same_pipe)| new.conflict(old, same_pipe)).min()
        {
            let name = match register {
                ..ACCUMULATOR => format!("r{register}"),
                ACCUMULATOR => "acc0".to_owned(),
                _ => format!("f{}", register - FIRST_FLAG_REGISTER),
            };
            return Err(format!("missing scoreboard wait: {name} may not have been {what} yet"));
        }

        match (own, statement.annotation.token) {
            (Some(pipe), _) => {
                self.pipes[pipe].push_front(new);
                self.pipes[pipe].truncate(PIPES[pipe].1 as usize);
            }
            (None, Some((token, TokenUse::Take))) => drop(self.tokens.insert(token, new)),
            (None, _) => return Err("`math` must take a scoreboard token".into()),
        }
        Ok(())
    }
}

impl Pending {
    /// A register that `old` has to be done with first. One pipe reads its operands in order, and
    /// keeps its own uses of a flag in order.
    fn conflict(&self, old: &Pending, same_pipe: bool) -> Option<(u32, &'static str)> {
        let mut touched = self
            .reads
            .iter()
            .chain(&self.writes)
            .filter(|&&register| !same_pipe || register < FIRST_FLAG_REGISTER);
        let unwritten = touched.find(|register| old.writes.contains(register));
        let unread = self.writes.iter().find(|register| !same_pipe && old.reads.contains(register));
        unwritten
            .map(|&register| (register, "written"))
            .or(unread.map(|&register| (register, "read")))
    }
}
