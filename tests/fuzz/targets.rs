//! The fuzz targets. Each takes any bytes, and panics if eggshade breaks a promise on them.

use eggshade::{
    Diagnostic, Error, Machine, Program, Report, ReportOptions, Results, decode_text, read_shaders,
};

pub type Target = fn(&[u8]);

pub const ALL: &[(&str, Target)] = &[("text", text), ("nir", shaders), ("results", results)];

/// A refusal must print, and point into the text.
fn check_refusal(fault: &Diagnostic, text: &str) {
    assert!(fault.line() <= text.lines().count() + 1 && !fault.message().is_empty(), "{fault}");
    assert!(fault.to_string().contains('^'));
}

fn check_round_trip(program: &Program) {
    let printed = program.to_string();
    let read = printed.parse::<Program>().unwrap_or_else(|fault| panic!("{fault}\n{printed}"));
    assert_eq!(read.to_string(), printed);
}

fn text(bytes: &[u8]) {
    let text = decode_text(bytes);
    match text.parse::<Program>() {
        Ok(program) => check_round_trip(&program),
        Err(fault) => check_refusal(&fault, &text),
    }
}

fn shaders(bytes: &[u8]) {
    match read_shaders(bytes, &Machine::default()) {
        Ok(shaders) => {
            shaders.iter().flat_map(|shader| shader.regions()).for_each(check_round_trip)
        }
        Err(Error::Text(fault)) => check_refusal(&fault, &decode_text(bytes)),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

/// Two files with a form feed between them, or one run's own two sides.
fn results(bytes: &[u8]) {
    let text = decode_text(bytes);
    let sides = match text.split_once('\x0c') {
        Some((before, after)) => (Results::parse(before), Results::parse(after)),
        None => (Results::parse_before(&text), Results::parse(&text)),
    };
    match sides {
        (Ok(before), Ok(after)) => {
            let report = Report::new(&before, &after, &ReportOptions::default()).unwrap();
            assert!(!report.to_html().contains("<script"));
            assert!(!(report.to_string() + &report.to_csv()).is_empty());
        }
        (Err(fault), _) | (_, Err(fault)) => check_refusal(&fault, &text),
    }
}
