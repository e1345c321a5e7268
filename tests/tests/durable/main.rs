//! Durable calls, with real processes and servers. Each process writes what it stored and what it
//! ran in a ledger, which the tests check.
//!
//! One suite runs on each store. The servers are Debian's, so those tests are ignored unless asked for:
//!
//! ```sh
//! apt-get install postgresql pgbouncer
//! cargo test -p tests --features postgres --test durable -- --include-ignored
//! ```
#![cfg(target_os = "linux")]

#[macro_use]
#[path = "../cluster/cases.rs"]
mod cases;
mod crashes;
mod deploys;
mod fleet;
mod health;
mod keys;
#[cfg(feature = "postgres")]
mod outages;
#[cfg(feature = "postgres")]
#[path = "../cluster/relay.rs"]
mod relay;
mod retries;
mod schema;
#[expect(dead_code, reason = "the cluster's tests use more of it")]
#[path = "../cluster/servers.rs"]
mod servers;
#[path = "../cluster/sql.rs"]
mod sql;
mod sqlite_file;
mod transactions;
mod values;

/// Stands for the tests that are not compiled, so that they show as ignored.
#[cfg(not(feature = "postgres"))]
#[test]
#[ignore = "needs `--features postgres`, and Debian's postgresql and pgbouncer"]
fn on_postgres() {
    panic!("run these with `--features postgres`");
}

macro_rules! on_any_store {
    ($kind:ident, $attributes:tt) => {
        cases!($kind, $attributes, crashes::{
            with_no_fault_each_call_runs_once,
            twenty_queued_mails_survive_a_kill,
            no_stored_call_is_lost_to_random_kills,
            a_process_frozen_at_any_moment_holds_up_no_call,
            a_result_from_a_lost_lease_is_refused,
            blocked_pools_cost_no_call_its_lease,
            a_call_that_aborts_its_process_dies_alone,
        }, retries::{
            by_default_the_second_attempt_is_seconds_away,
            attempts_and_backoffs_hold_across_restarts,
            a_dead_letter_stays_until_it_is_retried_or_deleted,
        }, transactions::{
            a_committed_call_runs_and_sees_its_rows,
            a_transaction_that_is_not_committed_leaves_no_call,
            a_key_in_use_does_not_spoil_the_transaction,
            an_event_reaches_each_listener_only_if_committed,
            plain_sql_makes_a_call,
        }, deploys::{
            twenty_processes_start_at_once,
            a_rolling_deploy_adds_renames_and_changes_functions,
            calls_that_nobody_claims_are_warned_of,
            consume_says_who_runs_what,
            namespaces_do_not_meet,
            a_busy_process_leaves_the_backlog_to_others,
            a_shutdown_finishes_running_calls_and_gives_back_the_rest,
            a_call_that_a_shutdown_abandons_runs_elsewhere,
            a_shutdown_stores_the_calls_that_nobody_waited_for,
        }, keys::{
            of_callers_that_race_for_a_key_one_wins,
            a_key_is_taken_over_a_restart_until_its_call_is_cancelled,
            a_delayed_call_outlives_its_caller_and_is_never_early,
            old_endings_are_forgotten_but_for_dead_letters_and_the_last_keys,
            another_process_sees_status_progress_and_the_result,
            a_cancel_stops_a_call_in_another_process,
            ordered_calls_take_turns_across_processes,
            a_killed_call_keeps_its_turn,
            a_call_that_is_cancelled_or_dead_passes_its_turn_on,
        }, values::{
            arguments_and_results_come_back_exactly_or_are_refused,
            awkward_text_in_a_key_or_an_error_harms_no_other_call,
            passwords_and_arguments_stay_out_of_the_most_detailed_log,
        }, health::{
            health_stays_bad_while_only_writes_fail,
        }, schema::{
            a_newer_format_is_refused_and_left_alone,
        });
    };
}

mod sqlite {
    on_any_store!(Sqlite, []);
}

#[cfg(feature = "postgres")]
macro_rules! on_a_server {
    ($kind:ident, $needs:literal) => {
        on_any_store!($kind, [#[ignore = $needs]]);
        cases!($kind, [#[ignore = $needs]], outages::{
            work_goes_on_after_restarts_and_crashes_of_the_server,
            a_crash_of_the_server_loses_no_call_that_was_just_stored,
        }, transactions::{
            a_key_in_an_open_transaction_holds_up_no_other_call,
        });
    };
}

#[cfg(feature = "postgres")]
mod postgres {
    on_a_server!(Postgres, "needs Debian's postgresql");
}

#[cfg(feature = "postgres")]
mod pgbouncer {
    on_a_server!(PgBouncer, "needs Debian's postgresql and pgbouncer");
}
