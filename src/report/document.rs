//! What an experiment has to say, printed as text or as one self-contained page.

use std::fmt::{self, Display, Formatter};

use super::table::printable;
use super::{Cell, Chart, Table};

/// Text that stays text in HTML and SVG.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&html_escape::encode_quoted_attribute(self.0))
    }
}

/// A piece of code under a caption.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub(crate) caption: String,
    pub(crate) code: String,
}

enum Block {
    Heading(String),
    Paragraph(String),
    Table(Table),
    /// Left out of the text.
    Charts(Vec<Chart>),
    /// Shown side by side.
    Listings(String, Vec<Listing>),
}

/// A sequence of headings, paragraphs, tables, charts and listings. It displays as plain text.
pub(crate) struct Document {
    title: String,
    blocks: Vec<Block>,
}

impl Document {
    pub(crate) fn new(title: impl Into<String>) -> Document {
        Document { title: title.into(), blocks: Vec::new() }
    }

    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub(crate) fn paragraph(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Paragraph(text.into()));
    }

    pub(crate) fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    pub(crate) fn charts(&mut self, charts: impl IntoIterator<Item = Chart>) {
        self.blocks.push(Block::Charts(charts.into_iter().collect()));
    }

    pub(crate) fn listings(&mut self, title: impl Into<String>, listings: Vec<Listing>) {
        self.blocks.push(Block::Listings(title.into(), listings));
    }

    pub(crate) fn to_html(&self) -> String {
        let (title, style) = (Escaped(&self.title), include_str!("page.css"));
        let body = fmt::from_fn(|f| self.blocks.iter().try_for_each(|block| block.write_html(f)));
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n</head>\n\
             <body>\n<h1>{title}</h1>\n{body}</body>\n</html>\n"
        )
    }
}

impl Block {
    fn write_html(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Block::Heading(text) => writeln!(f, "<h2>{}</h2>", Escaped(text)),
            Block::Paragraph(text) => writeln!(f, "<p>{}</p>", Escaped(text)),
            Block::Table(table) => table.write_html(f),
            Block::Charts(charts) => {
                writeln!(f, "<div class=\"charts\">")?;
                charts.iter().try_for_each(|chart| chart.write_html(f))?;
                writeln!(f, "</div>")
            }
            Block::Listings(title, listings) => {
                writeln!(
                    f,
                    "<details open><summary>{}</summary><div class=\"listings\">",
                    Escaped(title)
                )?;
                for Listing { caption, code } in listings {
                    let (caption, code) = (Escaped(caption), Escaped(code));
                    writeln!(
                        f,
                        "<figure><figcaption>{caption}</figcaption><pre>{code}</pre></figure>"
                    )?;
                }
                writeln!(f, "</div></details>")
            }
        }
    }

    fn to_text(&self) -> Option<String> {
        Some(match self {
            Block::Heading(text) => format!("== {}\n", printable(text)),
            Block::Paragraph(text) => format!("{}\n", printable(text)),
            Block::Table(table) => table.to_string(),
            Block::Charts(_) => return None,
            Block::Listings(title, listings) => {
                format!("{}\n{}", printable(title), columns(listings))
            }
        })
    }
}

impl Display for Document {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.blocks.iter().filter_map(Block::to_text).collect::<Vec<_>>().join("\n"))
    }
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
