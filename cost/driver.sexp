; What Mesa 26.2's Intel compiler does to 32-bit arithmetic before it generates code, as far as that
; changes the number of instructions. It is used to estimate the driver's result, and never to
; rewrite a shader, so these rules are not proved and declare no liberties.
;
; Each list is a phase, followed by rules in the language of docs/rules.md. The first rule that
; matches is taken. A list that starts with `(with OP)` or `(without OP)` counts only if the target
; has, or lacks, a single instruction for OP. One that starts with `(platform NAME)` counts only for
; targets with that `platform`.

(main
  ; Identities, with no regard for NaN, infinity or the sign of zero
  (rule add-zero (fadd a ZERO) => a (for ZERO 0.0 -0.0))
  (rule times-zero (fmul a ZERO) => 0.0 (for ZERO 0.0 -0.0))
  (rule times-one (fmul a 1.0) => a)
  (rule times-minus-one (fmul a -1.0) => (fneg a))
  (rule cancel (fadd a (fneg a)) => 0.0)
  (rule cancel-inner (fadd (fneg a) (fadd a b)) => b)
  (rule cancel-outer (fadd a (fadd (fneg a) b)) => b)
  (rule split-fused (ffma a b c) => (fadd (fmul a b) c))
  (rule subtract (fsub a b) => (fadd a (fneg b)))
  (rule divide (fdiv a b) => (fmul a (frcp b)))
  (rule modulo (fmod a b) => (fadd a (fneg (fmul b (ffloor (fmul a (frcp b)))))))

  ; Signs
  (rule double-negation (fneg (fneg a)) => a)
  (rule magnitude-of-sign (fabs (SIGN a)) => (fabs a) (for SIGN fneg fabs))
  (rule negated-factor (fmul (fneg a) b) => (fneg (fmul a b)))
  (rule square-of-magnitude (fmul (fabs a) (fabs a)) => (fmul a a))

  ; Common factors, and constants that are brought together
  (rule factor (fadd (fmul a b) (fmul a c)) => (fmul a (fadd b c)))
  (rule join-constants (OP j (OP a k)) => (OP (OP j k) a) (for OP fmul fadd) (if (const j k) (variable a)))
  (rule join-negated (fadd j (fneg (fadd a k))) => (fadd (fadd j (fneg k)) (fneg a)) (if (const j k) (variable a)))
  (rule sink-constant (OP (OP.once a b) k) => (OP (OP a k) b) (for OP fmul fadd) (if (const k) (variable a b)))

  ; Interpolation
  (rule mix-at-zero (flrp a b ZERO) => a (for ZERO 0.0 -0.0))
  (rule mix-at-one (flrp a b 1.0) => b)
  (rule mix-of-equals (flrp a a b) => a)
  (rule mix-from-zero (flrp ZERO a b) => (fmul a b) (for ZERO 0.0 -0.0))
  (rule mix-by-boolean (flrp a b (b2f32 c)) => (bcsel c b a))
  (rule mix-to-zero (flrp a ZERO b) => (fadd (fmul (fneg a) b) a) (for ZERO 0.0 -0.0))
  (rule mix-to-sum (flrp a (fadd.once a b) c) => (fadd (fmul b c) a))
  (rule mix-of-sums (flrp (fadd a b) (fadd a c) d) => (fadd (flrp b c d) a))
  (rule mix-of-products (flrp (fmul.once a b) (fmul.once a c) d) => (fmul (flrp b c d) a))
  (rule mix-to-product (flrp a (fmul.once a b) c) => (fmul (flrp 1.0 b c) a))
  (rule step-by-boolean (fadd a (fmul (b2f32 c) (fadd b (fneg a)))) => (bcsel c b a))
  (rule weigh-by-boolean (fadd (fmul a (b2f32 (inot c))) (fmul b (b2f32 c))) => (bcsel c b a))

  ; Powers and roots
  (rule small-power (fpow a K) => POWER
    (for (K POWER) (1.0 a) (2.0 (fmul a a)) (3.0 (fmul (fmul a a) a)) (4.0 (fmul (fmul a a) (fmul a a)))))
  (rule power-of-two (fpow 2.0 a) => (fexp2 a))
  (rule exp-of-log (fexp2 (flog2 a)) => a)
  (rule log-of-exp (flog2 (fexp2 a)) => a)
  (rule expanded-power (fexp2 (fmul (flog2 a) K)) => POWER
    (for (A2 A4) ((fmul a a) (fmul A2 A2)))
    (for (K POWER) (0.5 (fsqrt a)) (2.0 A2) (3.0 (fmul A2 a)) (4.0 A4) (5.0 (fmul A4 a)) (6.0 (fmul A4 A2)) (8.0 (fmul A4 A4))))
  (rule product-of-exps (fmul (fexp2.once a) (fexp2.once b)) => (fexp2 (fadd a b)))
  (rule reciprocal-of-exp (frcp (fexp2 a)) => (fexp2 (fneg a)))
  (rule log-of-root (flog2 (fsqrt a)) => (fmul 0.5 (flog2 a)))
  (rule double-reciprocal (frcp (frcp a)) => a)
  (rule reciprocal-of-root (frcp (ROOT a)) => (OTHER a) (for (ROOT OTHER) (fsqrt frsq) (frsq fsqrt)))
  (rule square-of-root (fmul (fsqrt a) (fsqrt a)) => (fabs a))

  ; Rounding and clamps
  (rule other-part (fadd a (fneg (PART a))) => (OTHER a) (for (PART OTHER) (ffloor ffract) (ffract ffloor)))
  (rule saturate-min (fmin (fmax a ZERO) 1.0) => (fsat a) (for ZERO 0.0 -0.0))
  (rule saturate-max (fmax (fmin a 1.0) ZERO) => (fsat a) (for ZERO 0.0 -0.0))
  (rule saturate-below (fmin (fmax.once a ZERO) k) => (fmin (fsat a) k) (for ZERO 0.0 -0.0) (if (flt k 1.0)))
  (rule saturate-above (fmin (fmax.once a k) 1.0) => (fmax (fsat a) k) (if (flt 0.0 k)))
  (rule already-whole (ffloor (ffloor a)) => (ffloor a))
  (rule whole-sum (ffloor (fadd (ffloor a) k)) => (fadd (ffloor a) k) (if (integral k)))
  (rule already-saturated (OP (fsat a)) => (fsat a) (for OP fsat fabs))
  (rule already-above-zero (fmax (OP a) ZERO) => (OP a) (for OP fsat fabs) (for ZERO 0.0 -0.0))
  (rule already-below-one (fmin (fsat a) 1.0) => (fsat a))
  (rule magnitude (fmax a (fneg a)) => (fabs a))
  (rule bound-by-itself (OP a a) => a (for OP fmin fmax))
  (rule saturated-boolean (fsat (b2f32 a)) => (b2f32 a))

  ; Booleans as numbers, and selects
  (rule one-if (bcsel a 1.0 ZERO) => (b2f32 a) (for ZERO 0.0 -0.0))
  (rule one-unless (bcsel a ZERO 1.0) => (b2f32 (inot a)) (for ZERO 0.0 -0.0))
  (rule minus-one-if (bcsel a -1.0 ZERO) => (fneg (b2f32 a)) (for ZERO 0.0 -0.0))
  (rule select-on-negation (bcsel (inot a) b c) => (bcsel a c b))
  (rule select-of-equals (bcsel a b b) => b)
  (rule retest-in-then (bcsel a (bcsel a b c) d) => (bcsel a b d))
  (rule retest-in-else (bcsel a b (bcsel a c d)) => (bcsel a b d))
  (rule select-on-both (bcsel a (bcsel.once b c d) d) => (bcsel (iand a b) c d))
  (rule select-on-either (bcsel a b (bcsel.once c b d)) => (bcsel (ior a c) b d))
  (rule negate-unless (fmul (bcsel.once a 1.0 -1.0) b) => (bcsel a b (fneg b)))
  (rule negate-if (fmul (bcsel.once a -1.0 1.0) b) => (bcsel a (fneg b) b))
  (rule fold-into-select (OP (bcsel.once a i j) k) => (bcsel a (OP i k) (OP j k)) (for OP fmul fadd) (if (const i j k)))
  (rule one-minus-boolean (fadd 1.0 (fneg (b2f32 a))) => (b2f32 (inot a)))
  (rule product-of-booleans (fmul (b2f32 a) (b2f32 b)) => (b2f32 (iand a b)))
  (rule times-boolean (fmul (b2f32 a) b) => (bcsel a b 0.0))
  (rule bound-of-booleans (OP (b2f32.once a) (b2f32.once b)) => (b2f32 (LOGIC a b)) (for (OP LOGIC) (fmax ior) (fmin iand)))
  (rule sum-of-booleans (fsat (fadd (b2f32 a) (b2f32 b))) => (b2f32 (ior a b)))
  (rule boolean-is-not-zero (fneu (b2f32 a) ZERO) => a (for ZERO 0.0 -0.0))
  (rule boolean-is-zero (feq (b2f32 a) ZERO) => (inot a) (for ZERO 0.0 -0.0))
  (rule boolean-is-positive (flt ZERO (b2f32 a)) => a (for ZERO 0.0 -0.0))
  (rule select-is-and (bcsel a b FALSE) => (iand a b) (for FALSE false a))
  (rule select-is-or (bcsel a TRUE b) => (ior a b) (for TRUE true a))
  (rule select-is-and-not (bcsel a false b) => (iand (inot a) b))
  (rule select-is-or-not (bcsel a b true) => (ior (inot a) b))
  (rule common-upper-bound (LOGIC (CMP.once a c) (CMP.once b c)) => (CMP (BOUND a b) c)
    (for (LOGIC CMP BOUND) (ior flt fmin) (iand flt fmax) (ior fge fmax) (iand fge fmin)) (if (variable c)))
  (rule common-lower-bound (LOGIC (CMP.once a b) (CMP.once a c)) => (CMP a (BOUND b c))
    (for (LOGIC CMP BOUND) (ior flt fmax) (iand flt fmin) (ior fge fmin) (iand fge fmax)) (if (variable a)))
  (rule double-not (inot (inot a)) => a)
  (rule logic-with-itself (OP a a) => a (for OP iand ior))
  (rule de-morgan (OP (inot a) (inot b)) => (inot (DUAL a b)) (for (OP DUAL) (iand ior) (ior iand)))
  (rule opposite-comparison (inot (CMP a b)) => (NOT a b)
    (for (CMP NOT) (ieq ine) (ine ieq) (ilt ige) (ige ilt) (ult uge) (uge ult)))

  ; Integers
  (rule integer-add-zero (iadd a 0) => a)
  (rule integer-subtract (isub a b) => (iadd a (ineg b)))
  (rule integer-times-zero (imul a 0) => 0)
  (rule integer-times-one (imul a 1) => a)
  (rule multiply-by-shift (imul a K) => (ishl a COUNT) (for (K COUNT) (2 1) (4 2) (8 3) (16 4) (256 8)))
  (rule join-integers (OP j (OP a k)) => (OP (OP j k) a) (for OP iadd imul) (if (const j k) (variable a)))
  (rule integer-cancel (iadd a (ineg a)) => 0)
  (rule integer-cancel-inner (iadd (ineg a) (iadd a b)) => b)
  (rule integer-factor (iadd (imul a b) (imul a c)) => (imul a (iadd b c)))
  (rule shift-by-zero (SHIFT a 0) => a (for SHIFT ishl ushr ishr))
  (rule join-masks (iand (iand a j) k) => (iand a (iand j k)) (if (const j k)))
  (rule masked-count (SHIFT a (iand b 31)) => (SHIFT a b) (for SHIFT ishl ushr)))

(main (with urol)
  (rule rotate (ior (ishl a j) (ushr a k)) => (urol a j) (if (const j k) (ieq (iadd j k) 32))))

(main (without fpow)
  (rule expand-power (fpow a b) => (fexp2 (fmul (flog2 a) b))))

(main (with fpow)
  (rule find-power (fexp2 (fmul (flog2 a) b)) => (fpow a b)))

(main (with flrp)
  (rule find-weighted-mix (fadd (fmul a (fadd 1.0 (fneg c))) (fmul b c)) => (flrp a b c))
  (rule find-stepped-mix (fadd a (fmul c (fadd b (fneg a)))) => (flrp a b c)))

(lower (without flrp)
  (rule constant-ends (flrp j k c) => (fadd j (fmul c (fadd k (fneg j)))) (if (const j k)))
  (rule from-one (flrp 1.0 b c) => (fadd (fadd 1.0 (fneg c)) (fmul b c)))
  (rule to-one (flrp a 1.0 c) => (fadd (fmul a (fadd 1.0 (fneg c))) c))
  (rule shared-start (flrp a b c) => (ffma b c (ffma (fneg a) c a)) (if (shared a c)))
  (rule shared-end (flrp a b c) => (ffma a (fadd 1.0 (fneg c)) (fmul b c)) (if (shared b c)))
  (rule constant-weight (flrp a b k) => (fadd (fmul a (fadd 1.0 (fneg k))) (fmul b k)) (if (const k)))
  (rule any-mix (flrp a b c) => (fadd a (fmul c (fadd b (fneg a))))))

(before-fusion
  (rule inner-byte (iand (ushr a COUNT) 0xff) => (extract_u8 a BYTE) (for (COUNT BYTE) (8 1) (16 2)))
  (rule low-part (iand a MASK) => (PART a 0) (for (MASK PART) (0xff extract_u8) (0xffff extract_u16)))
  (rule high-byte (ushr a 24) => (extract_u8 a 3))
  (rule high-half (ushr a 16) => (extract_u16 a 1))
  (rule raise-constant (OP (OP.once a k) b) => (OP (OP a b) k) (for OP fmul fadd) (if (const k) (variable a b)))
  (rule factor (fadd (fmul a b) (fmul a c)) => (fmul a (fadd b c))))

(late
  (rule chain-two (fadd (ffma.once a b (fmul.once c d)) e) => (ffma a b (ffma c d e)) (if (variable e)))
  (rule chain-three (fadd (ffma.once a b (ffma.once c d (fmul.once e f))) g) => (ffma a b (ffma c d (ffma e f g)))
    (if (variable g)))
  (rule negate-product (fneg (fmul.once a b)) => (fmul (fneg a) b))
  (rule negate-fused (fneg (ffma.once a b c)) => (ffma (fneg a) b (fneg c)))
  (rule negate-sum (fneg (fadd.once a b)) => (fadd (fneg a) (fneg b)))
  (rule magnitude-of-product (fabs (fmul.once a b)) => (fmul (fabs a) (fabs b)))
  (rule double-negation (fneg (fneg a)) => a))

; Xe2's instructions with three integer sources. A select by a mask is one `bfn`, for which `bfi` stands in.
(late (platform 2)
  (rule three-terms (iadd (iadd.once a b) c) => (iadd3 a b c))
  (rule two-negated-terms (iadd (ineg (iadd.once a b)) c) => (iadd3 (ineg a) (ineg b) c))
  (rule select-by-mask (ior (iand.once m a) (iand.once (inot m) b)) => (bfi m a b))
  (rule select-by-constant (ior (iand.once a j) (iand.once b k)) => (bfi j a b) (if (const j k) (ieq (inot j) k))))
