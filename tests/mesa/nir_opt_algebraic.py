"""A stand-in for Mesa's script of this name, with a rule of each kind that the audit tells apart."""

import importlib

nir_algebraic = importlib.import_module("nir_algebraic")
a = "a"

early = [
    (("fadd", a, 0.0), a),
    (("fcube_amd", a), a),
    (("imul", a, 1), a, "options->lower_bitops || !options->has_bfe"),
    (("imul", a, 1), a, "(options->lower_int64_options & nir_lower_imul64) != 0"),
    (("fmulz", a, 0.0), 0.0, "true", nir_algebraic.TestStatus.XFAIL),
]
late = [((f"~fmul@{size}", a, 1.0), a) for size in (16, 32)]

nir_algebraic.AlgebraicPass("early", early).render()
nir_algebraic.AlgebraicPass("late", late, build_tests=False).render()
