//! The modules of `src` import only from those above them in `docs/architecture.md`.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::support::in_crate;

fn stem(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

/// The first word of each path that starts with `crate::` in the product's code. It is empty for
/// `crate::{...}`.
fn imports(source: &str) -> Vec<&str> {
    let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = product.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split("crate::").skip(1));
    paths
        .map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap())
        .collect()
}

#[test]
fn imports_follow_the_documented_order() {
    let page = fs::read_to_string(in_crate("docs/architecture.md")).unwrap();
    let places = page.lines().filter_map(|line| line.strip_prefix("| `src/")?.split('`').next());
    let mut layers: Vec<&str> = places.map(|place| stem(Path::new(place))).collect();
    // Each program is a crate of its own, and the root only gathers.
    let is_library = |(_, layer): &(usize, &&str)| !["cli", "stats"].contains(layer);
    for (index, layer) in layers.iter().enumerate().filter(is_library) {
        let folder = in_crate("src").join(layer);
        let root = if folder.is_dir() { folder } else { folder.with_extension("rs") };
        let entries = WalkDir::new(root).into_iter().filter_entry(|at| stem(at.path()) != "tests");
        for entry in entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
            for import in imports(&fs::read_to_string(entry.path()).unwrap()) {
                let place = entry.path().display();
                assert!(layers[..=index].contains(&import), "{place} uses `crate::{import}`");
            }
        }
    }

    let modules = fs::read_dir(in_crate("src")).unwrap().map(|entry| entry.unwrap().path());
    let mut modules: Vec<String> = modules.map(|path| stem(&path).to_owned()).collect();
    layers.push("lib");
    modules.sort();
    layers.sort_unstable();
    assert_eq!(modules, layers);
}
