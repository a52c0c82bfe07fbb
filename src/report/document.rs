//! An experiment's findings, as text or as one self-contained HTML page.

use std::fmt::{self, Display, Formatter};

use super::table::{Escaped, printable};
use super::{Cell, Chart, Table};
use crate::hash::Map;

/// A piece of code under a caption.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub(crate) caption: String,
    pub(crate) code: String,
}

/// A sequence of headings, paragraphs, tables, charts and listings. It displays as plain text.
pub(crate) struct Document {
    title: &'static str,
    /// The blocks as text, which has no charts.
    text: Vec<String>,
    html: String,
}

impl Document {
    pub(crate) fn new(title: &'static str) -> Document {
        Document { title, text: Vec::new(), html: String::new() }
    }

    pub(crate) fn heading(&mut self, text: &str) {
        self.text.push(format!("== {}\n", printable(text)));
        self.html += &format!("<h2>{}</h2>\n", Escaped(text));
    }

    pub(crate) fn paragraph(&mut self, text: impl AsRef<str>) {
        self.text.push(format!("{}\n", printable(text.as_ref())));
        self.html += &format!("<p>{}</p>\n", Escaped(text.as_ref()));
    }

    pub(crate) fn table(&mut self, table: Table) {
        self.text.push(table.to_string());
        self.html += &fmt::from_fn(|f| table.write_html(f)).to_string();
    }

    pub(crate) fn charts(&mut self, charts: impl IntoIterator<Item = Chart>) {
        self.html += "<div class=\"charts\">\n";
        for chart in charts {
            self.html += &fmt::from_fn(|f| chart.write_html(f)).to_string();
        }
        self.html += "</div>\n";
    }

    /// Adds listings side by side.
    pub(crate) fn listings(&mut self, title: &str, listings: &[Listing]) {
        self.text.push(format!("{}\n{}", printable(title), columns(listings)));
        let title = Escaped(title);
        self.html += &format!("<details open><summary>{title}</summary><div class=\"listings\">\n");
        for (index, listing) in listings.iter().enumerate() {
            let other = listings.get(index ^ 1).filter(|_| listings.len() == 2).unwrap_or(listing);
            let (caption, code) =
                (Escaped(&listing.caption), with_changes_marked(&listing.code, &other.code));
            self.html +=
                &format!("<figure><figcaption>{caption}</figcaption><pre>{code}</pre></figure>\n");
        }
        self.html += "</div></details>\n";
    }

    pub(crate) fn to_html(&self) -> String {
        let (title, style, body) = (self.title, include_str!("page.css"), &self.html);
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n</head>\n\
             <body>\n<h1>{title}</h1>\n{body}</body>\n</html>\n"
        )
    }
}

impl Display for Document {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text.join("\n"))
    }
}

/// The code as HTML, in which the lines that `other` lacks are marked. Values and registers are
/// numbered anew by any change, so their numbers do not count.
fn with_changes_marked(code: &str, other: &str) -> String {
    let shape = |line: &str| {
        let mut is_number = false;
        let kept = |&c: &char| {
            let is_dropped = is_number && c.is_ascii_digit();
            is_number = is_dropped || "vr$@".contains(c);
            !is_dropped && !c.is_whitespace()
        };
        line.chars().filter(kept).collect::<String>()
    };
    let mut unmatched: Map<String, usize> = Map::default();
    other.lines().for_each(|line| *unmatched.entry(shape(line)).or_default() += 1);
    let marked = code.lines().map(|line| match unmatched.get_mut(&shape(line)) {
        Some(count @ 1..) => {
            *count -= 1;
            format!("{}\n", Escaped(line))
        }
        _ => format!("<mark>{}</mark>\n", Escaped(line)),
    });
    marked.collect()
}

/// Listings side by side, cut to what a terminal can show.
fn columns(listings: &[Listing]) -> Table {
    const MOST_LINES: usize = 30;
    const MOST_CHARACTERS: usize = 70;
    let mut table = Table::new(listings.iter().map(|listing| format!("| {}", listing.caption)));
    let texts: Vec<Vec<&str>> =
        listings.iter().map(|listing| listing.code.lines().collect()).collect();
    let longest = texts.iter().map(Vec::len).max().unwrap_or(0);
    for row in 0..longest.min(MOST_LINES + 1) {
        table.push(texts.iter().map(|lines| match lines.get(row) {
            None => Cell::text("|"),
            Some(_) if row == MOST_LINES => Cell::text(format!("| ({} more)", lines.len() - row)),
            Some(line) if line.chars().count() > MOST_CHARACTERS => {
                Cell::text(format!("| {line:.*}...", MOST_CHARACTERS - 3))
            }
            Some(line) => Cell::text(format!("| {line}")),
        }));
    }
    table
}
