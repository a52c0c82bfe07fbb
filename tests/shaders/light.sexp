; A point light on a matt surface, as one would first write it.
(input nx f32 finite) (input ny f32 finite) (input nz f32 finite)   ; the unit normal
(input lx f32 finite) (input ly f32 finite) (input lz f32 finite)   ; from the surface to the light

(let square (fadd (fadd (fmul lx lx) (fmul ly ly)) (fmul lz lz)))
(let length (fsqrt square))
(let cosine (fadd (fadd (fmul nx (fdiv lx length)) (fmul ny (fdiv ly length))) (fmul nz (fdiv lz length))))
(let facing (fmin (fmax cosine 0.0) 1.0))

(output r (fmul (fmul red facing) power))
(output g (fmul (fmul green facing) power))
(output b (fmul (fmul blue facing) power))
