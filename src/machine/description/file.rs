//! Reads a target file and merges it over the built-in files that it inherits from.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::hardware::Hardware;
use super::recipe::{Recipe, op_named, size_named};
use super::schema::{Description, Spec, Timing, TimingClass};
use super::simd::Simd;
use super::traits::Traits;
use super::vocabulary::Opcode;
use crate::formats::source::Diagnostic;
use crate::ir::{Op, Size};
use crate::names::UnknownName;

/// The version of the file format.
const FORMAT: u32 = 1;

const SHARED: &str = include_str!("../../../cost/gen.toml");

const BUILTIN: [(&str, &str); 6] = [
    ("gen", SHARED),
    ("skl", include_str!("../../../cost/skl.toml")),
    ("icl", include_str!("../../../cost/icl.toml")),
    ("tgl", include_str!("../../../cost/tgl.toml")),
    ("dg2", include_str!("../../../cost/dg2.toml")),
    ("lnl", include_str!("../../../cost/lnl.toml")),
];

pub(super) fn builtin(name: &str) -> Option<&'static str> {
    BUILTIN.iter().find(|file| file.0 == name).map(|file| file.1)
}

/// A target file, read and checked.
pub(super) struct Tables {
    pub name: String,
    pub platform: String,
    pub hardware: Hardware,
    /// By [`TimingClass`].
    pub timing: Vec<Timing>,
    /// By [`Opcode`].
    pub specs: Vec<Option<Spec>>,
    /// By [`Op::sized_index`].
    pub recipes: Vec<Option<Arc<[Recipe]>>>,
    /// By [`Op::sized_index`], then by width and by whether it is the driver's view.
    pub traits: Vec<[[OnceLock<Option<Traits>>; 2]; Simd::COUNT]>,
}

/// The keys that belong to one file and are not merged.
#[derive(Deserialize)]
struct Own {
    format: Spanned<u32>,
    inherits: Option<Spanned<String>>,
    #[serde(default)]
    remove: Vec<Opcode>,
    #[serde(default)]
    lower: BTreeMap<Spanned<String>, Spanned<Alternatives>>,
}

const OWN_KEYS: [&str; 4] = ["format", "inherits", "remove", "lower"];
const MERGED_KEYS: [&str; 5] = ["name", "platform", "hardware", "timing", "instructions"];

#[derive(Deserialize)]
#[serde(untagged, expecting = "a recipe or a list of recipes")]
enum Alternatives {
    One(String),
    Many(Vec<String>),
}

/// A file and its ancestors.
struct Merged<'t> {
    table: DeTable<'t>,
    recipes: Vec<Option<Arc<[Recipe]>>>,
}

pub(super) fn read(text: &str) -> Result<Tables, Diagnostic> {
    // The built-in files have no errors, so the span of any error refers to `text`.
    let Merged { table, recipes } = read_with_ancestors(text)?;
    let description = Description::deserialize(Deserializer::from(Spanned::new(0..0, table)));
    let Description { name, platform, hardware, timing, mut instructions } =
        description.map_err(|error| Diagnostic::from_toml(text, &error))?;
    // Both are printed in the header of the assembly.
    let is_word = |word: &str| !word.is_empty() && !word.contains(char::is_whitespace);
    if let Some(bad) = [&name, &platform].into_iter().find(|word| !is_word(word.get_ref())) {
        return Err(Diagnostic::new(text, bad.span(), "this must be one word"));
    }
    hardware.get_ref().check().map_err(|fault| Diagnostic::new(text, hardware.span(), fault))?;
    if timing.len() != TimingClass::COUNT {
        return Err(Diagnostic::new(text, 0..0, "[timing] does not give every class"));
    }
    if let Some((opcode, spec)) = instructions.iter().find(|(opcode, _)| opcode.is_pseudo()) {
        let message = format!("`{}` is no instruction", opcode.name());
        return Err(Diagnostic::new(text, spec.span(), message));
    }
    let specs =
        Opcode::ALL.iter().map(|opcode| instructions.remove(opcode).map(Spanned::into_inner));
    Ok(Tables {
        name: name.into_inner(),
        platform: platform.into_inner(),
        hardware: hardware.into_inner(),
        timing: timing.into_values().collect(),
        specs: specs.collect(),
        traits: recipes.iter().map(|_| Default::default()).collect(),
        recipes,
    })
}

fn read_with_ancestors(text: &str) -> Result<Merged<'_>, Diagnostic> {
    let mut table =
        DeTable::parse(text).map_err(|error| Diagnostic::from_toml(text, &error))?.into_inner();
    let own: DeTable = OWN_KEYS.iter().filter_map(|&key| table.remove_entry(key)).collect();
    if let Some(key) = table.keys().find(|key| !MERGED_KEYS.contains(&key.get_ref().as_ref())) {
        let unknown =
            UnknownName::new("key", key.get_ref(), OWN_KEYS.into_iter().chain(MERGED_KEYS));
        return Err(Diagnostic::unknown(text, key.span(), unknown));
    }
    let own = Own::deserialize(Deserializer::from(Spanned::new(0..0, own)));
    let own = own.map_err(|error| Diagnostic::from_toml(text, &error))?;
    if *own.format.get_ref() != FORMAT {
        let message = format!("this version reads target files of format {FORMAT}");
        return Err(Diagnostic::new(text, own.format.span(), message));
    }
    let mut merged = match &own.inherits {
        None => {
            let table = if text == SHARED { DeTable::default() } else { shared_hardware() };
            Merged { table, recipes: vec![None; Op::SIZED_COUNT] }
        }
        Some(parent) => read_with_ancestors(builtin(parent.get_ref()).ok_or_else(|| {
            let unknown = UnknownName::new("target", parent.get_ref(), BUILTIN.map(|file| file.0));
            Diagnostic::unknown(text, parent.span(), unknown)
        })?)?,
    };
    if let Some(DeValue::Table(inherited)) =
        merged.table.get_mut("instructions").map(Spanned::get_mut)
    {
        own.remove.iter().for_each(|opcode| drop(inherited.remove(opcode.name())));
    }
    merge(&mut merged.table, table);
    // A recipe for particular sizes wins over one for all.
    let (sized, general) =
        own.lower.iter().partition::<Vec<_>, _>(|(key, _)| key.get_ref().contains('@'));
    for (key, alternatives) in general.into_iter().chain(sized) {
        add_recipes(&mut merged.recipes, text, key, alternatives)?;
    }
    Ok(merged)
}

/// What a file that inherits nothing starts from, so that it need not have keys that are newer than it.
fn shared_hardware() -> DeTable<'static> {
    let mut shared = DeTable::parse(SHARED).expect("a built-in file is well formed").into_inner();
    shared.remove_entry("hardware").into_iter().collect()
}

/// Tables merge key by key; any other value replaces what was there.
fn merge<'t>(base: &mut DeTable<'t>, overrides: DeTable<'t>) {
    for (key, value) in overrides {
        let (span, mut value) = (value.span(), value.into_inner());
        if let Some(DeValue::Table(mut old)) = base.remove(&key).map(Spanned::into_inner)
            && let DeValue::Table(new) = &mut value
        {
            merge(&mut old, std::mem::take(new));
            *new = old;
        }
        base.insert(key, Spanned::new(span, value));
    }
}

/// Reads one entry of `[lower]`, whose key is opcodes and then perhaps `@` and sizes.
fn add_recipes(
    recipes: &mut [Option<Arc<[Recipe]>>],
    text: &str,
    key: &Spanned<String>,
    alternatives: &Spanned<Alternatives>,
) -> Result<(), Diagnostic> {
    let bad_key = |message| Diagnostic::new(text, key.span(), message);
    let (names, sizes) = match key.get_ref().split_once('@') {
        Some((names, sizes)) => {
            let sizes = sizes.split(',').map(|bits| size_named(bits.trim()));
            (names, sizes.collect::<Result<Vec<_>, _>>().map_err(bad_key)?)
        }
        None => (key.get_ref().as_str(), Size::ALL.to_vec()),
    };
    let sources = match alternatives.get_ref() {
        Alternatives::One(source) => std::slice::from_ref(source),
        Alternatives::Many(sources) => sources,
    };
    for name in names.split_whitespace() {
        let op = op_named(name).map_err(bad_key)?;
        let parsed =
            sources.iter().map(|source| Recipe::parse(source, op)).collect::<Result<Arc<[_]>, _>>();
        let parsed =
            parsed.map_err(|message| Diagnostic::new(text, alternatives.span(), message))?;
        sizes.iter().for_each(|&size| recipes[op.sized_index(size)] = Some(parsed.clone()));
    }
    Ok(())
}
