//! Tables, as aligned text, HTML and CSV.

use std::fmt::{self, Display, Formatter};

use unicode_width::UnicodeWidthStr;

/// Displays text with HTML's special characters escaped.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&html_escape::encode_quoted_attribute(self.0))
    }
}

/// One entry of a table.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    text: String,
    numeric: bool,
    /// The best of its column, or otherwise worth a look.
    marked: bool,
    is_code: bool,
}

impl Cell {
    /// Words, which may come from a user's file.
    pub(crate) fn text(text: impl Display) -> Cell {
        Cell { text: printable(&text.to_string()), numeric: false, marked: false, is_code: false }
    }

    /// Code, on one line.
    pub(crate) fn code(text: &str) -> Cell {
        Cell { is_code: true, ..Cell::text(text.split_whitespace().collect::<Vec<_>>().join(" ")) }
    }

    /// A figure that the program computed.
    pub(crate) fn number(number: impl Display) -> Cell {
        Cell { numeric: true, ..Cell::text(number) }
    }

    /// Highlights the cell on a page.
    pub(crate) fn marked(self, marked: bool) -> Cell {
        Cell { marked, ..self }
    }

    /// The text, with a `'` in front if a spreadsheet would evaluate it as a formula.
    fn csv_field(&self) -> String {
        let formula = !self.numeric && self.text.trim_start().starts_with(['=', '+', '-', '@']);
        format!("{}{}", if formula { "'" } else { "" }, self.text)
    }
}

/// Rows of cells, the first of which names the columns.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    rows: Vec<Vec<Cell>>,
}

impl Table {
    pub(crate) fn new<T: Display>(headings: impl IntoIterator<Item = T>) -> Table {
        Table { rows: vec![headings.into_iter().map(Cell::text).collect()] }
    }

    pub(crate) fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        let row: Vec<Cell> = row.into_iter().collect();
        debug_assert_eq!(row.len(), self.rows[0].len());
        for (heading, cell) in self.rows[0].iter_mut().zip(&row) {
            heading.numeric |= cell.numeric;
        }
        self.rows.push(row);
    }

    pub(crate) fn to_csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for (index, row) in self.rows.iter().enumerate() {
            // A heading is aligned like its column, but is never a number itself.
            let field = |cell: &Cell| {
                if index == 0 { Cell::text(&cell.text).csv_field() } else { cell.csv_field() }
            };
            writer.write_record(row.iter().map(field)).expect("rows are equally long");
        }
        let bytes = writer.into_inner().expect("writing to memory succeeds");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub(super) fn write_html(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "<div class=\"scroll\"><table>")?;
        for (index, row) in self.rows.iter().enumerate() {
            let tag = if index == 0 { "th" } else { "td" };
            write!(f, "<tr>")?;
            for cell in row {
                let class = match cell {
                    Cell { numeric: true, .. } => " class=\"number\"",
                    Cell { is_code: true, .. } => " class=\"code\"",
                    _ => "",
                };
                let (open, close) = if cell.marked { ("<mark>", "</mark>") } else { ("", "") };
                write!(f, "<{tag}{class}>{open}{}{close}</{tag}>", Escaped(&cell.text))?;
            }
            writeln!(f, "</tr>")?;
        }
        writeln!(f, "</table></div>")
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.rows.iter().map(|row| row[column].text.width()).max();
        let widths: Vec<usize> = (0..self.rows[0].len()).filter_map(width).collect();
        for row in &self.rows {
            let padded = row.iter().zip(&widths).map(|(cell, width)| {
                let padding = " ".repeat(width - cell.text.width());
                if cell.numeric { padding + &cell.text } else { cell.text.clone() + &padding }
            });
            writeln!(f, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// Replaces control characters, so that a name cannot send escape codes to a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// A fraction as shader-db prints it.
pub(crate) fn percent(fraction: f64) -> String {
    let tiny = fraction != 0.0 && fraction.abs() < 1e-4;
    if tiny { "<.01%".to_owned() } else { format!("{:.2}%", fraction * 100.0) }
}

/// The change from `before` to `after` in percent, unless `before` is 0.
pub(crate) fn percent_change(before: f64, after: f64) -> Option<String> {
    (before != 0.0).then(|| percent((after - before) / before))
}
