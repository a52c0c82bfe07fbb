//! The folders of `src` import only from those above them in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::in_crate;

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .filter(|path| path.file_stem().is_some_and(|stem| stem != "tests"))
        .flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] })
        .collect()
}

#[test]
fn imports_follow_the_documented_order() {
    let page = fs::read_to_string(in_crate("docs/architecture.md")).unwrap();
    let layers: Vec<&str> = page
        .lines()
        .filter_map(|line| Some(line.strip_prefix("| `src/")?.split_once("/`")?.0))
        .collect();
    let folders = fs::read_dir(in_crate("src"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    for folder in folders {
        let layer = layers.iter().position(|layer| folder.ends_with(layer));
        let later = &layers
            [layer.unwrap_or_else(|| panic!("{} is not documented", folder.display())) + 1..];
        for file in sources(&folder) {
            let text = fs::read_to_string(&file).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for line in product.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let upward = later.iter().find(|later| line.contains(&format!("crate::{later}::")));
                assert_eq!(upward, None, "{}: {line}", file.display());
            }
        }
    }
}
