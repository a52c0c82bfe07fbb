//! Finds missing scoreboard waits, by keeping every instruction in flight for as long as the
//! annotations let it be.

use std::collections::VecDeque;

use super::Assembly;
use crate::formats::source::Diagnostic;
use crate::hash::Map;
use crate::machine::description::Scoreboard;
use crate::machine::emitter::scoreboard::PIPE_DEPTH;
use crate::machine::emitter::syntax::{ACCUMULATOR, Annotation, Line, Pipe, Statement, TokenUse};

/// The registers that an instruction may not have read and written yet.
#[derive(Default)]
struct Pending {
    reads: Vec<u32>,
    writes: Vec<u32>,
}

#[derive(Default)]
struct InFlight {
    two_pipes: bool,
    /// The float pipe and the integer pipe, newest first. With one pipe only the first is used.
    pipes: [VecDeque<Pending>; 2],
    tokens: Map<u8, Pending>,
}

pub(super) fn check(assembly: &Assembly) -> Result<(), Diagnostic> {
    let scoreboard = assembly.machine.target().hardware().scoreboard;
    let mut flight =
        InFlight { two_pipes: scoreboard == Scoreboard::TwoPipes, ..InFlight::default() };
    assembly.each_line(|line| match line {
        _ if scoreboard == Scoreboard::Hardware => Ok(()),
        Line::Statement(statement) => flight.issue(statement),
        Line::Sync(annotation) => {
            flight.wait(annotation, false);
            Ok(())
        }
        _ => Ok(()),
    })
}

impl InFlight {
    fn wait(&mut self, annotation: &Annotation, integer_sources: bool) {
        if let Some((pipe, distance)) = annotation.distance {
            let pipes = match pipe {
                Pipe::Implied if self.two_pipes && integer_sources => 1..2,
                Pipe::Implied | Pipe::Float => 0..1,
                Pipe::Integer => 1..2,
                Pipe::All => 0..2,
            };
            // A pipe completes in order, so all that is older has completed too.
            let younger = usize::from(distance).wrapping_sub(1);
            self.pipes[pipes].iter_mut().for_each(|pipe| pipe.truncate(younger));
        }
        match annotation.token {
            Some((token, TokenUse::Written | TokenUse::Take)) => drop(self.tokens.remove(&token)),
            Some((token, TokenUse::Read)) => self.tokens.entry(token).or_default().reads.clear(),
            None => {}
        }
    }

    fn issue(&mut self, statement: &Statement) -> Result<(), String> {
        self.wait(&statement.annotation, statement.source_types().any(|ty| !ty.is_float()));
        let new =
            Pending { reads: statement.reads().collect(), writes: statement.writes().collect() };
        let own = usize::from(self.two_pipes && !statement.destination.ty.is_float());
        let own = (!statement.opcode.is_math()).then_some(own);

        let in_order = (0..2)
            .flat_map(|pipe| self.pipes[pipe].iter().map(move |old| (old, own == Some(pipe))));
        let earlier = in_order.chain(self.tokens.values().map(|old| (old, false)));
        if let Some((register, what)) =
            earlier.filter_map(|(old, same_pipe)| new.conflict(old, same_pipe)).min()
        {
            let name =
                if register == ACCUMULATOR { "acc0".to_owned() } else { format!("r{register}") };
            return Err(format!("missing scoreboard wait: {name} may not have been {what} yet"));
        }

        match (own, statement.annotation.token) {
            (Some(pipe), _) => {
                self.pipes[pipe].push_front(new);
                self.pipes[pipe].truncate(PIPE_DEPTH as usize);
            }
            (None, Some((token, TokenUse::Take))) => drop(self.tokens.insert(token, new)),
            (None, _) => return Err("`math` must take a scoreboard token".into()),
        }
        Ok(())
    }
}

impl Pending {
    /// A register that `old` has to be done with first. One pipe reads its operands in order.
    fn conflict(&self, old: &Pending, same_pipe: bool) -> Option<(u32, &'static str)> {
        let unwritten =
            self.reads.iter().chain(&self.writes).find(|register| old.writes.contains(register));
        let unread = self.writes.iter().find(|register| !same_pipe && old.reads.contains(register));
        unwritten
            .map(|&register| (register, "written"))
            .or(unread.map(|&register| (register, "read")))
    }
}
