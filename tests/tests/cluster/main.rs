//! Jobs that run once across replicas.
//!
//! `one_replica` and `replicas` are one suite, which runs on each store with real processes. The
//! servers are Debian's, so those tests, and the slow ones on SQLite, are ignored unless asked for:
//!
//! ```sh
//! apt-get install postgresql pgbouncer redis-server faketime openssl
//! cargo test -p tests --features postgres,redis --test cluster -- --include-ignored
//! ```
#![cfg(target_os = "linux")]
#![cfg_attr(
    not(all(feature = "postgres", feature = "redis")),
    allow(dead_code, reason = "the rest of the suite needs a server")
)]

#[macro_use]
mod cases;
#[expect(dead_code, reason = "`operations` uses more of it")]
#[path = "../operations/browser.rs"]
mod browser;
mod connecting;
mod cut_short;
mod dashboard;
mod fleet;
mod forgotten;
mod history;
mod in_force;
mod left_out;
mod one_replica;
mod outages;
mod paused_executor;
mod pauses;
mod relay;
mod replicas;
#[expect(dead_code, reason = "`browser` needs it")]
#[path = "../operations/rig.rs"]
mod rig;
mod servers;
mod sql;
mod start_up;
mod tls;
mod upgrade;
mod virtual_clock;

/// Stands for the tests that are not compiled, so that they show as ignored.
#[cfg(not(all(feature = "postgres", feature = "redis")))]
#[test]
#[ignore = "needs `--features postgres,redis`, and Debian's postgresql and redis-server"]
fn on_real_servers() {
    panic!("run these with `--features postgres,redis`");
}

macro_rules! on_any_store {
    ($kind:ident, $attributes:tt) => {
        cases!($kind, $attributes, one_replica::{
            each_tick_is_run_once_or_counted,
            a_job_ten_leases_long_never_overlaps_itself,
            a_fixed_delay_counts_from_the_last_end_anywhere,
            skip_drops_the_ticks_of_a_run_anywhere,
            the_callback_of_a_refused_run_now_may_wait_for_the_store,
            a_thousand_jobs_with_any_names_each_run_once,
        });
    };
}

macro_rules! on_a_shared_store {
    ($kind:ident, $needs:literal) => {
        cases!($kind, [#[ignore = $needs]], replicas::{
            another_takes_over_from_a_killed_holder,
            a_frozen_holder_is_cancelled_and_leaves_the_new_lease_alone,
            a_signalled_holder_keeps_its_lease_to_the_end_and_claims_no_more,
            run_now_waits_for_the_lease,
            run_now_is_rejected_under_skip,
            run_now_gets_its_turn_from_a_job_that_is_always_due,
            ticks_missed_by_all_are_made_up_once,
            namespaces_do_not_meet,
        }, in_force::{
            a_new_schedule_makes_up_nothing,
            a_job_that_was_switched_off_makes_up_nothing,
            a_rollback_makes_up_nothing,
            a_replica_without_a_scheduler_costs_the_others_no_tick,
        }, pauses::{
            a_pause_holds_for_every_replica_and_over_restarts,
            a_process_without_a_scheduler_pauses_and_resumes_the_workers,
            a_pause_is_written_back_to_a_store_that_has_lost_it,
        }, paused_executor::{
            a_queued_claim_goes_to_another_replica_with_its_tick,
            a_run_now_does_not_keep_the_lease,
            a_retry_is_left_to_another_replica,
        }, history::{
            every_replica_has_the_history_also_after_a_restart,
            a_killed_run_and_its_repeat_are_in_the_history,
            the_history_is_bounded_and_has_overlapping_runs,
        }, left_out::{
            a_job_that_is_brought_back_makes_up_nothing,
            a_deploy_in_which_the_job_does_not_run_has_not_left_it_out,
            replicas_with_other_jobs_cost_a_job_no_tick,
        }, cut_short::{
            a_killed_run_is_repeated_under_allow,
            a_killed_run_is_repeated_after_its_backoff,
            attempts_are_counted_across_replicas,
            a_killed_run_now_is_repeated,
            without_retry_a_killed_run_is_only_reported,
            a_run_that_the_drain_abandons_is_repeated,
            a_backoff_that_the_drain_cancels_goes_on_elsewhere,
            a_run_that_has_timed_out_is_not_repeated,
            a_frozen_holders_run_is_repeated_once,
        }, outages::{
            tokens_rise_after_the_store_has_lost_its_data,
            a_newer_format_is_refused,
        });
    };
}

#[cfg(any(feature = "postgres", feature = "redis"))]
macro_rules! on_a_server {
    ($kind:ident, $needs:literal $(, $module:ident::$more:tt)*) => {
        on_any_store!($kind, [#[ignore = $needs]]);
        on_a_shared_store!($kind, $needs);
        cases!($kind, [#[ignore = $needs]], replicas::{
            clocks_five_seconds_apart_change_nothing,
            a_fast_clock_starts_nothing_early,
        }, pauses::{
            a_pause_during_an_outage_is_stored_after_it,
            a_pause_that_a_shutdown_loses_is_warned_of,
        }, dashboard::{
            dashboards_agree_on_a_job_and_tell_of_an_outage,
        }, cut_short::{
            a_run_that_an_outage_cancels_is_repeated,
            a_run_that_ends_during_an_outage_is_not_repeated,
        }, forgotten::{
            a_store_that_syncs_every_write_makes_up_its_outage,
        }, upgrade::{
            a_tick_missed_during_the_upgrade_is_made_up_once,
            a_schedule_that_changes_with_the_upgrade_makes_up_nothing,
            both_formats_share_a_row,
            a_row_of_format_2_opens_whole,
            older_formats_leave_the_pause_and_the_history_alone,
        }, outages::{
            a_restart_of_the_store_repeats_no_tick,
            a_silent_store_cancels_the_run_and_stops_no_other_job,
            a_claim_whose_reply_is_lost_runs_once,
            a_store_that_refuses_only_writes_is_reported,
            a_wrong_password_is_reported_and_not_shown,
        } $(, $module::$more)*);
    };
}

mod memory {
    on_any_store!(Memory, []);
}

mod sqlite {
    on_any_store!(Sqlite, []);
    on_a_shared_store!(Sqlite, "slow: together, these wait out a minute of leases");
    cases!(
        Sqlite,
        [],
        outages::{ a_locked_file_cancels_the_run_until_it_is_free }
    );
}

#[cfg(feature = "postgres")]
mod postgres {
    on_a_server!(Postgres, "needs Debian's postgresql, faketime and openssl",
        tls::{sslmode_means_what_it_does_in_libpq},
        outages::{a_locked_table_does_not_use_up_connections},
        upgrade::{a_role_that_may_not_change_tables_is_given_the_sql});
}

#[cfg(feature = "postgres")]
mod pgbouncer {
    on_a_server!(
        PgBouncer,
        "needs Debian's postgresql, pgbouncer and faketime"
    );
}

#[cfg(feature = "redis")]
mod redis {
    on_a_server!(Redis, "needs Debian's redis-server, faketime and openssl",
    tls::{rediss_checks_the_certificate},
    outages::{a_restart_without_persistence_repeats_no_tick},
    forgotten::{
        ticks_since_a_snapshot_are_passed_over,
        an_empty_store_repeats_no_tick_on_a_new_replica,
        an_empty_store_repeats_no_tick_on_a_replica_that_was_cut_off,
        a_run_that_a_snapshot_shows_as_going_is_not_repeated,
        ticks_since_a_promoted_replica_fell_behind_are_passed_over,
        a_user_who_may_not_ask_for_info_still_runs_jobs,
    });
}
