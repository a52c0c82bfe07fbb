//! What the predicates of Mesa's `nir_search_helpers.h` mean.

use super::fault::Fault;
use super::syntax::Word;
use crate::formats::source::Span;
use crate::ir::{Kind, Op};
use crate::names::UnknownName;

/// Predicates on a value's users or defining opcode. They decide whether a rewrite is profitable,
/// which here is the extractor's job, and never whether it is correct.
pub(super) const PROFITABILITY: &[&str] = &[
    "can_add_output_modifier",
    "cannot_add_output_modifier",
    "has_multiple_uses",
    "is_created_as_float",
    "is_fmul",
    "is_not_fmul",
    "is_not_only_used_by_fadd",
    "is_not_used_by_if",
    "is_only_used_as_float",
    "is_only_used_by_fadd",
    "is_only_used_by_iadd",
    "is_only_used_by_iand",
    "is_only_used_by_if",
    "is_only_used_by_ior",
    "is_used_by_if",
    "is_used_by_non_fsat",
    "is_used_by_non_ldc_nv",
    "xz_components_unused",
];

/// Words that are no condition on a value, or that the translation reads for itself.
const MARKS: &[&str] = &[
    "contract",
    "is_not_const_zero",
    "is_only_used_as_float_nsz",
    "is_used_once",
    "many-comm-expr",
    "ninf",
    "nnan",
    "nsz",
    "preserve_nan_inf",
    "preserve_nan_inf_sz",
    "preserve_sz",
];

/// Each says that one component of a vector is a constant zero.
const ZERO_COMPONENTS: [&str; 4] = ["x_is_zero", "y_is_zero", "z_is_zero", "w_is_zero"];

/// Predicates that no user reads the other bits of the result. Both sides get this mask.
pub(super) const MASKS: &[(&str, &str)] =
    &[("only_lower_8_bits_used", "0xff"), ("only_lower_16_bits_used", "0xffff")];

/// The source's promises that an operation does not wrap, as conditions on its operands `$` and `%`.
pub(super) const NO_WRAP: &[(&str, Op, &str)] = &[
    ("no_signed_wrap", Op::Iadd, "(ieq (iadd_sat $ %) (iadd $ %))"),
    ("no_signed_wrap", Op::Isub, "(ieq (isub_sat $ %) (isub $ %))"),
    ("no_signed_wrap", Op::Imul, "(ieq (imul_high $ %) (ishr (imul $ %) -1))"),
    ("no_signed_wrap", Op::Ishl, "(ieq (ishr (ishl $ %) %) $)"),
    ("no_unsigned_wrap", Op::Iadd, "(uge (iadd $ %) $)"),
    ("no_unsigned_wrap", Op::Isub, "(uge $ %)"),
    ("no_unsigned_wrap", Op::Imul, "(ieq (umul_high $ %) 0)"),
    ("no_unsigned_wrap", Op::Ishl, "(ieq (ushr (ishl $ %) %) $)"),
];

/// The conditions of predicates that mean something else on an integer operand.
const INTEGER_MEANINGS: &[(&str, &[&str])] = &[
    ("is_not_zero", &["(ine $ 0)"]),
    ("is_gt_zero", &["(ilt 0 $)"]),
    ("is_lt_zero", &["(ilt $ 0)"]),
    ("is_not_negative", &["(ige $ 0)"]),
    ("is_not_positive", &["(ige 0 $)"]),
];

/// The other predicates, as conditions on the operand `$`. Mesa's sign tests accept NaN.
pub(super) const MEANINGS: &[(&str, &[&str])] = &[
    ("is_not_const", &["(variable $)"]),
    ("is_not_const_and_not_fsign", &["(variable $)"]),
    ("is_a_number", &["(number $)"]),
    ("is_finite", &["(finite $)"]),
    ("is_integral", &["(integral $)"]),
    ("is_finite_not_zero", &["(finite $)", "(nonzero $)"]),
    ("is_not_zero", &["(fneu $ 0.0)"]),
    ("is_gt_zero", &["(inot (fge 0.0 $))"]),
    ("is_lt_zero", &["(inot (fge $ 0.0))"]),
    ("is_not_negative", &["(inot (flt $ 0.0))"]),
    ("is_not_positive", &["(inot (flt 0.0 $))"]),
    ("is_a_number_gt_zero", &["(flt 0.0 $)"]),
    ("is_a_number_lt_zero", &["(flt $ 0.0)"]),
    ("is_a_number_not_negative", &["(fge $ 0.0)"]),
    ("is_a_number_not_positive", &["(fge 0.0 $)"]),
    ("is_nan", &["(const $)", "(fneu $ $)"]),
    ("is_any_comp_nan", &["(const $)", "(fneu $ $)"]),
    ("is_negative_zero", &["(const $)", "(ieq $ -0.0)"]),
    ("is_a_number_not_zero", &["(flt 0.0 (fabs $))"]),
    ("is_zero_to_one", &["(inot (flt $ 0.0))", "(inot (flt 1.0 $))"]),
    ("is_a_number_zero_to_one", &["(fge $ 0.0)", "(fge 1.0 $)"]),
    ("is_gt_0_and_lt_1", &["(inot (fge 0.0 $))", "(inot (fge $ 1.0))"]),
    ("is_a_number_gt_0_and_lt_1", &["(flt 0.0 $)", "(flt $ 1.0)"]),
    ("is_le_pos_one", &["(inot (flt 1.0 $))"]),
    ("is_a_number_le_pos_one", &["(fge 1.0 $)"]),
    ("is_ge_pos_one", &["(inot (flt $ 1.0))"]),
    ("is_a_number_ge_pos_one", &["(fge $ 1.0)"]),
    ("is_not_uint_max", &["(const $)", "(ine $ -1)"]),
    ("is_not_uint_zero", &["(const $)", "(ine $ 0)"]),
    (
        "is_const_bfm",
        &["(const $)", "(ieq (iand $ (iadd $ (iand $ (ineg $)))) 0)", "(ine $ 0)", "(ine $ -1)"],
    ),
    ("is_pos_power_of_two", &["(const $)", "(ieq (bit_count $) 1)"]),
    ("is_neg_power_of_two", &["(const $)", "(ieq (bit_count (ineg $)) 1)", "(ine $ MIN)"]),
    ("is_bitcount2", &["(const $)", "(ieq (bit_count $) 2)"]),
    ("is_const_bitmask", &["(const $)", "(ieq (iand $ (iadd $ 1)) 0)", "(ine $ -1)"]),
    ("is_odd", &["(const $)", "(ieq (iand $ 1) 1)"]),
    ("is_unsigned_multiple_of_2", &["(ieq (iand $ 1) 0)"]),
    ("is_unsigned_multiple_of_4", &["(ieq (iand $ 3) 0)"]),
    ("is_unsigned_multiple_of_8", &["(ieq (iand $ 7) 0)"]),
    ("is_unsigned_multiple_of_16", &["(ieq (iand $ 15) 0)"]),
    ("is_unsigned_multiple_of_32", &["(ieq (iand $ 31) 0)"]),
    ("is_unsigned_multiple_of_64", &["(ieq (iand $ 63) 0)"]),
    ("is_ult_32", &["(const $)", "(ult $ 32)"]),
    ("is_ult_0xfffc07fc", &["(const $)", "(ult $ 0xfffc07fc)"]),
    ("is_5lsb_not_zero", &["(const $)", "(ine (iand $ 31) 0)"]),
    ("is_first_5_bits_uge_2", &["(const $)", "(uge (iand $ 31) 2)"]),
    ("is_16_bits", &["(const $)", "(ige (i2i64 $) -32768)", "(ige 65535 (i2i64 $))"]),
    ("is_2x_16_bits", &["(const $)", "(ige (i2i64 $) -16384)", "(ige 32767 (i2i64 $))"]),
    ("is_neg2x_16_bits", &["(const $)", "(ige (i2i64 $) -32767)", "(ige 16384 (i2i64 $))"]),
    ("is_upper_half_zero", &["(const $)", "(ieq (ushr $ (ushr (BITS $) 1)) 0)"]),
    ("is_lower_half_zero", &["(const $)", "(ieq (ishl $ (ushr (BITS $) 1)) 0)"]),
    ("is_upper_half_negative_one", &["(const $)", "(ieq (ushr (inot $) (ushr (BITS $) 1)) 0)"]),
    ("is_lower_half_negative_one", &["(const $)", "(ieq (ishl (inot $) (ushr (BITS $) 1)) 0)"]),
];

/// The conditions of a predicate on the operand `$`, which is read as `kind`.
pub(super) fn meaning(
    name: &str,
    kind: Option<Kind>,
    span: &Span,
) -> Result<&'static [&'static str], Fault> {
    let of_integers =
        INTEGER_MEANINGS.iter().filter(|_| matches!(kind, Some(Kind::Int | Kind::Uint)));
    match of_integers.chain(MEANINGS).find(|&&(known, _)| known == name) {
        Some((_, conditions)) => Ok(conditions),
        None if PROFITABILITY.contains(&name) || MARKS.contains(&name) => Ok(&[]),
        None => {
            let known = MEANINGS.iter().map(|(known, _)| known).chain(PROFITABILITY).chain(MARKS);
            Err(Fault::unknown(span.clone(), UnknownName::new("predicate", name, known.copied())))
        }
    }
}

/// All the conditions that one mention of a variable puts on its component number `lane`.
pub(super) fn of_variable(
    word: &Word,
    kind: Option<Kind>,
    lane: usize,
) -> Result<Vec<&'static str>, Fault> {
    let is_constant = word.marks.contains('#');
    let implied = [
        (is_constant, "(const $)"),
        (is_constant && word.has("is_not_const_zero"), "(nonzero $)"),
        // Until these took any value, they took only constants, and refused a NaN.
        (is_constant && (word.has("is_zero_to_one") || word.has("is_gt_0_and_lt_1")), "(number $)"),
        (
            word.size.starts_with("bool") && !["bool", "bool1"].contains(&word.size.as_str()),
            "(ult (iadd $ 1) 2)",
        ),
        (word.has("is_pos_power_of_two") && kind == Some(Kind::Int), "(ige $ 0)"),
    ];
    let mut conditions: Vec<_> = implied
        .into_iter()
        .filter_map(|(applies, condition)| applies.then_some(condition))
        .collect();
    for predicate in &word.predicates {
        match ZERO_COMPONENTS.iter().position(|known| known == predicate) {
            Some(own) => {
                conditions.extend(["(const $)", "(feq $ 0.0)"].iter().filter(|_| own == lane))
            }
            None if predicate == "is_any_comp_nan" && lane > 0 => {
                return Err(Fault::new(
                    word.span.clone(),
                    "a rule cannot ask for any one of several components",
                ));
            }
            None => conditions.extend(meaning(predicate, kind, &word.span)?),
        }
    }
    Ok(conditions)
}
