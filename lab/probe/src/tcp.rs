//! The TCP probe: a handshake and nothing more. A server's kernel answers it, so it names no server.

use std::net::SocketAddr;
use std::time::Duration;

use edgelab_base::Timestamp;

use crate::dialer::{Stopwatch, connect_tcp};
use crate::{Answer, Failure, pace};

pub(crate) async fn probe(address: SocketAddr, due: Timestamp, timeout: Duration) -> Result<Answer, Failure> {
    let mut watch = Stopwatch::new(due);
    pace::within(due, timeout, connect_tcp(address, &mut watch)).await?;
    let total = watch.phases.connect.filter(|&total| total <= timeout).ok_or_else(|| Failure::timeout(timeout))?;
    Ok(Answer { total, phases: watch.phases, ..Answer::default() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FailureKind;

    #[tokio::test]
    async fn a_listener_answers_and_a_closed_port_refuses() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let attempt = || probe(address, Timestamp::now(), Duration::from_secs(30));
        let answer = attempt().await.unwrap();
        assert_eq!((answer.phases.connect, answer.phases.tls), (Some(answer.total), None));
        drop(listener);
        assert_eq!(attempt().await.unwrap_err().kind, FailureKind::Refused);
    }
}
