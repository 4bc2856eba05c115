//! Carrying out trials in a lab.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use edgelab_control::event::Event;
use edgelab_control::message::WireRequest;
use edgelab_control::{Lab, Timestamp};
use edgelab_probe::{Probe, catchment, millis};
use edgelab_topology::fault::{Fault, Verb};
use futures::future::try_join_all;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Counters, Experiment, Key, Lateness, Step, Timing, Track, Trial, Variant, false_alarm, phase};

/// Time for every probe to hear when the trial starts.
const LEAD: Duration = Duration::from_millis(100);
/// How long restored routes may take to win their clients back.
const RETURN_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs trials in a lab that is up and converged, of any variants that have its Plan.
pub struct Runner<'a, S> {
    lab: &'a Lab,
    experiment: &'a Experiment,
    settle: S,
    /// Each client's PoP before any fault.
    home: Vec<Option<String>>,
    /// The variant whose steps were taken last.
    to_undo: Option<&'a Variant>,
}

impl<'a, S: AsyncFn() -> Result<()>> Runner<'a, S> {
    /// `settle` waits for the lab's routing and steering to converge.
    pub async fn new(lab: &'a Lab, experiment: &'a Experiment, settle: S) -> Result<Self> {
        lab.record_routes().await?;
        Ok(Self { lab, experiment, settle, home: pops(lab).await?, to_undo: None })
    }

    /// Tries a trial until it is undisturbed or out of attempts. `on_repeat` hears why each repeat is needed.
    pub async fn trial(
        &mut self,
        variant: &'a Variant,
        number: u32,
        mut on_repeat: impl FnMut(&Timing),
    ) -> Result<Trial> {
        let mut timings = Vec::new();
        loop {
            if let Some(last) = self.to_undo.replace(variant) {
                self.restore(&last.steps).await.context("cannot restore the lab between trials")?;
            }
            let trial = self.attempt(variant, number).await?;
            timings.extend_from_slice(&trial.timings);
            if !trial.is_disturbed() || timings.len() >= self.experiment.tolerance.attempts as usize {
                return Ok(Trial { timings, ..trial });
            }
            trial.timings.iter().for_each(&mut on_repeat);
        }
    }

    async fn restore(&self, steps: &[Step]) -> Result<()> {
        for (index, step) in steps.iter().enumerate() {
            if steps[..index].iter().all(|earlier| earlier.fault.target != step.fault.target) {
                self.lab.apply(&Fault { verb: Verb::Restore, target: step.fault.target.clone() }).await?;
            }
        }
        (self.settle)().await?;
        // Every session can be up while routes are still on their way. Each measurement paces the loop.
        let deadline = Timestamp::now() + RETURN_TIMEOUT;
        while pops(self.lab).await? != self.home {
            ensure!(Timestamp::now() < deadline, "some clients are not back at their PoPs after {RETURN_TIMEOUT:?}");
        }
        Ok(())
    }

    async fn attempt(&self, variant: &Variant, number: u32) -> Result<Trial> {
        let Self { lab, experiment, .. } = *self;
        let senders = || variant.probes.iter().flat_map(|set| set.clients.iter().map(move |&client| (set, client)));
        let mut probes = try_join_all(senders().map(|(set, id)| Probe::prepare(lab, id, set.series.clone()))).await?;

        let period = if variant.steps.is_empty() { Duration::ZERO } else { phase::period(&lab.plan) };
        let phase = period.mul_f64(phase::shares(experiment.seed, experiment.trials)[number as usize]);
        // The wait comes first, so that the wire's and the servers' counts are of the trial alone.
        let start = Timestamp::now() + phase + LEAD;
        tokio::time::sleep(phase).await;

        let counted_before = Counters::read(lab).await?;
        let mut seeds = ChaCha8Rng::seed_from_u64(experiment.seed);
        seeds.set_stream(number.into());
        lab.call_wire(WireRequest::Reset { seed: seeds.next_u64() }).await?;
        // On a large lab, reading the counters can use up the lead.
        let start = start.max(Timestamp::now() + LEAD / 2);
        try_join_all(probes.iter_mut().map(|probe| probe.start(start))).await?;
        let (samples, (mut events, steps)) = tokio::try_join!(
            try_join_all(probes.iter_mut().map(Probe::finish)),
            self.take_steps(&variant.steps, start)
        )?;
        let wire = lab.call_wire(WireRequest::Status).await?;
        let counters = Counters::read(lab).await?.since(&counted_before);

        events.extend(lab.events_since(start)?);
        events.sort_by_key(|event| event.at);
        let false_alarm = false_alarm::find(&lab.plan, &variant.steps, start, &events);
        let variant = variant.name.to_string();
        let tracks = senders().zip(samples).map(|((set, client), samples)| Track {
            key: Key {
                variant: variant.clone(),
                probe: set.name.to_string(),
                client: lab.plan[client].name.to_string(),
            },
            protocol: set.series.target.protocol,
            samples,
        });
        let tracks: Vec<Track> = tracks.collect();
        let frames = Lateness { p99_ms: millis(wire.late_p99), max_ms: millis(wire.late_max) };
        let mut timing = Timing::judge(frames, wire.overruns, &tracks, steps, experiment.tolerance);
        timing.disturbed.extend(false_alarm);
        let timings = vec![Timing { phase_ms: millis(phase), ..timing }];
        Ok(Trial { variant, number, start, tracks, events, counters, timings })
    }

    /// Applies each step on schedule. Returns when each began and was in force, and how late they began.
    async fn take_steps(&self, steps: &[Step], start: Timestamp) -> Result<(Vec<Event>, Lateness)> {
        let plan = &self.lab.plan;
        let (mut events, mut delays) = (Vec::new(), Vec::new());
        for together in steps.chunk_by(|a, b| a.at == b.at) {
            let due = start + together[0].at;
            tokio::time::sleep(due.since(Timestamp::now())).await;
            delays.push(Timestamp::now().since(due));
            for Step { fault, .. } in together {
                let (node, detail) = (fault.target.describe(plan), fault.describe(plan));
                let event = |kind: &str| Event {
                    at: Timestamp::now(),
                    node: node.clone(),
                    kind: kind.into(),
                    detail: detail.clone(),
                };
                events.push(event("fault"));
                self.lab.apply(fault).await.with_context(|| format!("cannot {detail}"))?;
                events.push(event("fault-applied"));
            }
        }
        Ok((events, Lateness::of(delays)))
    }
}

async fn pops(lab: &Lab) -> Result<Vec<Option<String>>> {
    Ok(catchment(lab, None).await?.into_iter().map(|row| row.pop).collect())
}
