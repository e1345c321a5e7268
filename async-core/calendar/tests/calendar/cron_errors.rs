use async_calendar::Cron;

use crate::assert_refused;

#[test]
fn a_bad_field_is_named_with_its_value_and_the_fix() {
    assert_refused(
        str::parse::<Cron>,
        &[
            (
                "61 0 0 * * *",
                r#"in the seconds field, "61" is not allowed; use 0 to 59"#,
            ),
            (
                "0 0 8-25 * * *",
                r#"in the hour field "8-25", "25" is not allowed; use 0 to 23"#,
            ),
            ("0 +5 * * * *", r#"minute field, "+5" is not allowed"#),
            ("0 ５ * * * *", r#"minute field, "５" is not allowed"#),
            ("0 0 0 1 Sept *", r#"did you mean "SEP"?"#),
            ("0 0 0 * * Wendesday", r#"did you mean "WEDNESDAY"?"#),
            ("0 0 23-4 * * *", r#"write "23,0-4""#),
            ("0 0 20-5/3 * * *", r#"write "20,23,2,5""#),
            ("0 0 0 * * SAT-TUE", r#"write "6-7,1-2""#),
            ("0 0 0 * * 4-0", r#"write "4-7""#),
            (
                "0 0 0 * * MON–FRI",
                r#"write "MON-FRI", with a plain hyphen"#,
            ),
            ("0 /7 * * * *", r#"write "*/7""#),
            ("0 3/0 * * * *", r#""0" is not a step"#),
            ("0 ? * * * *", r#"use "*""#),
            ("0 0 0 L-31 * *", "from 1 to 30"),
            ("0 0 0 2-9W * *", "follows one day"),
            ("0 0 0 * * 1-3L", "follow one day"),
            ("0 0 0 * * TUE#7", "use 1 to 5"),
        ],
    );
}

#[test]
fn a_wrong_count_shows_the_six_field_form() {
    assert_refused(
        str::parse::<Cron>,
        &[
            (" \t", "it is empty"),
            ("15 7 * * mon", r#"put the second first: "0 15 7 * * mon""#),
            ("15 7 1 * mon", "both day fields must match"),
            ("15 77 * * *", r#"in the hour field, "77""#),
            ("0 45 7 * *", "six are needed"),
            ("0 5 7 * * ? *", r#"drop the year: "0 5 7 * * ?""#),
            ("0 5 7 ? * 2-6 *", "but Sunday in Quartz"),
            ("0 5 7 * * * Asia/Tokyo", r#"`zone` option: "0 5 7 * * *""#),
            (
                "TZ=Asia/Tokyo 0 5 7 * * *",
                r#"`zone` option: "0 5 7 * * *""#,
            ),
            (
                "CRON_TZ=Asia/Tokyo 5 7 * * *",
                r#"move "CRON_TZ=ASIA/TOKYO" to the `zone` option"#,
            ),
            ("0 5 7 * * MON, WED, FRI", r#""0 5 7 * * MON,WED,FRI""#),
            ("0 5 7 ?* *", r#"spaces: "0 5 7 ? * *""#),
            ("@dayly", r#"did you mean "@daily"?"#),
            ("@minutely", r#"write "0 * * * * *""#),
            ("hourly", r#"did you mean "@hourly"?"#),
            ("@every 1h", "`fixed_rate`"),
        ],
    );
}

#[test]
fn an_expression_that_never_fires_is_refused() {
    assert_refused(
        str::parse::<Cron>,
        &[
            (
                "0 0 0 31 SEP,NOV *",
                r#"month "SEP,NOV" has no day-of-month "31""#,
            ),
            ("0 0 0 30W 2 *", "never fires"),
            ("0 0 0 L-29 2 *", "never fires"),
            ("0 0 0 10W * SAT,SUN", "both must match"),
            ("0 0 0 1-21 * FRIL", "both must match"),
            ("0 0 0 28 * MON#5", "both must match"),
        ],
    );
}
