//! z3, as a separate process.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

/// Some of z3's steps ignore the work budget, so it exits after this long.
const MAX_SECONDS: u32 = 900;
const MAX_MEGABYTES: u32 = 2048;

/// What z3 is told to print after each reply.
const END: &str = "end-of-reply";

/// z3 could not be run, or did not answer as it should.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SolverError {
    /// The program did not start, or stopped.
    #[error("cannot run z3: {0}")]
    Process(#[from] io::Error),
    /// The program said this instead of an answer.
    #[error("z3 said: {0}")]
    Reply(String),
}

pub(super) enum Answer {
    Unsatisfiable,
    /// With the values of the terms that were asked for, as z3 prints them.
    Satisfiable(String),
    Unknown,
}

/// A z3 tactic and its budget.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Tactic {
    pub steps: &'static str,
    /// In z3's units of work, of which it does a few million a second.
    pub budget: u64,
}

pub(super) struct Solver {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Solver {
    pub fn start(program: &Path) -> Result<Solver, SolverError> {
        let mut process = Command::new(program)
            .args(["-in", &format!("-T:{MAX_SECONDS}"), &format!("-memory:{MAX_MEGABYTES}")])
            .args(["rewriter.hi_fp_unspecified=true", "pp.decimal=true", "pp.decimal_precision=40"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let input = process.stdin.take().expect("the input is piped");
        let output = BufReader::new(process.stdout.take().expect("the output is piped"));
        Ok(Solver { process, input, output })
    }

    /// Makes sure that `program` answers like z3.
    pub fn probe(program: &Path) -> Result<(), SolverError> {
        let tactic = Tactic { steps: "simplify", budget: 1000 };
        match Solver::start(program)?.solve("(assert false)", tactic, &[])? {
            Answer::Unsatisfiable => Ok(()),
            _ => Err(SolverError::Reply("that false can be true".to_owned())),
        }
    }

    /// Whether the assertions of `query` can all hold, and if so the values of `wanted` then.
    pub fn solve(
        &mut self,
        query: &str,
        tactic: Tactic,
        wanted: &[String],
    ) -> Result<Answer, SolverError> {
        let Tactic { steps, budget } = tactic;
        let check =
            format!("(set-option :rlimit {budget})(check-sat-using {steps})(set-option :rlimit 0)");
        let reply = self.ask(&format!("(push)\n{query}\n{check}"))?;
        let answer = match reply.trim() {
            "unsat" => Answer::Unsatisfiable,
            "sat" if wanted.is_empty() => Answer::Satisfiable(String::new()),
            "sat" => Answer::Satisfiable(self.ask(&format!("(get-value ({}))", wanted.join(" ")))?),
            "unknown" => Answer::Unknown,
            other if other.contains("resource limit") || other.contains("canceled") => {
                Answer::Unknown
            }
            other => {
                let first_line = other.lines().next().unwrap_or_default();
                return Err(SolverError::Reply(first_line.to_owned()));
            }
        };
        self.ask("(pop)")?;
        Ok(answer)
    }

    fn ask(&mut self, commands: &str) -> io::Result<String> {
        self.input.write_all(format!("{commands}\n(echo \"{END}\")\n").as_bytes())?;
        let mut reply = String::new();
        loop {
            let mut line = String::new();
            if self.output.read_line(&mut line)? == 0 {
                return Err(io::Error::other(format!("it stopped early {}", reply.trim())));
            }
            if line.trim().trim_matches('"') == END {
                return Ok(reply);
            }
            reply.push_str(&line);
        }
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
