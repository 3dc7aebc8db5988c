use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn integer(text: &str) -> Result<i64, String> {
    let variables = Variables::from_iter([
        ("n", Value::Integer(10)),
        ("eps", Value::Real(0.5)),
        ("dtype", Value::Text("f16".into())),
    ]);
    text.parse::<Expression>()?.integer(&variables).map_err(|error| format!("{error:#}"))
}

#[test]
fn follows_the_usual_precedence() {
    for (text, expected) in [
        ("1 + 2 * n", 21),
        ("(1 + 2) * n", 30),
        ("n - 3 - 2", 5),
        ("n / 4 * 4", 8),
        ("n % 4", 2),
        ("-2 ** 2", -4),
        ("2 ** 3 ** 2", 512),
        ("ceil_div(n, 4) + ceil_div(8, 4) + ceil_div(-n, 4)", 3),
        ("min(n, max(1, 3))", 3),
        ("1_000 + 1e3", 2000),
        ("2 KiB + 1MB", 1_002_048),
    ] {
        assert_eq!(integer(text), Ok(expected), "{text}");
    }
}

#[test]
fn says_what_is_wrong() {
    for (text, expected) in [
        ("n +", "expected a number, a name or `(` at the end"),
        ("n n", "before `n`"),
        ("(n", "expected `)`"),
        ("{n}", "no braces"),
        ("ceildiv(n, 2)", "did you mean `ceil_div`?"),
        ("n / (n - 10)", "divides by zero"),
        ("n ** 30", "64 bits"),
        ("n * eps", "`eps`: `0.5` is not a whole number"),
        ("dtype", "`f16` is not a whole number"),
        ("dtyp", "did you mean `dtype`?"),
        ("1e999", "not a number"),
        (&"(".repeat(40), "deeper than the limit of 32"),
        (&"1+".repeat(600), "longer than the limit of 1000"),
    ] {
        let message = integer(text).unwrap_err();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn real_arithmetic_takes_dotted_and_quoted_names() {
    let expression: Expression = "layer.bytes / `decode/p50 time` / 4".parse().unwrap();
    assert_eq!(expression.names(), ["layer.bytes", "decode/p50 time"]);
    assert_eq!(expression.real(|name| Some(if name == "layer.bytes" { 3.0 } else { 0.5 })).unwrap(), 1.5);
    assert!(expression.real(|_| Some(0.0)).is_err());
}

/// An expression's text, with the value that Rust gives the same arithmetic.
fn arithmetic() -> impl Strategy<Value = (String, Option<i64>)> {
    let leaf = (-50_i64..50).prop_map(|number| (number.to_string(), Some(number)));
    leaf.prop_recursive(5, 32, 2, |inner| {
        (inner.clone(), 0..5_usize, inner).prop_map(|((left, a), which, (right, b))| {
            let apply = [i64::checked_add, i64::checked_sub, i64::checked_mul, i64::checked_div, i64::checked_rem];
            let text = format!("({left} {} {right})", ["+", "-", "*", "/", "%"][which]);
            (text, a.zip(b).and_then(|(a, b)| apply[which](a, b)))
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn agrees_with_rust((text, expected) in arithmetic()) {
        prop_assert_eq!(integer(&text).ok(), expected);
    }

    #[test]
    fn any_text_gives_a_finite_number_or_an_error(text in r"([-+*/%(),`. _eén0-9]|\*\*|min\(|KiB|9223372036854775807){0,12}") {
        let _ = integer(&text);
        if let Ok(expression) = text.parse::<Expression>() {
            prop_assert!(expression.real(|_| Some(2.0)).ok().is_none_or(f64::is_finite));
        }
    }
}
