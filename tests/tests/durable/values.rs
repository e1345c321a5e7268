//! Values that a database may not keep as they are, and ones that must stay out of logs.

use tests::shop::{Act, Call, Event, Function, Request, Sample};

use crate::fleet::{Fleet, SHOP, Shop, WEB};
use crate::servers::Kind;

const AWKWARD: &str = "a\0b \\u0000 '; -- $1 ?1 \" \\ \n \u{1F980} \u{FFFF}";

pub(crate) fn arguments_and_results_come_back_exactly_or_are_refused(kind: Kind) {
    let fleet = Fleet::new(kind);
    let (mut web, _worker) = (fleet.start("web", WEB), fleet.start("worker", ""));
    let sample = |text: &str, float: f64| Sample {
        text: text.into(),
        integers: (u64::MAX, u128::MAX, i128::MIN),
        float: float.to_bits(),
    };
    let nearly_too_large = "x".repeat((1 << 20) - 1000);
    for sample in [
        sample(AWKWARD, -0.0),
        sample(&nearly_too_large, 2.225_073_858_507_201e-308),
    ] {
        let echoed: String = web.ask(Request::Echo(sample.clone()));
        assert!(echoed == format!("{sample:?}"), "{echoed:.300}");
    }

    let too_large = "x".repeat(1 << 20);
    for sample in [
        sample("", f64::NAN),
        sample("", f64::NEG_INFINITY),
        sample(&too_large, 0.0),
    ] {
        let refusal = web.try_ask::<String>(Request::Echo(sample)).unwrap_err();
        assert_eq!(refusal.kind, "Rejected", "{refusal:?}");
    }
    assert_eq!(fleet.unfinished(), 0);
}

pub(crate) fn awkward_text_in_a_key_or_an_error_harms_no_other_call(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut shop = fleet.start(
        "shop",
        "[tasks.retried]\nretry = { attempts = 2, backoff = '1ms' }",
    );
    let stored = shop.try_ask::<()>(Request::Store(vec![
        Call::new(1),
        Call::new(2).key(AWKWARD),
        Call::new(3).to(Function::Ordered(AWKWARD.into())),
        Call::new(4)
            .to(Function::Retried)
            .doing(Act::Fail(AWKWARD.into())),
        Call::new(5),
    ]));
    match stored {
        Ok(()) => {
            shop.result(2).unwrap();
            assert_eq!(shop.status(AWKWARD).state, "Ended(Succeeded)");
        }
        Err(refusal) => assert_eq!(refusal.kind, "Rejected", "{refusal:?}"),
    }
    for id in [1, 3, 5] {
        shop.result(id).unwrap();
    }
    fleet.await_event(3, &Event::Saw(AWKWARD.into()));
    let error = shop.result(4).unwrap_err();
    assert!(
        error.kind == "Failed" && error.text.contains('\u{1F980}'),
        "{error:?}"
    );
    // It is not the key that ends at the NUL.
    assert_eq!(shop.ask::<Option<()>>(Request::Status("a".into())), None);
    shop.order(Request::Cancel(AWKWARD.into()));
}

pub(crate) fn passwords_and_arguments_stay_out_of_the_most_detailed_log(kind: Kind) {
    const SECRET: &str = "4111-1111-1111-1111";
    let fleet = Fleet::new(kind);
    fleet.sql("CREATE TABLE orders (id bigint)");
    let mut shop = Shop::start(fleet.command(&[SHOP], "shop", "").env("LOG", "trace"));
    let carrying = |id, text: String| Call::new(id).doing(Act::Carry(text));
    shop.store([carrying(1, SECRET.into())]);
    shop.order(Request::Begin(carrying(2, SECRET.into())));
    shop.order(Request::Commit);
    shop.order(Request::Detach(vec![carrying(3, SECRET.repeat(100_000))]));
    fleet.sql(&format!(
        r#"INSERT INTO async_core_calls (function, arguments) VALUES ('greet', '{{"id": "{SECRET}"}}')"#
    ));
    fleet.await_empty();
    fleet.await_that("both failures are reported", || fleet.failures().len() == 2);

    // `stop` looks for the password.
    let told = shop.stop() + "\n" + &fleet.failures().join("\n");
    let as_bytes = format!("{:?}", SECRET.as_bytes());
    let leaks =
        |line: &&str| line.contains(SECRET) || line.contains(as_bytes.trim_matches(['[', ']']));
    assert_eq!(
        told.lines().find(leaks).map(|line| format!("{line:.600}")),
        None
    );
}
