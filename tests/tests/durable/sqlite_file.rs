//! What can go wrong with a SQLite file. No stored call is lost, and nothing needs a restart.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;

use tests::shop::{Act, Call, Event, Request};

use crate::fleet::{Fleet, SHOP, SHORT_LEASE, Shop, WEB, end_streams, start_streams};
use crate::servers::Kind;
use crate::sql::Lock;

#[test]
fn every_commit_is_synced_to_a_write_ahead_log() {
    let fleet = Fleet::new(Kind::Sqlite);
    let mut shop = fleet.start("shop", "");
    shop.dead_letters();
    // A trigger runs on the connection that writes, and so sees its settings.
    fleet.sql(
        "CREATE TABLE seen (level);
        CREATE TRIGGER look AFTER INSERT ON async_core_calls
        BEGIN INSERT INTO seen SELECT synchronous FROM pragma_synchronous; END",
    );
    shop.store([Call::new(1)]);
    shop.result(1).unwrap();
    shop.store([Call::new(2)]);
    const FULL: &str = "2";
    assert_eq!(fleet.sql("SELECT min(level) FROM seen"), FULL);
    assert_eq!(fleet.sql("PRAGMA journal_mode"), "wal");
}

#[test]
fn a_lock_that_outlasts_the_lease_only_delays_calls() {
    let fleet = Fleet::new(Kind::Sqlite);
    let mut shops = fleet.start_many(2, SHORT_LEASE);
    shops[0].store([Call::new(1).doing(Act::Hold)]);
    fleet.await_event(1, &Event::Started(1));
    start_streams(&mut shops);
    fleet.await_traffic(10);

    let lock = Lock::take(&fleet.server);
    shops[0].tell(&Request::Store(vec![Call::new(2)]));
    fleet.ledger.open_gate(None);
    std::thread::sleep(Duration::from_secs(2));
    drop(lock);
    assert_eq!(shops[0].answer(), Ok(()));
    fleet.await_traffic(10);
    end_streams(&mut shops);
    fleet.assert_none_lost();
}

#[test]
fn a_read_only_file_is_an_error_until_it_can_be_written() {
    let fleet = Fleet::new(Kind::Sqlite);
    let mut web = fleet.start("web", WEB);
    web.store([Call::new(1)]);
    web.stop();
    let folder = fleet.server.path("");
    let set_mode = |mode| {
        for file in fs::read_dir(&folder).unwrap() {
            fs::set_permissions(file.unwrap().path(), Permissions::from_mode(mode)).unwrap();
        }
    };
    set_mode(0o400);

    let is_root = folder.metadata().unwrap().uid() == 0;
    // Root could write it all the same.
    let humble = [
        "setpriv",
        "--inh-caps=-all",
        "--bounding-set=-dac_override",
        SHOP,
    ];
    let program = if is_root { &humble[..] } else { &[SHOP] };
    let mut shop = Shop::start(&mut fleet.command(program, "shop", ""));
    let refusal = shop.try_store(Call::new(2)).unwrap_err();
    assert_eq!(refusal.kind, "Unavailable");
    assert!(refusal.text.contains("readonly"), "{refusal:?}");
    assert_eq!(fleet.starts().len(), 0);

    set_mode(0o600);
    shop.store([Call::new(3)]);
    fleet.assert_each_ran_once();
    assert_eq!(fleet.starts().len(), 2);
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk that only its process sees"]
fn a_full_disk_is_an_error_until_there_is_room() {
    let fleet = Fleet::new(Kind::Sqlite);
    let folder = fleet.server.path("");
    let folder = folder.to_str().unwrap();
    let script = r#"mount -t tmpfs -o size=8m disk "$0" && exec "$@""#;
    let program = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        folder,
        SHOP,
    ];
    let mut shop = Shop::start(&mut fleet.command(&program, "shop", SHORT_LEASE));
    shop.store((1..=20).map(|id| Call::new(id).doing(Act::Hold)));
    fleet.await_starts(1);

    let ballast = format!("/proc/{}/root{folder}ballast", shop.process().child().id());
    let filled = io::copy(&mut io::repeat(1), &mut fs::File::create(&ballast).unwrap());
    assert_eq!(filled.unwrap_err().kind(), ErrorKind::StorageFull);
    // These end while their results cannot be written.
    fleet.ledger.open_gate(None);
    let refusal = shop.try_store(Call::new(21).doing(Act::Carry("x".repeat(500_000))));
    let refusal = refusal.unwrap_err();
    assert!(
        refusal.kind == "Unavailable" && refusal.text.contains("full"),
        "{refusal:?}"
    );

    fs::remove_file(ballast).unwrap();
    shop.store([Call::new(22)]);
    for id in (1..=20).chain([22]) {
        assert_eq!(shop.result(id).unwrap(), "shop");
    }
    assert!(!fleet.calls(&Event::Succeeded).contains(&21));
}
