//! What the predicates of Mesa's `nir_search_helpers.h` mean.

/// Predicates on a value's users or defining opcode. They decide whether a rewrite is profitable,
/// which here is the extractor's job, and never whether it is correct.
pub(super) const PROFITABILITY: &[&str] = &[
    "is_fmul",
    "is_not_const_zero",
    "is_not_fmul",
    "is_not_used_by_if",
    "is_only_used_as_float",
    "is_only_used_by_fadd",
    "is_only_used_by_iadd",
    "is_only_used_by_iand",
    "is_only_used_by_if",
    "is_only_used_by_ior",
    "is_used_by_if",
    "is_used_by_non_fsat",
    "is_used_once",
    "many-comm-expr",
];

/// Predicates that no user reads the other bits of the result. Both sides get this mask.
pub(super) const MASKS: &[(&str, &str)] =
    &[("only_lower_8_bits_used", "0xff"), ("only_lower_16_bits_used", "0xffff")];

/// Predicates on a guarantee of the source language, which the IR does not keep.
pub(super) const PROMISES: &[&str] = &["no_signed_wrap", "no_unsigned_wrap"];

/// The conditions of predicates that mean something else on an integer operand.
pub(super) const INTEGER_MEANINGS: &[(&str, &[&str])] = &[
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
    ("is_zero_to_one", &["(const $)", "(fge $ 0.0)", "(fge 1.0 $)"]),
    ("is_gt_0_and_lt_1", &["(const $)", "(flt 0.0 $)", "(flt $ 1.0)"]),
    ("is_pos_power_of_two", &["(const $)", "(ieq (bit_count $) 1)"]),
    ("is_neg_power_of_two", &["(const $)", "(ieq (bit_count (ineg $)) 1)", "(ine $ MIN)"]),
    ("is_bitcount2", &["(const $)", "(ieq (bit_count $) 2)"]),
    ("is_const_bitmask", &["(const $)", "(ieq (iand $ (iadd $ 1)) 0)", "(ine $ -1)"]),
    ("is_odd", &["(const $)", "(ieq (iand $ 1) 1)"]),
    ("is_unsigned_multiple_of_2", &["(const $)", "(ieq (iand $ 1) 0)"]),
    ("is_unsigned_multiple_of_4", &["(const $)", "(ieq (iand $ 3) 0)"]),
    ("is_unsigned_multiple_of_8", &["(const $)", "(ieq (iand $ 7) 0)"]),
    ("is_unsigned_multiple_of_16", &["(const $)", "(ieq (iand $ 15) 0)"]),
    ("is_unsigned_multiple_of_32", &["(const $)", "(ieq (iand $ 31) 0)"]),
    ("is_unsigned_multiple_of_64", &["(const $)", "(ieq (iand $ 63) 0)"]),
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
