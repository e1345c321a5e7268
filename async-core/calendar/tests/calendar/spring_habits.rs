//! What Spring users write, and what they are told to write instead.

use async_calendar::{Cron, Template, Zone, parse_duration};

use crate::assert_refused;

#[test]
fn a_way_to_switch_a_job_off_points_to_the_dash() {
    let dash = |text| (text, r#"write "-""#);
    let crons = [
        "0 0 0 31 2 ?",
        "0 0 0 LW * SUN",
        "0 0 31 2 *",
        "0 0 0 1 1 ? 2099",
    ];
    assert_refused(str::parse::<Cron>, &crons.map(dash));
    let delays = [
        "9223372036854775807",
        "9223372036854775807ms",
        "9223372036854775807L",
        "9_223_372_036_854_775_807",
        "PT2562047788015215H30M7S",
        "Long.MAX_VALUE",
        "i64::MAX",
        "Duration :: MAX",
        "#{T(java.lang.Long).MAX_VALUE}",
    ];
    assert_refused(parse_duration, &delays.map(dash));
}

#[test]
fn a_random_value_points_to_jitter_and_an_expression_to_a_placeholder() {
    let cases = [
        ("${random.int(60)}", "`jitter`"),
        ("0 ${random.int[0,59]} * * * *", "`jitter`"),
        ("${random.int(60):5}", "`jitter`"),
        ("${random.long}", "`jitter`"),
        ("#{new java.util.Random().nextInt(700)}", "`jitter`"),
        ("#{@settings.cron}", "${table.key}"),
        ("#{${rate} * 1000}", "${table.key}"),
    ];
    assert_refused(|text| Template::parse(text)?.resolve(|_| None), &cases);
    assert_refused(str::parse::<Cron>, &cases);
    assert_refused(str::parse::<Zone>, &cases);
    assert_refused(parse_duration, &cases);

    let own = Template::parse("${random.seed}").unwrap();
    assert_eq!(own.resolve(|_| Some("7".into())).unwrap(), "7");
}
