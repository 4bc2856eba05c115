//! Short measurements from all of a lab's clients at once.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};
use edgelab_base::Timestamp;
use edgelab_control::{Lab, checks};
use edgelab_topology::Plan;
use edgelab_topology::plan::{NodeId, Prefix, Segment};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{HttpRequest, Probe, Protocol, Reuse, Sample, Series, Target, Url, millis};

/// Where one client lands. Both are `None` if nothing answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub client: String,
    pub pop: Option<String>,
    pub rtt_ms: Option<f64>,
}

/// The clients send by turns, this far apart. All at once they would queue in the lab, and measure that queue.
const TURN: Duration = Duration::from_millis(1);

/// Probes keep their pace whatever happens, and run before the routers and the servers. On a slow machine a hundred
/// would leave those no time to answer.
const ASKING_AT_ONCE: usize = 24;

/// The PoP that answers each client on a prefix, by default the first, and the median UDP round trip to it.
pub async fn catchment(lab: &Lab, prefix: Option<&str>) -> Result<Vec<Row>> {
    catchment_of(lab, Target::echo(&lab.plan, prefix, None)?).await
}

/// The same, for the echo on any one address.
pub async fn catchment_of(lab: &Lab, target: Target) -> Result<Vec<Row>> {
    let (every, count) = rounds(lab.plan.clients().count() as u32);
    let series = Series::new(target, Reuse::Kept, every, count, patience(&lab.plan));
    // Starting a process takes CPU, so all are started before any measures.
    let probes = try_join_all(lab.plan.clients().map(|(id, _)| Probe::prepare(lab, id, series.clone()))).await?;
    let start = Timestamp::now();
    let rows = lab.plan.clients().zip(probes).zip(0..).map(async |(((_, client), mut probe), turn)| {
        probe.start(start + TURN * turn).await?;
        Ok(row(&client.name, &probe.finish().await?))
    });
    try_join_all(rows).await
}

/// How often each client sends, and how many times: 21, or fewer where that would take over a second.
fn rounds(clients: u32) -> (Duration, u32) {
    let clients = clients.max(2);
    (TURN * clients, (1000 / clients).clamp(5, 21))
}

/// A second, or more in a lab with very slow links.
pub fn patience(plan: &Plan) -> Duration {
    let rtts = plan.segments.iter().map(Segment::longest_rtt);
    (rtts.max().unwrap_or_default() * 3).max(Duration::from_secs(1))
}

/// If the catchment changed meanwhile, the last PoP counts.
fn row(client: &str, samples: &[Sample]) -> Row {
    let answers = || samples.iter().filter_map(|sample| Some((sample.outcome.as_ref().ok()?, sample.late)));
    let pop = answers().next_back().and_then(|(answer, _)| answer.pop.clone());
    // This is a property of the path, so the sender's lateness is taken out.
    let mut rtts: Vec<_> =
        answers().filter(|(a, _)| a.pop == pop).map(|(a, late)| a.total.saturating_sub(late)).collect();
    rtts.sort();
    Row { client: client.to_owned(), pop, rtt_ms: rtts.get(rtts.len() / 2).copied().map(millis) }
}

/// Returns as soon as every client has had an answer from the UDP echo, in each family of the
/// first prefix that every PoP serves, and from the Worker. After `deadline`, the error names those that were asking in vain.
pub async fn await_answers(lab: &Lab, deadline: Duration) -> Result<()> {
    let (addresses, unserved) = (lab.plan.prefixes.iter().take(1).flat_map(Prefix::addresses), checks::unserved(lab));
    let echoes = addresses.filter(|address| !unserved.contains(address)).map(Target::echo_at);
    // HTTP/3 takes two round trips, where TLS over TCP takes three.
    let worker = Target::http(&lab.plan, Protocol::H3, HttpRequest::get(Url::hello()), None)?;
    let targets: Vec<Target> = echoes.chain(lab.plan.has_workers().then_some(worker)).collect();
    let has_failed = &AtomicBool::new(false);
    let attempts = lab.plan.clients().flat_map(|(id, client)| {
        targets.iter().map(move |target| async move {
            let Some(why) = first_answer(lab, id, target, deadline).await? else { return anyhow::Ok(String::new()) };
            has_failed.store(true, Relaxed);
            Ok(format!("\n  {}: {} to {}: {why}", client.name, target.protocol, target.address))
        })
    });
    let attempts = stream::iter(attempts.take_while(|_| !has_failed.load(Relaxed)));
    let lacks: String = attempts.buffer_unordered(ASKING_AT_ONCE).try_collect().await?;
    ensure!(lacks.is_empty(), "some clients had no answer within {deadline:.1?}:{lacks}");
    Ok(())
}

/// `None` once there is an answer, or else why there was none.
async fn first_answer(lab: &Lab, client: NodeId, target: &Target, deadline: Duration) -> Result<Option<String>> {
    let every = Duration::from_millis(if target.protocol == Protocol::Udp { 50 } else { 200 });
    let count = deadline.div_duration_f64(every) as u32 + 1;
    let series = Series::new(target.clone(), Reuse::Fresh, every, count, patience(&lab.plan) * 3);
    let mut lack = Some("no answer".to_owned());
    let listen = async {
        let mut probe = Probe::prepare(lab, client, series).await?;
        probe.start(Timestamp::now()).await?;
        while lack.is_some()
            && let Some(sample) = probe.next().await?
        {
            lack = sample.outcome.err().map(|failure| failure.detail);
        }
        anyhow::Ok(())
    };
    tokio::time::timeout(deadline, listen).await.unwrap_or(Ok(()))?;
    Ok(lack)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Answer, Failure};

    #[test]
    fn more_clients_send_no_more_probes_a_second() {
        let expected = [(0, 2, 21), (1, 2, 21), (6, 6, 21), (25, 25, 21), (100, 100, 10), (1000, 1000, 5)];
        for (clients, every_ms, count) in expected {
            assert_eq!(rounds(clients), (Duration::from_millis(every_ms), count));
        }
    }

    #[test]
    fn a_row_is_the_median_to_the_last_pop_without_the_senders_lateness() {
        let sample = |outcome| Sample { due: Timestamp(0), late: Duration::from_millis(1), outcome };
        let from = |pop: &str, ms| {
            sample(Ok(Answer { total: Duration::from_millis(ms), pop: Some(pop.into()), ..Answer::default() }))
        };
        let lost = sample(Err(Failure::timeout(Duration::from_secs(1))));
        let moved = row(
            "paris",
            &[from("lhr", 9), from("lhr", 9), from("iad", 200), from("iad", 81), from("iad", 80), lost.clone()],
        );
        assert_eq!((moved.pop.as_deref(), moved.rtt_ms), (Some("iad"), Some(80.0)));
        assert_eq!(row("paris", &[lost]), Row { client: "paris".into(), pop: None, rtt_ms: None });
    }
}
