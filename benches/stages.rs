//! Times each stage, and the whole of `optimize_expr`, on the core cases.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};
use eggshade::lab::bench::Graph;
use eggshade::{Extractor, FloatMode, Optimizer, Options, Program};

struct Case {
    text: String,
    program: Program,
    optimizer: Optimizer,
}

fn cases() -> Vec<Case> {
    #[derive(serde::Deserialize)]
    struct File {
        case: Vec<Entry>,
    }
    #[derive(serde::Deserialize)]
    struct Entry {
        program: String,
        #[serde(default)]
        flags: Vec<String>,
    }
    let file: File = toml::from_str(include_str!("../tests/cases/core.toml")).expect("valid cases");
    let case = |entry: Entry| {
        let mut options = Options::default();
        let mode = entry.flags.iter().skip_while(|flag| *flag != "--float").nth(1);
        options.float = mode.map_or(FloatMode::default(), |mode| mode.parse().expect("a mode"));
        let program = entry.program.parse().expect("a valid program");
        Case { text: entry.program, program, optimizer: Optimizer::new(options) }
    };
    file.case.into_iter().map(case).collect()
}

/// Times `run` on the item that takes it the median time, and on all of them together.
fn stage<T, R>(criterion: &mut Criterion, name: &str, items: &[T], run: impl Fn(&T) -> R) {
    // The first run of each also compiles the rules that it meets.
    const TRIALS: usize = 9;
    let time = |item: &T| {
        let start = Instant::now();
        black_box(run(item));
        start.elapsed()
    };
    let mut by_time: Vec<&T> = items.iter().collect();
    by_time.sort_by_cached_key(|item| (0..TRIALS).map(|_| time(item)).min());
    let median = by_time[by_time.len() / 2];

    let mut group = criterion.benchmark_group(name);
    group.bench_function("median case", |bencher| bencher.iter(|| run(black_box(median))));
    group.throughput(Throughput::Elements(items.len() as u64));
    group.bench_function("all cases", |bencher| {
        bencher.iter(|| items.iter().for_each(|item| drop(black_box(run(item)))));
    });
    group.finish();
}

fn main() {
    let (warm_up, measurement) = (Duration::from_millis(500), Duration::from_secs(3));
    let criterion = Criterion::default().warm_up_time(warm_up).measurement_time(measurement);
    let criterion = &mut criterion.sample_size(30).configure_from_args();
    let cases = cases();
    let graphs: Vec<Graph> =
        cases.iter().map(|c| Graph::saturate(&c.optimizer, &c.program)).collect();

    stage(criterion, "parse", &cases, |case| case.text.parse::<Program>());
    stage(criterion, "saturate", &cases, |case| {
        drop(Graph::saturate(&case.optimizer, &case.program))
    });
    stage(criterion, "extract", &graphs, |graph| graph.extract(Extractor::default()));
    stage(criterion, "optimize_expr", &cases, |case| case.optimizer.optimize_expr(&case.text));
    criterion.final_summary();
}
