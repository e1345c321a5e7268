use async_calendar::Template;

use crate::assert_refused;

fn lookup(key: &str) -> Option<String> {
    match key {
        "job.hour" => Some("7".into()),
        "job.loop" => Some("${job.loop}".into()),
        _ => None,
    }
}

#[test]
fn a_value_wins_over_the_default() {
    for (text, with_defaults, resolved) in [
        ("", Some(""), ""),
        (" a $ {b} } ", Some(" a $ {b} } "), " a $ {b} } "),
        ("${job.hour}", None, "7"),
        (
            "0 ${job.minute:30} ${ job.hour :9} * * *",
            Some("0 30 9 * * *"),
            "0 30 7 * * *",
        ),
        ("${job.zone:+08:00}", Some("+08:00"), "+08:00"),
        ("${job.cron:-}", Some("-"), "-"),
        ("${job.cron:}", Some(""), ""),
        ("${other:${job.hour:1}h}!", Some("1h!"), "7h!"),
        ("${job.hour:${unset}}", None, "7"),
        ("${job.loop}", None, "${job.loop}"),
    ] {
        let template = Template::parse(text).unwrap();
        assert_eq!(template.is_literal(), !text.contains("${"), "{text}");
        assert_eq!(template.with_defaults().as_deref(), with_defaults, "{text}");
        assert_eq!(template.resolve(lookup).unwrap(), resolved, "{text}");
    }
}

#[test]
fn a_refusal_shows_the_form() {
    assert_refused(
        |text| Template::parse(text)?.resolve(lookup),
        &[
            (
                "${a.b} ${c} ${a.b}",
                r#"no value for "a.b" or "c"; set one, or give a default as in "${a.b:default}""#,
            ),
            ("${a.b", "no closing"),
            ("${a:${b}", "no closing"),
            ("${}", "not a placeholder's key"),
            ("${a..b:1}", "not a placeholder's key"),
            ("${a.${b}}", "not a placeholder's key"),
            (
                &format!("{}{}", "${a:".repeat(9), "}".repeat(9)),
                "more than 8 deep",
            ),
        ],
    );
}
