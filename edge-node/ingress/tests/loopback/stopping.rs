//! A server that is told to stop.

use std::time::Duration;

use futures::future::join_all;

use crate::client::{TRACE, checked_length, run};
use crate::{PROTOCOLS, Server, client};

#[test]
fn what_is_in_flight_finishes_and_nothing_new_begins() {
    run(async {
        let server = Server::start(|_| {});
        let mut connections = join_all(PROTOCOLS.map(|protocol| server.connect(protocol))).await;
        // Too large for any buffer, so each is in flight until it is read.
        let downloads = join_all(connections.iter_mut().map(|connection| connection.download("bytes=20000000"))).await;
        let mut kept = server.connect("plain").await;
        kept.get(TRACE).await.unwrap();

        server.stop.cancel();
        while kept.get(TRACE).await.unwrap().headers().get("connection").is_none_or(|value| value != "close") {}
        for protocol in PROTOCOLS {
            assert!(client(protocol).connect(server.at(protocol)).await.is_err(), "{protocol}");
        }
        for told_to_go_away in &mut connections[2..] {
            while told_to_go_away.get(TRACE).await.is_ok() {}
        }
        assert!(!server.task.is_finished());
        for length in join_all(downloads.into_iter().map(checked_length)).await {
            assert_eq!(length.unwrap(), 20_000_000);
        }
        server.task.await.unwrap().unwrap();
    });
}

#[test]
fn an_endless_response_does_not_keep_it() {
    run(async {
        let server = Server::start(|config| config.limits.shutdown = Duration::from_millis(50));
        let mut connection = server.connect("h3").await;
        let download = connection.download("bytes=1000000&rate=100").await;
        server.stop.cancel();
        server.task.await.unwrap().unwrap();
        assert!(checked_length(download).await.is_err());
    });
}
