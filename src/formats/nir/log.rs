//! Finds the dumps in a log, and picks one for each shader.

use super::Fault;
use crate::hash::Map;

const STAGE_LINE: &str = "shader: MESA_SHADER_";

/// How far Mesa had compiled a shader when it printed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Source,
    Untitled,
    Ssa,
    Final,
}

/// One printing of a shader. Every line is trimmed, and is a slice of the log.
pub(super) struct Dump<'a> {
    form: Form,
    /// What follows `MESA_SHADER_`.
    pub stage: &'a str,
    /// The `key: value` lines and the declarations.
    pub header: Vec<&'a str>,
    /// The lines inside each `impl`.
    pub functions: Vec<Vec<&'a str>>,
    /// The `impl` line of a function whose end is missing.
    unclosed: Option<&'a str>,
}

impl<'a> Dump<'a> {
    /// The value of the header line `key: value`.
    pub fn field(&self, key: &str) -> Option<&'a str> {
        self.header.iter().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
    }

    /// The hash of the shader's source, if Mesa knew it.
    fn hash(&self) -> Option<&'a str> {
        let hash = self.field("source_blake3").or_else(|| self.field("source_sha1"))?;
        hash.contains(|c: char| c.is_ascii_hexdigit() && c != '0').then_some(hash)
    }

    /// Whether this dump, which has no hash, shows the same shader as the last one of its stage.
    fn continues(&self, previous: &Self) -> bool {
        // A compute shader goes through the last two forms once for each SIMD width.
        let next_width =
            self.stage == "COMPUTE" && self.form == Form::Ssa && previous.form == Form::Final;
        self.field("name") == previous.field("name") && (self.form > previous.form || next_width)
    }
}

/// Whether some line opens a shader or a function.
pub(super) fn has_dump(text: &str) -> bool {
    text.lines().any(|line| stage_line(line).is_some() || opens_function(line.trim()))
}

/// The dump to read for each shader of the log: its first final form, or else its latest.
pub(super) fn shaders(text: &str) -> Result<Vec<Dump<'_>>, Fault<'_>> {
    let dumps = dumps(text);
    let mut chosen: Vec<usize> = Vec::new();
    let mut by_hash = Map::default();
    // The stages of a pipeline take turns, so each has its own latest dump, and that dump's shader.
    let mut latest: Map<&str, (&Dump, usize)> = Map::default();
    for (index, dump) in dumps.iter().enumerate() {
        let shader = match dump.hash() {
            Some(hash) => *by_hash.entry((dump.stage, hash)).or_insert(chosen.len()),
            None => match latest.get(dump.stage) {
                Some(&(previous, shader)) if dump.continues(previous) => shader,
                _ => chosen.len(),
            },
        };
        latest.insert(dump.stage, (dump, shader));
        match chosen.get_mut(shader) {
            None => chosen.push(index),
            Some(best) if dumps[*best].form != Form::Final && dump.form >= dumps[*best].form => {
                *best = index
            }
            Some(_) => {}
        }
    }
    if chosen.is_empty() {
        let at =
            text.lines().map(str::trim).find(|line| opens_function(line)).unwrap_or(&text[..0]);
        return Err(Fault::new(at, "no `shader: MESA_SHADER_...` line names the stage")
            .hint("copy the dump from its first line"));
    }
    let mut dumps: Vec<_> = dumps.into_iter().map(Some).collect();
    chosen.into_iter().filter_map(|index| dumps[index].take()).map(complete).collect()
}

fn complete(dump: Dump<'_>) -> Result<Dump<'_>, Fault<'_>> {
    match dump.unclosed {
        Some(line) => {
            Err(Fault::new(line, "the dump is cut short: this function has no closing `}`"))
        }
        None if dump.functions.is_empty() => {
            Err(Fault::new(dump.stage, "the dump is cut short: it has no `impl`"))
        }
        None => Ok(dump),
    }
}

fn dumps(text: &str) -> Vec<Dump<'_>> {
    let mut dumps: Vec<Dump> = Vec::new();
    let mut form = Form::Untitled;
    let mut prefix = "";
    let mut depth = 0;
    for line in text.lines() {
        if let Some((before, stage)) = stage_line(line) {
            dumps.push(Dump {
                form,
                stage,
                header: Vec::new(),
                functions: Vec::new(),
                unclosed: None,
            });
            (form, prefix, depth) = (Form::Untitled, before, 0);
            continue;
        }
        form = title(line).unwrap_or(form);
        let Some(dump) = dumps.last_mut() else { continue };
        let line = without_prefix(line, prefix).trim();
        match dump.functions.last_mut() {
            Some(body) if depth > 0 => {
                depth = depth + usize::from(opens_scope(line)) - usize::from(line.starts_with('}'));
                if depth == 0 {
                    dump.unclosed = None;
                } else {
                    body.push(line);
                }
            }
            _ if opens_function(line) => {
                dump.functions.push(Vec::new());
                (dump.unclosed, depth) = (Some(line), 1);
            }
            None => dump.header.push(line),
            Some(_) => {}
        }
    }
    dumps
}

/// Splits the line that opens a dump into what a logger put before it and the stage.
fn stage_line(line: &str) -> Option<(&str, &str)> {
    let (prefix, stage) = line.split_once(STAGE_LINE)?;
    // A `;` starts a comment in the text format.
    (!prefix.contains(';')).then_some((prefix, stage.trim()))
}

/// Removes a logger's prefix, whose digits (a time, a thread) may differ from line to line.
fn without_prefix<'a>(line: &'a str, prefix: &str) -> &'a str {
    let alike = |(a, b): (u8, u8)| a == b || (a.is_ascii_digit() && b.is_ascii_digit());
    match line.split_at_checked(prefix.len()) {
        Some((start, rest)) if start.bytes().zip(prefix.bytes()).all(alike) => rest,
        _ => line,
    }
}

fn title(line: &str) -> Option<Form> {
    let (_, form) = line.split_once("NIR (")?;
    Some(match form {
        _ if form.starts_with("final form") => Form::Final,
        _ if form.starts_with("SSA form") => Form::Ssa,
        _ => Form::Source,
    })
}

fn opens_function(line: &str) -> bool {
    line.starts_with("impl ") && line.ends_with('{')
}

/// Whether a line of a function opens a branch or a loop.
pub(super) fn opens_scope(line: &str) -> bool {
    const OPENERS: [&str; 5] = ["if ", "loop", "con loop", "div loop", "}"];
    line.ends_with('{') && OPENERS.iter().any(|opener| line.starts_with(opener))
}
