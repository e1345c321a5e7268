//! Reads an option's value as a string, a whole number or a duration.

use std::time::Duration;

use async_calendar::parse_duration;
use syn::{BinOp, Error, Expr, ExprLit, Lit, LitStr, Result};

use crate::options::Entry;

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

/// A string that is used as written, because it is fixed when the program is compiled.
fn fixed_string(entry: &Entry) -> Result<LitStr> {
    let text = string(entry)?;
    if text.value().contains("${") {
        let problem = format!("`{}` takes no `${{..}}` placeholder here", entry.spec.name);
        return Err(entry.error(text, &problem));
    }
    Ok(text)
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

/// A string with units, or whole milliseconds such as `3 * 60 * 1000`.
pub(crate) fn duration(entry: &Entry) -> Result<Duration> {
    match entry.value()? {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => parse_duration(&fixed_string(entry)?.value())
            .map_err(|error| Error::new_spanned(text, error)),
        other => {
            let Some(millis) = evaluate(&other) else {
                let name = entry.spec.name;
                let problem = format!("`{name}` takes a duration in quotes, or whole milliseconds");
                return Err(entry.error(other, &problem));
            };
            // Through the parser, so that both forms have the same limits.
            parse_duration(&format!("{millis}ms")).map_err(|error| Error::new_spanned(other, error))
        }
    }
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
