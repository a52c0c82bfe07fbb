//! The Python in a file of rules, which may be a diff or a commit's email.

use crate::formats::source::Span;

/// The code of a file. Each line keeps its number and its columns, and any that is not code is empty.
pub(super) struct Code {
    pub text: String,
    /// The runs of lines that follow each other in the script.
    pub hunks: Vec<Span>,
    /// In a patch, the lines that it adds, in order.
    added: Option<Vec<Span>>,
}

/// The line without the `>` of a reply.
fn unquoted(line: &str) -> &str {
    let quotes = line.len() - line.trim_start_matches(['>', ' ']).len();
    match line[..quotes].rfind('>').filter(|_| line.starts_with('>')) {
        Some(last) => line[last + 1..].strip_prefix(' ').unwrap_or(&line[last + 1..]),
        None => line,
    }
}

fn is_in_hunk(line: &str) -> bool {
    line.chars().next().is_none_or(|mark| "+-\\".contains(mark) || mark.is_whitespace())
}

fn has_hunk_headers(text: &str) -> bool {
    text.lines().any(|line| unquoted(line).starts_with("@@ -"))
}

/// Whether the text is a diff, or some lines of one.
pub(super) fn is_patch(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}');
    has_hunk_headers(text)
        || text.lines().all(is_in_hunk) && text.lines().any(|line| line.starts_with('+'))
}

impl Code {
    pub fn of(file: &str) -> Code {
        if !is_patch(file) {
            return Code {
                text: file.to_owned(),
                hunks: std::iter::once(0..file.len()).collect(),
                added: None,
            };
        }
        let (mut text, mut hunks, mut added) = (String::new(), Vec::<Span>::new(), Vec::new());
        let (mut in_hunk, mut in_script) = (!has_hunk_headers(file), true);
        hunks.extend(in_hunk.then_some(0..0));
        for line in file.trim_start_matches('\u{feff}').lines().map(unquoted) {
            let start = text.len();
            if let Some(path) = line.strip_prefix("+++ ") {
                (in_hunk, in_script) = (false, path.contains("algebraic") && path.contains(".py"));
            } else if let Some(header) = line.strip_prefix("@@ -").filter(|_| in_script) {
                in_hunk = true;
                hunks.push(start..start);
                // Git ends the header with the last line that is not indented. That may be the
                // head of a loop around the hunk.
                let head = header.split_once("@@ ").map_or("", |(_, head)| head.trim_end());
                if head.starts_with("for ") && head.ends_with(':') || head.starts_with("def ") {
                    text.extend([" ", head]);
                }
            } else if in_hunk && is_in_hunk(line) && line.trim_end() != "--" {
                let mut characters = line.chars();
                let mark = characters.next().unwrap_or(' ');
                text.extend(
                    [" ", characters.as_str()].into_iter().filter(|_| !"-\\".contains(mark)),
                );
                // A comment that is added inside a rule does not change it.
                let is_code = !characters.as_str().trim_start().starts_with('#');
                added.extend((mark == '+' && is_code).then_some(start..text.len()));
            } else {
                in_hunk = false;
            }
            text.push('\n');
            if let Some(hunk) = hunks.last_mut().filter(|_| in_hunk) {
                hunk.end = text.len();
            }
        }
        Code { text, hunks, added: Some(added) }
    }

    pub fn is_patch(&self) -> bool {
        self.added.is_some()
    }

    /// Whether the patch adds any of these lines. Outside a patch, all are new.
    pub fn is_new(&self, place: &Span) -> bool {
        self.added.as_ref().is_none_or(|added| {
            let next = added.partition_point(|line| line.end < place.start);
            added.get(next).is_some_and(|line| line.start < place.end)
        })
    }
}
