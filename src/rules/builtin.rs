//! The rule files that are embedded in the crate.

macro_rules! embed {
    ($($group:literal)*) => {
        &[$(($group, include_str!(concat!("../../rules/", $group, ".rules")))),*]
    };
}

/// The group and the text of each file under `rules/`.
pub(super) const FILES: &[(&str, &str)] = embed! {
    "booleans"
    "comparisons"
    "conversions"
    "division"
    "extremes"
    "fields"
    "integers"
    "logic"
    "orders"
    "overflow"
    "powers"
    "products"
    "rounding"
    "selects"
    "shifts"
    "sums"
};
