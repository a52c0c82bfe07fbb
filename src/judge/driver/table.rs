//! The table that a driver's program prints: tab-separated columns under a header.

use super::Executable;
use crate::formats::source::Diagnostic;

const NEEDED: [&str; 4] = ["shader", "simd", "instructions", "cycles"];

impl Executable {
    /// Reads a table in the layout that `eggshade-stats` prints, and gives each row with its
    /// `shader`. The columns `shader`, `simd`, `instructions` and `cycles` are needed. `entry`,
    /// `spills`, `waves` and `loops` are read if they are there, and others are ignored.
    pub fn read_table(text: &str) -> Result<Vec<(&str, Executable)>, Diagnostic> {
        let fault = |part: &str, message: String| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            Diagnostic::new(text, start..start + part.len(), message)
        };
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let header = lines.next().unwrap_or(text);
        let columns: Vec<&str> = header.split('\t').map(str::trim).collect();
        if let Some(missing) = NEEDED.iter().find(|name| !columns.contains(name)) {
            return Err(fault(header, format!("the header has no column `{missing}`")));
        }
        let mut rows = Vec::new();
        for line in lines {
            let fields: Vec<&str> = line.split('\t').map(str::trim).collect();
            if fields.len() != columns.len() {
                let (found, wanted) = (fields.len(), columns.len());
                return Err(fault(line, format!("this row has {found} fields, not {wanted}")));
            }
            let field = |name| columns.iter().position(|own| *own == name).map(|at| fields[at]);
            let count = |name, least: u64| match field(name) {
                Some(field) => (field.parse().ok().filter(|&count| count >= least))
                    .ok_or_else(|| fault(field, format!("`{name}` must be a count from {least}"))),
                None => Ok(0),
            };
            let executable = Executable {
                entry: count("entry", 0)?,
                simd: count("simd", 1)?,
                instructions: count("instructions", 0)?,
                cycles: count("cycles", 0)?,
                spills: count("spills", 0)?,
                waves: count("waves", 0)?,
                loops: count("loops", 0)?,
            };
            rows.push((field("shader").unwrap_or_default(), executable));
        }
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_found_by_name() {
        let table =
            "cycles\tnote\tshader\twaves\tsimd\tinstructions\r\n90\tx\ta b\t4\t16\t12\r\n\n";
        let row = Executable { waves: 4, ..Executable::new(16, 12, 90) };
        assert_eq!(Executable::read_table(table).unwrap(), [("a b", row)]);
    }

    #[test]
    fn a_fault_has_its_line_and_cause() {
        let header = NEEDED.join("\t");
        for (text, line, message) in [
            (String::new(), 1, "the header has no column `shader`"),
            ("shader\tsimd\tcycles".to_owned(), 1, "the header has no column `instructions`"),
            (format!("{header}\na\t8\t1"), 2, "this row has 3 fields, not 4"),
            (format!("{header}\n\na\t0\t1\t1"), 3, "`simd` must be a count from 1"),
            (format!("{header}\na\t8\t1\tnan"), 2, "`cycles` must be a count from 0"),
        ] {
            let fault = Executable::read_table(&text).unwrap_err();
            assert_eq!((fault.line(), fault.message()), (line, message));
        }
    }
}
