//! Reads an option's value as a string, a number or a duration.

use std::time::Duration;

use async_calendar::parse_duration;
use quote::ToTokens;
use syn::{BinOp, Error, Expr, ExprLit, Lit, LitStr, Result};

use crate::options::Entry;
use crate::types;

pub(crate) fn string(entry: &Entry) -> Result<LitStr> {
    match entry.value()? {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Ok(text),
        other => Err(entry.error(
            other,
            &format!("`{}` takes a string literal", entry.spec.name),
        )),
    }
}

pub(crate) fn integer(entry: &Entry) -> Result<u64> {
    let value = entry.value()?;
    evaluate(&value).ok_or_else(|| {
        entry.error(
            value,
            &format!("`{}` takes a whole number", entry.spec.name),
        )
    })
}

/// The text of a number, whole or not.
pub(crate) fn number(entry: &Entry) -> Result<String> {
    let value = entry.value()?;
    match (&value, evaluate(&value)) {
        (_, Some(whole)) => Ok(whole.to_string()),
        (
            Expr::Lit(ExprLit {
                lit: Lit::Float(float),
                ..
            }),
            _,
        ) => Ok(float.base10_digits().to_owned()),
        _ => Err(entry.error(
            value,
            &format!("`{}` takes a number from 1 up", entry.spec.name),
        )),
    }
}

/// A duration without quotes: whole milliseconds, such as `3 * 60 * 1000`.
pub(crate) fn duration(entry: &Entry) -> Result<Duration> {
    let (value, name) = (entry.value()?, entry.spec.name);
    // It goes through the parser, so that every form has the same limits.
    let text = match evaluate(&value) {
        Some(millis) => format!("{millis}ms"),
        // A habit from Spring, for "never". The parser has the advice.
        _ if types::mentions(value.to_token_stream(), &["MAX", "MAX_VALUE"]) => {
            format!("{}ms", i64::MAX)
        }
        _ => {
            let problem = format!("`{name}` takes a duration in quotes, or whole milliseconds");
            return Err(entry.error(value, &problem));
        }
    };
    parse_duration(&text).map_err(|error| Error::new_spanned(value, error))
}

/// Works out arithmetic on integer literals. `None` for anything else, or a result outside `u64`.
fn evaluate(expr: &Expr) -> Option<u64> {
    match expr {
        // `5s` is an integer with a suffix too, and must not pass for 5.
        Expr::Lit(ExprLit {
            lit: Lit::Int(int), ..
        }) if matches!(int.suffix(), "" | "u32" | "u64" | "usize" | "i32" | "i64") => {
            int.base10_parse().ok()
        }
        Expr::Paren(inner) => evaluate(&inner.expr),
        Expr::Group(inner) => evaluate(&inner.expr),
        Expr::Binary(binary) => {
            let operation = match binary.op {
                BinOp::Add(_) => u64::checked_add,
                BinOp::Sub(_) => u64::checked_sub,
                BinOp::Mul(_) => u64::checked_mul,
                BinOp::Div(_) => u64::checked_div,
                _ => return None,
            };
            operation(evaluate(&binary.left)?, evaluate(&binary.right)?)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::evaluate;

    #[test]
    fn only_integer_arithmetic_is_evaluated() {
        for (source, expected) in [
            ("3 * 60 * 1_000", Some(180_000)),
            ("(1 + 2) * 10 - 8 / 2", Some(26)),
            ("500u64", Some(500)),
            ("5s", None),
            ("1.5", None),
            ("-1", None),
            ("1 - 2", None),
            ("1 / 0", None),
            ("18446744073709551615 + 1", None),
            ("LIMIT", None),
        ] {
            assert_eq!(
                evaluate(&syn::parse_str(source).unwrap()),
                expected,
                "{source}"
            );
        }
    }
}
