//! Requests that are too large, clients that are too slow, and too many of them.

use std::time::Duration;

use http::Request;
use quinn::ConnectionError;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::client::{TRACE, checked_length, run};
use crate::{PROTOCOLS, Server, client};

const SHORT: Duration = Duration::from_millis(100);

#[test]
fn a_url_and_headers_pass_up_to_their_limits() {
    run(async {
        let server = Server::start(|_| {});
        for protocol in PROTOCOLS {
            let mut connection = server.connect(protocol).await;
            let path = "/".repeat(16 * 1024);
            assert_eq!(connection.get(&path).await.unwrap().status(), 200, "{protocol}");
            let refused = connection.get(&(path + "/")).await.unwrap();
            assert_eq!((refused.status().as_u16(), &**refused.body()), (414, "The URL is longer than 16384 bytes.\n"));
            for (size, status) in [(127 * 1024, 200), (128 * 1024, 431)] {
                let request = Request::builder().header("padding", "a".repeat(size));
                let response = connection.start(request, "/cdn-cgi/download?bytes=0", "").await.unwrap();
                assert_eq!(response.status(), status, "{protocol}");
                connection = server.connect(protocol).await;
            }
        }
        assert_eq!(server.count(r#"reason="headers""#).await, 4);
        let answer = server.raw(&format!("GET / HTTP/1.1\r\npadding: {}", "a".repeat(8 << 20))).await;
        assert!(answer.starts_with("HTTP/1.1 431"), "{answer}");
    });
}

#[test]
fn a_body_passes_up_to_its_limit_whether_or_not_its_length_is_stated() {
    run(async {
        let server = Server::start(|config| config.limits.body_bytes = 4);
        for (rest, status) in [
            ("Content-Length: 4\r\n\r\nfour", 200),
            ("Content-Length: 5\r\n\r\n", 413),
            ("Transfer-Encoding: chunked\r\n\r\n4\r\nfour\r\n0\r\n\r\n", 200),
            ("Transfer-Encoding: chunked\r\n\r\n4\r\nfour\r\n1\r\n!\r\n", 413),
        ] {
            let answer = server.raw(&format!("POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n{rest}")).await;
            assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
        }
    });
}

#[test]
fn a_head_or_an_upload_that_stops_gets_408() {
    run(async {
        let server = Server::start(|config| config.limits.head = SHORT);
        for request in ["", "GET / HTTP/1.1\r\nHo"] {
            let answer = server.raw(request).await;
            assert!(answer.starts_with("HTTP/1.1 408") && answer.ends_with("within 100ms.\n"), "{answer}");
        }
        let mut no_handshake = TcpStream::connect(server.at("h2")).await.unwrap();
        no_handshake.read_to_end(&mut Vec::new()).await.unwrap();

        let server = Server::start(|config| config.limits.stall = SHORT);
        let answer = server.raw("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf").await;
        assert!(answer.starts_with("HTTP/1.1 408") && answer.ends_with("body stopped for 100ms.\n"), "{answer}");
    });
}

#[test]
fn a_head_that_stops_closes_a_quic_connection_with_the_reason() {
    run(async {
        let server = Server::start(|config| config.limits.head = Duration::from_secs(2));
        let connection = server.connect("h3").await;
        let mut stream = connection.quic().open_bi().await.unwrap();
        // A HEADERS frame of nine bytes, with none of them.
        stream.0.write_all(&[1, 9]).await.unwrap();
        let error = connection.quic().closed().await.to_string();
        assert!(error.contains("head did not arrive within 2s"), "{error}");
    });
}

#[test]
fn a_response_that_is_not_read_is_cut_short() {
    run(async {
        for protocol in PROTOCOLS {
            let server = Server::start(|config| config.limits.stall = SHORT);
            let mut connection = server.connect(protocol).await;
            let download = connection.download("bytes=1000000000").await;
            server.until(r#"reason="slow_reader""#, 1).await;
            assert!(checked_length(download).await.is_err(), "{protocol}");
        }
    });
}

#[test]
fn an_idle_connection_is_closed_and_a_paced_download_is_not() {
    run(async {
        let server = Server::start(|config| config.limits.idle = SHORT);
        let mut connection = server.connect("plain").await;
        assert_eq!(checked_length(connection.download("bytes=2&rate=4").await).await.unwrap(), 2);
        server.until("edge_open_connections", 0).await;
        assert_eq!(server.count("edge_refusals").await, 0);
    });
}

#[test]
fn a_full_server_refuses_clients_but_not_its_health_check() {
    run(async {
        let server = Server::start(|config| config.limits.connections = 2);
        let mut kept = [server.connect("h3").await, server.connect("h2").await];
        for protocol in ["plain", "http/1.1", "h2"] {
            let response = server.connect(protocol).await.get(TRACE).await.unwrap();
            assert_eq!(response.status(), 503);
            assert_eq!(response.body(), "The server is at its limit of 2 connections.\n");
        }
        let error = client("h3").dial(server.at("h3")).1.await.unwrap_err();
        assert!(
            matches!(error, ConnectionError::ConnectionClosed(close) if close.error_code == quinn::TransportErrorCode::CONNECTION_REFUSED)
        );
        assert!(client("plain").get(([127, 0, 0, 1], server.ports.http).into(), TRACE).await.contains("fl=lhr-1"));

        for connection in &mut kept {
            assert_eq!(connection.get(TRACE).await.unwrap().status(), 200);
        }
        drop(kept);
        server.until("edge_open_connections", 0).await;
        assert_eq!(server.connect("plain").await.get(TRACE).await.unwrap().status(), 200);
    });
}
