//! `eggshade report` on SPIR-V modules, which drivers or the estimate have yet to judge.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use eggshade::report::Results;
use eggshade::{Comparison, Driver, DriverError, Expected, Optimizer};

use crate::failure::{Failure, Outcome};
use crate::input::{Input, search};
use crate::{batch, console};

enum Judged {
    Compiled(Vec<Comparison>),
    Expected([Expected; 2]),
    /// There is no such module after the change.
    Lost,
}

/// Whether a path names a module or a folder, rather than a file of results.
pub fn is_named(path: &Path) -> bool {
    path.is_dir() || path.extension().is_some_and(|own| own.eq_ignore_ascii_case("spv"))
}

/// The two sides of a report, and whether all went well. Modules pair up by their paths below the
/// folders. With `check`, one that is worse or lost is a failure.
pub fn compare(
    [before, after]: [&Path; 2],
    drivers: &[Arc<dyn Driver>],
    check: bool,
) -> Outcome<([Results; 2], Outcome)> {
    if before.is_dir() != after.is_dir() {
        let missing = [before, after].map(|path| Some(path).zip(path.metadata().err()));
        return Err(match missing.into_iter().flatten().next() {
            Some((path, error)) => Failure::at(path.display(), error),
            None => Failure::usage("name two modules, or two folders of them"),
        });
    }
    let [old, new] = [before, after].map(|path| match path.is_dir() {
        true => search(path, Some(if path == before { after } else { before })),
        false => vec![Input::file(path)],
    });
    let is_module = |input: &Input| !before.is_dir() || input.path().is_none_or(is_named);
    let old: Vec<Input> = old.into_iter().filter(is_module).collect();
    let namesakes: BTreeMap<&Path, &Input> = new.iter().map(|own| (own.relative(), own)).collect();
    let partner = |input: &Input| match before.is_dir() {
        true => namesakes.get(input.relative()).copied(),
        false => new.first(),
    };

    let (optimizer, mut all_passed, mut is_any_compiled) = (Optimizer::default(), true, false);
    let [mut old_side, mut new_side] = [Results::default(), Results::default()];
    let outcome = batch::run(
        &old,
        |input| judge(input, partner(input), drivers, &optimizer),
        |input, judged| {
            let (name, mut faults) = (input.relative().display().to_string(), Vec::new());
            match judged {
                Judged::Compiled(comparisons) => {
                    is_any_compiled |= !comparisons.is_empty();
                    let worse = comparisons.iter().filter(|own| own.is_worse);
                    faults.extend(worse.map(|own| format!("it is worse for `{}`", own.name)));
                    Results::add_compiled([&mut old_side, &mut new_side], &name, &comparisons);
                }
                Judged::Expected([old, new]) => {
                    old_side.add_expected(&name, old);
                    new_side.add_expected(&name, new);
                }
                Judged::Lost => {
                    faults.push(format!("it is missing from {}", after.display()));
                    Results::add_compiled([&mut old_side, &mut Results::default()], &name, &[]);
                }
            }
            for fault in faults.iter().filter(|_| check) {
                console::error(format_args!("{name}: {fault}"));
                all_passed = false;
            }
            Ok(())
        },
    );
    if check && !drivers.is_empty() && !is_any_compiled && outcome.is_ok() {
        console::error("the drivers compiled no module, so nothing was checked");
        all_passed = false;
    }
    if outcome.is_err() && old_side.is_empty() {
        return Err(Failure::Reported);
    }
    Ok(([old_side, new_side], if all_passed { outcome } else { Err(Failure::Reported) }))
}

fn judge(
    before: &Input,
    after: Option<&Input>,
    drivers: &[Arc<dyn Driver>],
    optimizer: &Optimizer,
) -> Outcome<Judged> {
    let words = |input: &Input| -> Outcome<Vec<u32>> {
        eggshade::spirv_words(&input.bytes()?).map_err(|error| input.refuse(error))
    };
    let old = words(before)?;
    let Some(after) = after else { return Ok(Judged::Lost) };
    let new = words(after)?;
    if drivers.is_empty() {
        let estimate =
            |input: &Input, words| optimizer.estimate_spirv(words).map_err(|own| input.refuse(own));
        return Ok(Judged::Expected([estimate(before, &old)?, estimate(after, &new)?]));
    }
    let mut comparisons = Vec::new();
    for driver in drivers {
        match Comparison::new(&**driver, &old, &new) {
            Ok(comparison) => comparisons.push(comparison),
            // A module that has not changed is no worse, even if the driver does not take it.
            Err(failure) if old == new && matches!(failure.error, DriverError::Refused(_)) => {
                console::warning(format_args!("{}: {failure}", before.name()));
            }
            Err(failure) => return Err(before.refuse(failure)),
        }
    }
    Ok(Judged::Compiled(comparisons))
}
