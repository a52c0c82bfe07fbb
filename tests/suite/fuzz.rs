//! Replays the fuzzer's seeds and all that it has ever found, whole and damaged.

#[path = "../fuzz/targets.rs"]
mod targets;

use std::panic::catch_unwind;

use crate::support::in_crate;

#[test]
fn every_target_survives_its_inputs() {
    const DAMAGED_COPIES: usize = 20;
    let mut rng = fastrand::Rng::with_seed(1);
    for (name, target) in targets::ALL {
        let folder = std::fs::read_dir(in_crate("tests/fuzz/inputs").join(name)).expect(name);
        let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        assert!(!paths.is_empty(), "`{name}` has no inputs");
        for path in paths {
            let whole = std::fs::read(&path).unwrap();
            assert!(catch_unwind(|| target(&whole)).is_ok(), "{}", path.display());
            for _ in 0..DAMAGED_COPIES {
                let (mut damaged, at) = (whole.clone(), rng.usize(..whole.len()));
                damaged[at] = *rng.choice(&whole).unwrap();
                let (path, byte) = (path.display(), damaged[at]);
                assert!(catch_unwind(|| target(&damaged)).is_ok(), "{path} with {byte} at {at}");
            }
        }
    }
}
