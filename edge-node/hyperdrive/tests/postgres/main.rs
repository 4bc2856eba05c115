//! The pool, alone and behind the proxy, with a real PostgreSQL. A database takes a second to make, so each test is
//! many cases that share one.

mod cluster;
mod driver;
mod edge;
mod faults;
mod fidelity;
mod isolation;
mod queue;
mod sessions;
mod tls;
mod wire;

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use cluster::Cluster;
use futures::FutureExt;
use tokio::task::LocalSet;
use tokio::time::timeout;

/// Runs each case on a `LocalSet` of its own, so that its pools end with it. One that fails does not hide the rest.
macro_rules! cases {
    ($cluster:ident: $($case:path),+ $(,)?) => {
        let mut failed = Vec::<&str>::new();
        $(
            let case = timeout(Duration::from_secs(30), AssertUnwindSafe($case(&$cluster)).catch_unwind());
            if !matches!(LocalSet::new().run_until(case).await, Ok(Ok(()))) {
                failed.push(stringify!($case));
            }
        )+
        assert!(failed.is_empty(), "these failed or did not end: {failed:?}");
    };
}

#[tokio::test]
async fn a_pool_lends_clean_connections() {
    let cluster = Cluster::start().await;
    cases!(cluster:
        isolation::nothing_passes_to_the_next_borrower,
        isolation::start_up_parameters_follow_their_client,
        isolation::unfinished_work_is_rolled_back,
        isolation::a_vanished_borrowers_statement_is_cancelled,
        isolation::an_idle_transaction_is_ended,
        isolation::a_borrower_that_does_not_read_is_ended,
        queue::turns_come_in_order,
        queue::the_wait_is_bounded,
        queue::a_crowd_stays_within_the_size,
        queue::describing_holds_no_connection,
        queue::a_pipeline_gives_way_between_transactions,
        faults::every_kind_of_password_works,
        faults::a_full_database_is_waited_for,
        faults::a_long_statement_is_no_fault,
        faults::a_frozen_database_fails_and_recovers,
        faults::a_restart_fails_and_recovers,
    );
}

#[tokio::test]
async fn a_proxy_and_a_pool_pass_for_the_database() {
    let cluster = Cluster::start().await;
    cases!(cluster:
        fidelity::random_sessions_get_the_databases_own_answers,
        fidelity::a_lost_begin_ends_the_session,
        fidelity::a_write_before_terminate_is_carried_out,
        driver::prepared_statements_follow_their_client,
        driver::transactions_hold_together,
        driver::much_data_flows_both_ways,
        driver::only_plain_reads_are_cached,
        driver::a_new_schema_is_noticed,
        driver::a_client_outlives_faults,
        tls::each_mode_checks_what_it_says,
        // From here on, over TLS.
        sessions::a_cancel_request_ends_the_statement,
    );
}

#[tokio::test]
async fn a_session_keeps_what_it_sets_and_shares_none_of_it() {
    let cluster = Cluster::start().await;
    cases!(cluster:
        sessions::only_the_bindings_login_is_taken,
        sessions::settings_last_and_hold_no_connection,
        sessions::a_role_keeps_its_rights_and_its_rows,
        sessions::a_superuser_can_give_up_its_rights,
        sessions::reset_returns_to_the_start_up_parameters,
        sessions::what_cannot_be_moved_pins_the_connection,
        sessions::a_listener_is_notified,
        sessions::a_pinned_session_is_told_when_it_loses_its_connection,
        sessions::nothing_volatile_is_cached_behind_a_name,
        sessions::a_cancel_request_ends_the_statement,
    );
}
