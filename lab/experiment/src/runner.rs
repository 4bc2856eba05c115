//! Carrying out trials in a lab.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use edge_deployments::client;
use edgelab_base::Timestamp;
use edgelab_bundle::{Binding, Bundle, Version};
use edgelab_control::event::What;
use edgelab_control::message::WireRequest;
use edgelab_control::{Lab, checks};
use edgelab_probe::{Probe, catchment, millis};
use edgelab_topology::fault::InForce;
use futures::future::try_join_all;

use crate::link_trouble::Evidence;
use crate::steps::Taken;
use crate::{
    Attempts, Counters, Experiment, Lateness, Timing, Trial, Variant, false_alarm, noise, phase, restarts, setup, steps,
};

/// Time for every probe to hear when the trial starts.
const LEAD: Duration = Duration::from_millis(100);
/// How long restored routes may take to win their clients back.
const RETURN_TIMEOUT: Duration = Duration::from_secs(60);
/// The first entry of every log.
const FIRST_HELLO: Version = Version(1);

/// Runs trials in a lab that is up and converged, of any variants that have its Plan.
pub struct Runner<'a, S> {
    lab: &'a Lab,
    experiment: &'a Experiment,
    settle: S,
    /// Each client's PoP on each prefix that is probed, before any fault.
    home: Option<Vec<Option<String>>>,
    /// The variant whose steps were taken last.
    to_undo: Option<&'a Variant>,
    /// How many have been begun in this lab.
    attempts: u32,
}

impl<'a, S: AsyncFn() -> Result<()>> Runner<'a, S> {
    /// `settle` waits for the lab's routing and steering to converge.
    pub async fn new(lab: &'a Lab, experiment: &'a Experiment, settle: S) -> Result<Self> {
        lab.record_routes().await?;
        Ok(Self { lab, experiment, settle, home: None, to_undo: None, attempts: 0 })
    }

    /// Tries a trial until it is undisturbed or out of `attempts`. `say` hears of each wait and repeat.
    pub async fn trial(
        &mut self,
        variant: &'a Variant,
        number: u32,
        mut attempts: Attempts,
        say: impl Fn(&str),
    ) -> Result<Trial> {
        let (lab, tolerance) = (self.lab, self.experiment.tolerance);
        let look = async || noise::look(Some(lab), tolerance).await;
        let (mut timings, mut waited) = (Vec::new(), attempts.before_the_first(&look, &say).await);
        loop {
            let began = Timestamp::now();
            let (mut outcome, machine) = noise::during(tolerance, self.prepare_and_attempt(variant, number)).await;
            let mut trial_events = outcome.iter().flat_map(|trial| &trial.events);
            let first_fault = trial_events.find(|event| matches!(event.what, What::Fault { .. })).map(|event| event.at);
            let restarts = restarts::find(&lab.events_since(began)?, first_fault);
            let Timing { waited_ms, noise, .. } = std::mem::take(&mut waited);
            let mut timing = match &mut outcome {
                Ok(trial) => Timing { waited_ms, noise, ..trial.timings.remove(0) },
                // A call to a process that had just ended failed.
                Err(_) if !restarts.is_empty() => Timing::default(),
                // A stall makes a restore, a deployment or a request time out.
                Err(error) => {
                    let late = if machine.late.is_some() { machine.late } else { look().await.late };
                    let Some(late) = late else { return outcome };
                    let error = String::from_iter(error.to_string().lines().take(1));
                    Timing { disturbed: vec![format!("{late}, and the attempt failed: {error}")], ..Timing::default() }
                }
            };
            timing.disturbed.splice(..0, restarts);
            let repeats =
                !timing.disturbed.is_empty() && attempts.repeats(&mut timing, machine.took, &look, &say).await;
            let causes = timing.disturbed.join("; ");
            timings.push(timing);
            if !repeats {
                return outcome.map(|trial| Trial { timings, ..trial }).context(causes);
            }
            say("again");
        }
    }

    async fn prepare_and_attempt(&mut self, variant: &'a Variant, number: u32) -> Result<Trial> {
        if self.home.is_none() {
            self.home = Some(self.find_home().await?);
        }
        let mut settled = Timestamp::now();
        if let Some(last) = self.to_undo.replace(variant) {
            settled = self.restore().await.context("cannot restore the lab between trials")?;
            self.remove_workers(last, variant).await?;
            setup::empty_stores(self.lab, last).await?;
        }
        self.attempts += 1;
        let variant = &setup::with_own_namespaces(variant, self.attempts);
        self.deploy_workers(variant).await?;
        for (request, number) in variant.setup.iter().zip(1..) {
            request.make(self.lab).await.with_context(|| format!("request {number} of `setup` failed"))?;
        }
        self.attempt(variant, number, settled).await
    }

    /// A stall that ends a BFD session moves clients for a while, and no restore would bring them back there.
    async fn find_home(&self) -> Result<Vec<Option<String>>> {
        let (mut settled, deadline) = (Timestamp::default(), Timestamp::now() + RETURN_TIMEOUT);
        loop {
            let home = pops(self.lab, self.experiment).await?;
            let alarm = false_alarm::find(&self.lab.plan, &[], settled, &self.lab.events_since(settled)?);
            if alarm.is_none() || Timestamp::now() > deadline {
                return Ok(home);
            }
            (self.settle)().await?;
            settled = Timestamp::now();
        }
    }

    /// Returns when it was that every session was up again.
    async fn restore(&self) -> Result<Timestamp> {
        for InForce { fault, .. } in edgelab_control::fault::in_force(&self.lab.state)?.in_force() {
            self.lab.apply(&fault.restore()).await?;
        }
        (self.settle)().await?;
        let settled = Timestamp::now();
        // Every session can be up while routes are still on their way. Each measurement paces the loop.
        let deadline = settled + RETURN_TIMEOUT;
        while Some(pops(self.lab, self.experiment).await?) != self.home {
            ensure!(Timestamp::now() < deadline, "some clients are not back at their PoPs after {RETURN_TIMEOUT:?}");
        }
        checks::await_all_up(self.lab).await?;
        Ok(settled)
    }

    /// Undoes what `last` deployed, but for the Workers that `next` is about to replace. Secrets would outlive that.
    async fn remove_workers(&self, last: &Variant, next: &Variant) -> Result<()> {
        let is_secret = |binding: &Binding| matches!(binding, Binding::Secret { .. });
        for name in BTreeSet::from_iter(last.bundles().map(|bundle| &bundle.name)) {
            let had_secrets =
                last.bundles().any(|bundle| bundle.name == *name && bundle.bindings.values().any(is_secret));
            let (stays_gone, is_hello) = (next.workers.iter().all(|bundle| bundle.name != *name), &**name == "hello");
            let failed = || format!("cannot remove `{name}` between trials");
            if had_secrets || (stays_gone && !is_hello) {
                client::delete(self.lab, name.clone()).await.with_context(failed)?;
            }
            if stays_gone && is_hello {
                client::rollback(self.lab, name.clone(), Some(FIRST_HELLO)).await.with_context(failed)?;
            }
        }
        Ok(())
    }

    /// As new versions, so that no trial meets the isolates or the quarantine that another left.
    async fn deploy_workers(&self, variant: &Variant) -> Result<()> {
        // A restored server can be routed to before its path from the core is open again.
        let deadline = Timestamp::now() + RETURN_TIMEOUT;
        while variant.bundles().next().is_some()
            && let Some(server) = client::stragglers(self.lab).await?.first()
        {
            ensure!(Timestamp::now() < deadline, "{server} has not caught up with the core after {RETURN_TIMEOUT:?}");
            tokio::time::sleep(LEAD / 5).await;
        }
        for bundle in &variant.workers {
            let name = &bundle.name;
            let rollout = client::deploy(self.lab, Bundle::clone(bundle)).await;
            let rollout = rollout.with_context(|| format!("cannot deploy `{name}`"))?;
            let missed = [rollout.unreachable, rollout.pending].concat();
            ensure!(missed.is_empty(), "`{name}` did not reach {} before the trial", missed[0]);
        }
        Ok(())
    }

    /// Seeds the wire for this trial and clears its counts, and returns the servers' counts so far.
    async fn start_counting(&self, number: u32) -> Result<Counters> {
        let counters = Counters::read(self.lab).await?;
        self.lab.tell_wire(WireRequest::Reset { seed: phase::seed_of(self.experiment.seed, number) }).await?;
        Ok(counters)
    }

    async fn attempt(&self, variant: &Variant, number: u32, settled: Timestamp) -> Result<Trial> {
        let Self { lab, experiment, .. } = *self;
        let warm_up = experiment.warm_up;
        let (prepare, leads): (Vec<_>, Vec<_>) = variant
            .series(experiment, number)
            .map(|(client, series, lead)| (Probe::prepare(lab, client, series), lead))
            .unzip();
        let mut probes = try_join_all(prepare).await?;

        let period = if variant.steps.iter().any(|step| step.fault().is_some()) {
            phase::period(&lab.plan)
        } else {
            Duration::ZERO
        };
        let phase = period.mul_f64(phase::shares(experiment.seed, experiment.trials)[number as usize]);
        // The wait comes first, so that the wire's and the servers' counts are of the trial alone.
        let wait = phase::rest(&lab.plan, &variant.steps) + phase;
        let begin = Timestamp::now() + wait + LEAD;
        tokio::time::sleep(wait).await;

        let mut counted_before = self.start_counting(number).await?;
        // On a large lab, reading the counters can use up the lead.
        let begin = begin.max(Timestamp::now() + LEAD / 2);
        let start = begin + warm_up;
        let firsts = leads.into_iter().map(|lead| begin + lead);
        try_join_all(probes.iter_mut().zip(firsts).map(|(probe, first)| probe.start(first))).await?;
        let take_steps = async {
            if warm_up > LEAD {
                tokio::time::sleep((begin + (warm_up - LEAD)).since(Timestamp::now())).await;
                counted_before = self.start_counting(number).await?;
            }
            steps::take(lab, &variant.steps, start).await
        };
        let measure = async { tokio::try_join!(try_join_all(probes.iter_mut().map(Probe::finish)), take_steps) };
        // The wire and the probes run before other work, so they can be on time while the servers starve.
        let (measured, machine) = noise::during(experiment.tolerance, measure).await;
        let (samples, Taken { mut events, deployed, late }) = measured?;
        let wire = lab.tell_wire(WireRequest::Status).await?;
        let counters = Counters::read(lab).await?.since(&counted_before);
        let mut readings = lab.readings_since(start).await.context("cannot read the PoPs' load")?.concat();
        readings.retain(|reading| reading.at <= start + experiment.duration);

        events.extend(lab.events_since(settled)?);
        events.sort_by_key(|event| event.at);
        let evidence = Evidence { plan: &lab.plan, steps: &variant.steps, start, hindered: &wire.hindered };
        let (ended_by_links, unexplained) = evidence.explain(&events);
        let false_alarm = false_alarm::find(&lab.plan, &variant.steps, start, &unexplained);
        events.extend(ended_by_links);
        events.sort_by_key(|event| event.at);
        // A session that fell while the trial was prepared disturbs it too, but is no part of its record.
        events.retain(|event| event.at >= start);
        let tracks = variant.tracks(warm_up, samples);
        let frames = Lateness { p99_ms: millis(wire.late_p99), max_ms: millis(wire.late_max) };
        let mut timing = Timing::judge(frames, wire.overruns, &tracks, late, experiment.tolerance);
        timing.disturbed.extend(false_alarm.into_iter().chain(machine.late));
        let timings = vec![Timing { phase_ms: millis(phase), ..timing }];
        let (variant, users) = (variant.name.to_string(), Vec::new());
        Ok(Trial { variant, number, start, tracks, users, events, deployed, counters, readings, timings })
    }
}

async fn pops(lab: &Lab, experiment: &Experiment) -> Result<Vec<Option<String>>> {
    let targets = || experiment.variants.iter().flat_map(|variant| &variant.probes).map(|set| &set.series.target);
    let mut pops = Vec::new();
    for (index, prefix) in lab.plan.prefixes.iter().enumerate() {
        if index == 0 || prefix.addresses().any(|own| targets().any(|target| target.address.ip() == own)) {
            pops.extend(catchment(lab, Some(&prefix.name)).await?.into_iter().map(|row| row.pop));
        }
    }
    Ok(pops)
}
