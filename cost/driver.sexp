; What Mesa 25.0's Intel compiler does to 32-bit arithmetic before it generates code, as far as that
; moves the count. It is used to estimate the driver's result, and never to rewrite a shader.
;
; Each list is a phase and its rewrites, of which the first that matches is taken. `#a` is a
; constant and `%a` is none. `op.once` has one user, `op.exact` may be exact, and `flrp.first`
; shares its first and third operands with another. `(with OP)` and `(without OP)` ask whether
; the target has one instruction for OP.

(main
  ; Identities, with no regard for NaN or infinity
  (fadd a 0) => a
  (fmul a 0) => 0
  (fmul a 1) => a
  (fmul a -1) => (fneg a)
  (fadd a (fneg a)) => 0
  (fadd (fneg a) (fadd a b)) => b
  (fadd a (fadd (fneg a) b)) => b
  (ffma a 0 b) => b
  (ffma a b 0) => (fmul a b)
  (ffma a 1 b) => (fadd a b)
  (ffma a -1 b) => (fadd (fneg a) b)
  (ffma #a #b c) => (fadd (fmul a b) c)
  (fsub a b) => (fadd a (fneg b))
  (fdiv a b) => (fmul a (frcp b))
  (fmod a b) => (fadd a (fneg (fmul b (ffloor (fmul a (frcp b))))))

  ; Signs
  (fneg (fneg a)) => a
  (fabs (fneg a)) => (fabs a)
  (fabs (fabs a)) => (fabs a)
  (fmul (fneg a) b) => (fneg (fmul a b))
  (ffma (fneg a) (fneg b) c) => (ffma a b c)
  (fmul (fabs a) (fabs a)) => (fmul a a)
  (ffma (fabs a) (fabs a) b) => (ffma a a b)

  ; Factors, and constants that are brought together
  (fadd (fmul a b) (fmul a c)) => (fmul a (fadd b c))
  (fmul #a (fmul %b #c)) => (fmul (fmul a c) b)
  (fadd #a (fadd %b #c)) => (fadd (fadd a c) b)
  (fadd #a (fneg (fadd %b #c))) => (fadd (fadd a (fneg c)) (fneg b))
  (fadd #a (ffma.once b c #d)) => (ffma b c (fadd a d))
  (ffma #a (fmul %b #c) d) => (ffma (fmul a c) b d)
  (fmul (fmul.once %a %b) #c) => (fmul (fmul a c) b)
  (fadd (fadd.once %a %b) #c) => (fadd (fadd a c) b)

  ; Interpolation
  (flrp a b 0) => a
  (flrp a b 1) => b
  (flrp a a b) => a
  (flrp 0 a b) => (fmul a b)
  (flrp a b (b2f32 c)) => (bcsel c b a)
  (flrp a 0 b) => (fadd (fmul (fneg a) b) a)
  (flrp a (fadd.once a b) c) => (fadd (fmul b c) a)
  (flrp (fadd a b) (fadd a c) d) => (fadd (flrp b c d) a)
  (flrp (fmul.once a b) (fmul.once a c) d) => (fmul (flrp b c d) a)
  (flrp a (fmul.once a b) c) => (fmul (flrp 1 b c) a)
  (fadd a (fmul (b2f32 c) (fadd b (fneg a)))) => (bcsel c b a)
  (fadd (fmul a (b2f32 (inot c))) (fmul b (b2f32 c))) => (bcsel c b a)

  ; Powers and roots
  (fpow a 1) => a
  (fpow a 2) => (fmul a a)
  (fpow a 3) => (fmul (fmul a a) a)
  (fpow a 4) => (fmul (fmul a a) (fmul a a))
  (fpow 2 a) => (fexp2 a)
  (fexp2 (flog2 a)) => a
  (flog2 (fexp2 a)) => a
  (fexp2 (fmul (flog2 a) 0.5)) => (fsqrt a)
  (fexp2 (fmul (flog2 a) 2)) => (fmul a a)
  (fexp2 (fmul (flog2 a) 3)) => (fmul (fmul a a) a)
  (fexp2 (fmul (flog2 a) 4)) => (fmul (fmul a a) (fmul a a))
  (fexp2 (fmul (flog2 a) 5)) => (fmul (fmul (fmul a a) (fmul a a)) a)
  (fexp2 (fmul (flog2 a) 6)) => (fmul (fmul (fmul a a) (fmul a a)) (fmul a a))
  (fexp2 (fmul (flog2 a) 8)) => (fmul (fmul (fmul a a) (fmul a a)) (fmul (fmul a a) (fmul a a)))
  (fmul (fexp2.once a) (fexp2.once b)) => (fexp2 (fadd a b))
  (frcp (fexp2 a)) => (fexp2 (fneg a))
  (flog2 (fsqrt a)) => (fmul 0.5 (flog2 a))
  (frcp (frcp a)) => a
  (frcp (fsqrt a)) => (frsq a)
  (frcp (frsq a)) => (fsqrt a)
  (fmul (fsqrt a) (fsqrt a)) => (fabs a)

  ; Rounding and clamps
  (fadd a (fneg (ffloor a))) => (ffract a)
  (fadd a (fneg (ffract a))) => (ffloor a)
  (fmin (fmax a 0) 1) => (fsat a)
  (fmax (fmin a 1) 0) => (fsat a)
  (fsat (fsat a)) => (fsat a)
  (fmax (fsat a) 0) => (fsat a)
  (fmin (fsat a) 1) => (fsat a)
  (fmax (fabs a) 0) => (fabs a)
  (fmax a (fneg a)) => (fabs a)
  (fmin a a) => a
  (fmax a a) => a
  (fabs (fsat a)) => (fsat a)
  (fsat (b2f32 a)) => (b2f32 a)

  ; Truths as numbers, and selects
  (bcsel a 1 0) => (b2f32 a)
  (bcsel a 0 1) => (b2f32 (inot a))
  (bcsel a -1 0) => (fneg (b2f32 a))
  (bcsel (inot a) b c) => (bcsel a c b)
  (bcsel a b b) => b
  (bcsel a (bcsel a b c) d) => (bcsel a b d)
  (bcsel a b (bcsel a c d)) => (bcsel a b d)
  (bcsel a (bcsel.once b c d) d) => (bcsel (iand a b) c d)
  (bcsel a b (bcsel.once c b d)) => (bcsel (ior a c) b d)
  (fmul (bcsel.once a 1 -1) b) => (bcsel a b (fneg b))
  (fmul (bcsel.once a -1 1) b) => (bcsel a (fneg b) b)
  (fmul (bcsel.once a #b #c) #d) => (bcsel a (fmul b d) (fmul c d))
  (fadd (bcsel.once a #b #c) #d) => (bcsel a (fadd b d) (fadd c d))
  (fmul (b2f32 a) (b2f32 b)) => (b2f32 (iand a b))
  (fmax (b2f32.once a) (b2f32.once b)) => (b2f32 (ior a b))
  (fmin (b2f32.once a) (b2f32.once b)) => (b2f32 (iand a b))
  (fsat (fadd (b2f32 a) (b2f32 b))) => (b2f32 (ior a b))
  (fneu.exact (b2f32 a) 0) => a
  (feq.exact (b2f32 a) 0) => (inot a)
  (flt.exact 0 (b2f32 a)) => a
  (inot (inot a)) => a
  (iand a a) => a
  (ior a a) => a
  (iand (inot a) (inot b)) => (inot (ior a b))
  (ior (inot a) (inot b)) => (inot (iand a b))
  (inot (ieq a b)) => (ine a b)
  (inot (ine a b)) => (ieq a b)
  (inot (ilt a b)) => (ige a b)
  (inot (ige a b)) => (ilt a b)
  (inot (ult a b)) => (uge a b)
  (inot (uge a b)) => (ult a b)

  ; Integers
  (iadd a 0) => a
  (isub a b) => (iadd a (ineg b))
  (imul a 0) => 0
  (imul a 1) => a
  (imul a 2) => (ishl a 1)
  (imul a 4) => (ishl a 2)
  (imul a 8) => (ishl a 3)
  (imul a 16) => (ishl a 4)
  (imul a 256) => (ishl a 8)
  (iadd #a (iadd %b #c)) => (iadd (iadd a c) b)
  (imul #a (imul %b #c)) => (imul (imul a c) b)
  (iadd a (ineg a)) => 0
  (iadd (ineg a) (iadd a b)) => b
  (ishl a (iand b 31)) => (ishl a b)
  (ushr a (iand b 31)) => (ushr a b))

(main (without fpow)
  (fpow a b) => (fexp2 (fmul (flog2 a) b)))

(main (with fpow)
  (fexp2 (fmul (flog2 a) b)) => (fpow a b))

(main (with flrp)
  (fadd (fmul a (fadd 1 (fneg c))) (fmul b c)) => (flrp a b c)
  (fadd a (fmul c (fadd b (fneg a)))) => (flrp a b c))

(lower (without flrp)
  (flrp #a #b c) => (fadd a (fmul c (fadd b (fneg a))))
  (flrp 1 b c) => (fadd (fadd 1 (fneg c)) (fmul b c))
  (flrp a 1 c) => (fadd (fmul a (fadd 1 (fneg c))) c)
  (flrp.first a b c) => (ffma b c (ffma (fneg a) c a))
  (flrp.second a b c) => (ffma a (fadd 1 (fneg c)) (fmul b c))
  (flrp a b #c) => (fadd (fmul a (fadd 1 (fneg c))) (fmul b c))
  (flrp a b c) => (fadd a (fmul c (fadd b (fneg a)))))

(before-fusion
  (fmul (fmul.once %a #b) %c) => (fmul (fmul a c) b)
  (fadd (fadd.once %a #b) %c) => (fadd (fadd a c) b)
  (fadd (fmul a b) (fmul a c)) => (fmul a (fadd b c)))

(late
  (fadd (ffma.once a b (fmul.once c d)) %e) => (ffma a b (ffma c d e))
  (fadd (ffma.once a b (ffma.once c d (fmul.once e f))) %g) => (ffma a b (ffma c d (ffma e f g)))
  (fneg (fmul.once a b)) => (fmul (fneg a) b)
  (fneg (ffma.once a b c)) => (ffma (fneg a) b (fneg c))
  (fneg (fadd.once a b)) => (fadd (fneg a) (fneg b))
  (fabs (fmul.once a b)) => (fmul (fabs a) (fabs b))
  (fneg (fneg a)) => a)
