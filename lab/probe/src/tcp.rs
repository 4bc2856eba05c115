//! The TCP probe: a handshake and nothing more. A server's kernel answers it, so it names no server.

use std::net::SocketAddr;
use std::time::Duration;

use edgelab_base::Timestamp;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::dialer::{Stopwatch, connect_tcp};
use crate::dns::{Question, judge};
use crate::{Answer, Failure, FailureKind, pace};

pub(crate) async fn probe(address: SocketAddr, due: Timestamp, timeout: Duration) -> Result<Answer, Failure> {
    let mut watch = Stopwatch::new(due);
    pace::within(due, timeout, connect_tcp(address, &mut watch)).await?;
    let total = watch.phases.connect.filter(|&total| total <= timeout).ok_or_else(|| Failure::timeout(timeout))?;
    Ok(Answer { total, phases: watch.phases, ..Answer::default() })
}

pub(crate) async fn probe_over_tcp(
    question: &Question,
    id: u16,
    address: SocketAddr,
    due: Timestamp,
    timeout: Duration,
) -> Result<Answer, Failure> {
    let mut watch = Stopwatch::new(due);
    let exchange = async {
        let mut stream = connect_tcp(address, &mut watch).await?;
        let (query, reset) = (question.ask(id), |error| Failure::new(FailureKind::Reset, &error));
        stream.write_all(&[&(query.len() as u16).to_be_bytes(), &query[..]].concat()).await.map_err(reset)?;
        let mut reply = vec![0; stream.read_u16().await.map_err(reset)?.into()];
        stream.read_exact(&mut reply).await.map_err(reset)?;
        Ok((watch.elapsed(), reply))
    };
    let outcome = pace::within(due, timeout, exchange).await.and_then(|(total, reply)| {
        let reply = question.reply_in(&reply).filter(|reply| reply.metadata.id == id);
        let reply = reply.ok_or_else(|| Failure::of(FailureKind::Corrupt, "the reply is to another query".into()))?;
        let answer = Answer { total, phases: watch.phases, ..judge(&reply)? };
        if total <= timeout { Ok(answer) } else { Err(Failure::timeout(timeout)) }
    });
    outcome.map_err(|failure| Failure { phases: watch.phases.into(), ..failure })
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
