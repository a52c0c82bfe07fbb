use super::*;

#[test]
fn expressions_mean_what_they_do_in_glsl() {
    for (infix, prefix) in [
        ("a*b + a*c", "(fadd (fmul a b) (fmul a c))"),
        ("a >= b ? b : a", "(bcsel (fge a b) b a)"),
        ("a - b - -2 / c", "(fsub (fsub a b) (fdiv -2.0 c))"),
        ("(a + 1e-3) * .5f // half", "(fmul (fadd a 0.001) 0.5)"),
        (
            "clamp(x, 0, 1) > 0.5 && !p",
            "(input x f32) (input p bool) (iand (flt 0.5 (fsat x)) (inot p))",
        ),
        ("(n + 1 >> 2) & 0xff", "(iand (ishr (iadd n 1) 2) 255)"),
        ("uint n; float(n >> 010)", "(input n u32) (u2f32 (ushr n 8))"),
        ("float t = a * a; t + t", "(let t (fmul a a)) (fadd t t)"),
    ] {
        assert!(is_infix(infix) && !is_infix(prefix), "{infix}");
        let expected = prefix.parse::<Program>().unwrap().to_string();
        assert_eq!(read(infix).unwrap().to_string(), expected);
    }
}

#[test]
fn the_text_format_is_left_to_its_own_reader() {
    for text in [
        "a",
        "-1.5e-3",
        "%12.x",
        "(fadd -1 a)",
        "(fadd! a b)",
        "(fad a b)",
        "(",
        "; a + b\na",
        "(fneg(fabs a))",
    ] {
        assert!(!is_infix(text), "{text}");
    }
    assert!(
        ["(a) + b", "((a + b) * c)", "(sin(x) + 1)", "(-a) * b", "(a != b)", "2*x"]
            .into_iter()
            .all(is_infix)
    );
}

#[test]
fn faults_name_their_place_and_cause() {
    for (text, expected) in [
        ("a * (b + c", "column 11: expected `)`, found the end"),
        ("sqr(a) + 1", "column 1: unknown function `sqr`; did you mean `sqrt`?"),
        ("a + min(b)", "column 5: `min` does not take 1 operand(s)"),
        ("1.5 & n", "column 5: this does not take operands of type `float`"),
        ("(a < b) + 1", "expected `int` here, found `bool`"),
        ("x = x + 1", "`x` already has a value"),
        ("a + 99999999999", "not a number of 32 bits"),
        (&"-".repeat(5000), "limit of 200"),
    ] {
        let fault = read(text).unwrap_err().to_string();
        assert!(fault.contains(expected), "{fault}");
    }
}

#[test]
fn what_is_written_reads_back_as_itself() {
    for text in [
        "float a, b, c;\nfloat result = a - (b - c) * -(-a);\n",
        "float a, b;\nfloat v2 = a * b;\nfloat p = v2 < 0.0 ? 1.0 / v2 : clamp(a, 0.0, 1.0);\nbool q = !(a >= b);\n",
        "int n;\nuint m;\nfloat result = uintBitsToFloat((m | uint(n >> 3)) & 255u) + float(n);\n",
    ] {
        assert_eq!(read(text).unwrap().to_glsl(), text);
    }
}
