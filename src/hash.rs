//! The crate's hash tables. `fxhash` is unmaintained (RUSTSEC-2025-0057), so only this module names it.

pub(crate) use fxhash::{FxHashMap as Map, FxHashSet as Set, hash64};
