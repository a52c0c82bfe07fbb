//! The expected statistics come from NumPy and from SciPy's `ttest_1samp(..).confidence_interval()`.

use super::statistics::Interval;
use super::*;

fn log(counts: impl Iterator<Item = u64>) -> Results {
    let line = |(index, count)| format!("s{index} - FS SIMD8 shader: {count} inst\n");
    Results::parse(&counts.enumerate().map(line).collect::<String>()).unwrap()
}

fn between(before: &Results, after: &Results) -> Report {
    Report::new(before, after, &ReportOptions::default()).unwrap()
}

fn report(pairs: &[(u64, u64)]) -> Report {
    between(&log(pairs.iter().map(|pair| pair.0)), &log(pairs.iter().map(|pair| pair.1)))
}

fn json(name: &str, before: u64, after: u64) -> String {
    let figures = |cycles| serde_json::json!({"cycles": cycles, "instructions": 1});
    let regions = [serde_json::json!({"before": "(fadd <a> a)", "after": "(fmul <a> 2.0)"})];
    let (before, after) = (figures(before), figures(after));
    serde_json::json!({"name": name, "milliseconds": 500, "before": before, "after": after, "regions": regions})
        .to_string()
}

fn own_gain(text: &str) -> Report {
    between(&Results::parse_before(text).unwrap(), &Results::parse(text).unwrap())
}

#[track_caller]
fn assert_intervals(pairs: &[(u64, u64)], expected: [f64; 4], conclusion: &str) {
    let report = report(pairs);
    let both = report.metrics[0].confidence_interval.unwrap();
    let found = [both.absolute.low, both.absolute.high, both.relative.low, both.relative.high];
    let scales = [expected[1] - expected[0], expected[3] - expected[2]];
    for (index, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        assert!((found - expected).abs() < 1e-6 * scales[index / 2], "{found} is not {expected}");
    }
    assert!(report.to_string().contains(&format!("\n{conclusion}\n")), "{report}");
}

#[test]
fn the_layout_is_shader_dbs() {
    let pairs = [
        (41, 31),
        (100, 99),
        (2000, 1980),
        (64, 60),
        (18, 17),
        (500, 503),
        (77, 70),
        (300, 290),
        (12, 12),
    ];
    let expected = "\
instructions helped:   s1 FS SIMD8: 100 -> 99 (-1.00%)
instructions helped:   s2 FS SIMD8: 2000 -> 1980 (-1.00%)
instructions helped:   s7 FS SIMD8: 300 -> 290 (-3.33%)
instructions helped:   s4 FS SIMD8: 18 -> 17 (-5.56%)
instructions helped:   s3 FS SIMD8: 64 -> 60 (-6.25%)
instructions helped:   s6 FS SIMD8: 77 -> 70 (-9.09%)
instructions helped:   s0 FS SIMD8: 41 -> 31 (-24.39%)

instructions HURT:   s5 FS SIMD8: 500 -> 503 (0.60%)

total instructions in shared programs: 3112 -> 3062 (-1.61%)
instructions in affected programs: 3100 -> 3050 (-1.61%)
helped: 7
HURT: 1
helped stats (abs) min: 1 max: 20 x̄: 7.57 x̃: 7
helped stats (rel) min: 1.00% max: 24.39% x̄: 7.23% x̃: 5.56%
HURT stats (abs)   min: 3 max: 3 x̄: 3.00 x̃: 3
HURT stats (rel)   min: 0.60% max: 0.60% x̄: 0.60% x̃: 0.60%
95% mean confidence interval for instructions value: -12.27 -0.23
95% mean confidence interval for instructions %-change: -12.94% 0.44%
Inconclusive result (%-change mean confidence interval includes 0).

LOST:   0
GAINED: 0

Total CPU time (seconds): 0.00 -> 0.00
";
    assert_eq!(report(&pairs).to_string(), expected);
}

#[test]
fn every_verdict_agrees_with_scipy() {
    let hurt = [(10, 12), (20, 25), (30, 33), (40, 47), (50, 56)];
    assert_intervals(
        &hurt,
        [2.02523073, 7.17476927, 0.09367693, 0.24432307],
        "Instructions are HURT.",
    );
    assert_intervals(
        &[(100, 90), (100, 80), (100, 85), (100, 85)],
        [-21.49614132, -8.50385868, -0.21496141, -0.08503859],
        "Instructions are helped.",
    );
    assert_intervals(
        &[(100, 90), (100, 112), (50, 49), (80, 83)],
        [-13.52581358, 15.52581358, -0.13834528, 0.15709528],
        "Inconclusive result (value mean confidence interval includes 0).",
    );
    assert_intervals(
        &[(1000, 900), (1000, 905), (1000, 895), (1000, 898), (1000, 902), (1000, 900), (2, 4)],
        [-121.19933321, -49.65780965, -0.32738261, 0.44166833],
        "Inconclusive result (%-change mean confidence interval includes 0).",
    );
    assert_intervals(
        &[(10000, 9900), (1, 2)].repeat(10),
        [-73.74871880, -25.25128120, 0.25251281, 0.73748719],
        "Inconclusive result (value mean confidence interval and %-change mean confidence interval disagree).",
    );
}

#[test]
fn the_quantile_agrees_with_scipy_at_every_scale() {
    for (count, quantile) in
        [(4, 3.18244631), (11, 2.22813885), (201, 1.97189622), (100_001, 1.95998771)]
    {
        // One value of `count` among zeros has mean 1 and standard error 1.
        let sample = (0..count).map(|index| if index == 0 { f64::from(count) } else { 0.0 });
        assert!((Interval::of(sample).unwrap().high - 1.0 - quantile).abs() < 3e-6, "{count}");
    }
}

#[test]
fn small_samples_get_fewer_statistics() {
    let shown = |pairs: &[(u64, u64)]| {
        let text = report(pairs).to_string();
        ["helped stats", "HURT stats", "confidence"].map(|words| text.contains(words))
    };
    assert_eq!(shown(&[(5, 5)]), [false, false, false]);
    assert_eq!(shown(&[(5, 4); 2]), [false, false, false]);
    assert_eq!(shown(&[(5, 4); 3]), [true, false, false]);
    assert_eq!(shown(&[(5, 4), (5, 6)]), [true, true, false]);
    assert_eq!(shown(&[(5, 6); 4]), [false, true, true]);
}

#[test]
fn zeros_and_tiny_changes_print_as_in_shader_db() {
    let text = report(&[(0, 3), (3, 0), (20_027_051, 20_026_899)]).to_string();
    for line in ["s0 FS SIMD8: 0 -> 3\n", "s1 FS SIMD8: 3 -> 0\n", "20027051 -> 20026899 (<.01%)\n"]
    {
        assert!(text.contains(line), "{text}");
    }
    assert!(report(&[(u64::MAX, 1); 5]).to_html().contains("Instructions are helped."));
}

#[test]
fn empty_sides_are_reported() {
    let expected = "LOST:   0\nGAINED: 0\n\nTotal CPU time (seconds): 0.00 -> 0.00\n";
    assert_eq!(report(&[]).to_string(), expected);
    let (none, two) = (Results::parse(" \n").unwrap(), log([1, 2].into_iter()));
    assert_eq!(between(&two, &none).lost, ["s0 FS SIMD8", "s1 FS SIMD8"]);
    let text = between(&none, &two).to_string();
    assert!(text.contains("shared programs: 0 -> 0\n") && text.contains("GAINED: 2\n"), "{text}");
}

#[test]
fn logs_are_read_as_mesa_writes_them() {
    let line = |name: &str, count: u32, loops: u32| {
        format!(
            "{name} - FS SIMD8 shader: {count} inst, {loops} loops, 380 cycles, 0:{count} spills:fills, \
             scheduled with mode top-down, Promoted 0 constants, compacted 656 to 432 bytes.\r\n"
        )
    };
    let (name, time) =
        ("my - game/1.shader_test", "Thread 0 took 1.25 seconds and compiled 3 shaders\n");
    let before = [line(name, 9, 0), line(name, 7, 0), line("unrolled", 5, 1), time.repeat(2)];
    let after = [
        "\x1b[1mnoise\x1b[0m\n".into(),
        line(name, 9, 0),
        line(name, 6, 0),
        line("unrolled", 50, 0),
    ];
    let [before, after] = [before, after].map(|lines| Results::parse(&lines.concat()).unwrap());
    let report = between(&before, &after);
    let totals: Vec<_> =
        report.metrics.iter().map(|m| (&*m.name, m.total_before, m.total_after)).collect();
    let expected = [
        ("instructions", 16, 15),
        ("loops", 1, 0),
        ("cycles", 760, 760),
        ("spills", 0, 0),
        ("fills", 16, 15),
    ];
    assert_eq!(totals, expected);
    assert_eq!(report.metrics[0].helped[0].name, "my - game/1.shader_test FS SIMD8 #2");
    assert_eq!(report.seconds_before, 2.5);
}

#[test]
fn result_files_may_be_concatenated() {
    let (a, b, c) = (json("a", 10, 8), json("b", 4, 4), json("c", 6, 2));
    let refused = r#"{"name": "d", "error": "no"}"#;
    let first = a.replace(":10", ":10.0");
    let joined = format!("\u{feff}{first}\r\n{b}\u{feff}{c}{a}\nwarning: noise\n{refused}");
    let report = own_gain(&joined);
    assert_eq!(report.to_string(), own_gain(&[a, b, c].join("\n")).to_string());
    let cycles = &report.metrics[1];
    assert_eq!((cycles.total_before, cycles.total_after, report.seconds_after), (20, 14, 1.5));
}

#[test]
fn faults_name_their_line() {
    let a = json("a", 10, 8);
    for (second, message) in [
        (json("a", 10, 7), "`a` appears again, with other figures"),
        (a[..40].to_owned(), "malformed or cut short"),
        (r#"{"name": "b"}"#.to_owned(), "has no `after`"),
        (r#"{"name": "b", "after": {"cycles": -1}}"#.to_owned(), "`after.cycles` is -1"),
    ] {
        let error = Results::parse(&format!("{a}\n{second}")).unwrap_err();
        assert!(error.line() == 2 && error.message().contains(message), "{error}");
    }
    assert_eq!(Results::parse("(fadd a b)").unwrap_err().message(), "no results found");
}

#[test]
fn names_stay_text() {
    let report = own_gain(&json("=1+1,\"<script>\u{1b}c", 10, 8));
    let page = report.to_html();
    assert!(page.contains("&lt;script&gt;") && page.contains("(fmul &lt;a&gt; 2.0)"), "{page}");
    assert!(
        !page.contains("<script")
            && !page.contains("<a>")
            && !report.to_string().contains('\u{1b}')
    );
    let row = "cycles,\"'=1+1,\"\"<script>\u{fffd}c\",10,8,-20.00%\n";
    assert_eq!(report.to_csv(), format!("metric,shader,before,after,change\n{row}"));
}
