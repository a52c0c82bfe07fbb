//! The SIMD widths, and the error for one that a target lacks.

use serde::{Deserialize, Deserializer};

/// How many lanes a thread runs. A target has [some of them](super::Target::widths).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Simd {
    /// SIMD8
    #[default]
    Eight,
    /// SIMD16
    Sixteen,
    /// SIMD32
    ThirtyTwo,
}

crate::names::named!(Simd, "SIMD width", { "8" => Eight, "16" => Sixteen, "32" => ThirtyTwo });

impl Simd {
    pub(super) const COUNT: usize = Self::ThirtyTwo as usize + 1;

    /// 8, 16 or 32.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Eight => 8,
            Self::Sixteen => 16,
            Self::ThirtyTwo => 32,
        }
    }
}

/// Reads a list of numbers of lanes.
pub(super) fn deserialize_widths<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<Simd>, D::Error> {
    let width = |lanes: u32| lanes.to_string().parse().map_err(serde::de::Error::custom);
    Vec::deserialize(from)?.into_iter().map(width).collect()
}

/// A target was asked for a SIMD width that it does not have. The message names those that it has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{target} has no SIMD{simd}; it has {}", listed(widths))]
pub struct MissingWidth {
    pub(super) target: String,
    pub(super) simd: Simd,
    pub(super) widths: Vec<Simd>,
}

fn listed(widths: &[Simd]) -> String {
    widths.iter().map(|simd| format!("SIMD{simd}")).collect::<Vec<_>>().join(" and ")
}
