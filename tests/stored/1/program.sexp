(version 1) (stage vertex) (denormals flush) ; a comment
(input a f16 finite nonzero integral uniform) (input b f64 (range -1e3 inf nan))
(input n i8 (range -4 9) (bits 0x3 0x1)) (input c bool) (input t f32 number)
(let s (FADD! a 1.0f))
(output p (bcsel c (f2f64 s) (fmul b .5)) precise invariant)
(output q (extract_u8 (ishl (i2i32 n) k) 1) varying)
(output u (fmax t -0.0)) (output w (iadd 0xff@16 -1)) (output z (iand c true))
(depends t q)
