//! A saved run, as the updates that a page would have had while one of its trials ran.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use anyhow::{Result, ensure};
use edgelab_control::load::Level;
use edgelab_experiment::record::{Point, Record};
use edgelab_experiment::{DEFAULT_VARIANT, Experiment, GaugeRow, Key, Variant};
use edgelab_probe::millis;
use edgelab_topology::demand::Gauge;
use edgelab_topology::fault::FaultState;
use serde_json::{Value, json};

use crate::actions::{Action, Cost, State};
use crate::faults::Shown;
use crate::forecast::Forecast;
use crate::track::Reach;
use crate::view::{Client, Event, View};
use crate::world;

/// A trial has this many evenly spaced updates, and one at each of up to this many changes of a client's PoP.
const EVEN_UPDATES: u32 = 300;
const MOST_CHANGES: usize = 1000;

pub struct Replay {
    experiment: Experiment,
    record: Record,
    /// Those that the run has: an index into the variants, and a number.
    trials: Vec<(usize, u32)>,
}

/// How a trial stands from one step to the next.
struct Stage {
    from_ms: f64,
    forecast: Forecast,
    faults: Arc<Vec<Shown>>,
    actions: Arc<Vec<Action>>,
}

impl Replay {
    pub fn new(experiment: Experiment, record: Record) -> Result<Self> {
        let mut trials = experiment.trials_of(None);
        let has_probes = BTreeSet::from_iter(record.summary.tallies.iter().map(|row| (&*row.key.variant, row.trial)));
        trials.retain(|&(variant, number)| has_probes.contains(&(&*experiment.variants[variant].name, number)));
        ensure!(
            !trials.is_empty(),
            "the run follows the users of an Internet, who have no place on this map; its report shows them"
        );
        Ok(Self { experiment, record, trials })
    }

    /// The world of one trial, with its `replay`. `None` if there is no such trial.
    pub fn world(&self, chosen: usize) -> Option<Value> {
        let &(variant, trial) = self.trials.get(chosen)?;
        let variant = &self.experiment.variants[variant];
        let series = &variant.probes.first()?.series;
        let title = |&(variant, trial): &(usize, u32)| match &*self.experiment.variants[variant].name {
            DEFAULT_VARIANT => format!("trial {trial}"),
            name => format!("{name}, trial {trial}"),
        };
        let mut world = world::describe(&variant.plan, series.target.address.ip(), series.every);
        world["lab"] = json!(self.experiment.name);
        world["replay"] = json!({
            "trials": Vec::from_iter(self.trials.iter().map(title)),
            "chosen": chosen,
            "simulated": self.record.summary.simulated,
            "updates": self.updates(variant, trial),
        });
        Some(world)
    }

    fn updates(&self, variant: &Variant, trial: u32) -> Vec<Value> {
        // Each client that sends any probe, with its first.
        let keys = Vec::from_iter(variant.plan.clients().filter_map(|(id, client)| {
            let probe = variant.probes.iter().find(|set| set.clients.contains(&id))?.name.to_string();
            Some(Key { variant: variant.name.to_string(), probe, client: client.name.to_string() })
        }));
        let points = |key| self.record.trials_of(key).get(trial as usize).map_or(&[][..], Vec::as_slice);
        let stages = self.stages(variant, trial, &keys);
        let own_events = self.record.events.iter().filter(|row| row.variant == *variant.name && row.trial == trial);
        let mut events = own_events.zip(1..).peekable();
        let gauges =
            Vec::from_iter(self.record.gauges.iter().filter(|row| row.variant == *variant.name && row.trial == trial));

        let (mut updates, mut sent) = (Vec::new(), None);
        for now_ms in moments(millis(self.experiment.duration), &stages, keys.iter().map(points)) {
            let so_far = &stages[..stages.partition_point(|stage| stage.from_ms <= now_ms)];
            let Stage { faults, actions, .. } = so_far.last().expect("the first stage is from the start");
            let news = std::iter::from_fn(|| events.next_if(|(row, _)| row.t_ms <= now_ms));
            let news =
                news.map(|(row, id)| Event { id, at_ms: row.t_ms, node: row.node.clone(), what: row.what.clone() });
            let view = View {
                now_ms,
                clients: keys.iter().map(|key| client_at(now_ms, &key.client, points(key), so_far)).collect(),
                load: levels_at(now_ms, &gauges),
                faults: faults.clone(),
                actions: actions.clone(),
                events: VecDeque::from_iter(news).into(),
                ..View::default()
            };
            updates.push(json!(view.since(sent.as_ref())));
            sent = Some(view);
        }
        updates
    }

    fn stages(&self, variant: &Variant, trial: u32, keys: &[Key]) -> Vec<Stage> {
        let (plan, mut actions) = (&variant.plan, Vec::new());
        let mut forecast = Forecast::under(plan, FaultState::default());
        let stage = |from_ms, forecast: &Forecast, actions: &[Action]| Stage {
            from_ms,
            forecast: forecast.clone(),
            faults: Shown::all(&forecast.faults, plan).into(),
            actions: actions.to_vec().into(),
        };
        let mut stages = vec![stage(0.0, &forecast, &actions)];
        for (index, step) in variant.steps.iter().enumerate() {
            let rows = self.record.summary.outages.iter().filter(|row| row.trial == trial && row.step == index);
            let outages = rows
                .filter(|row| keys.contains(&row.key))
                .filter_map(|row| Cost::of(&row.key.client, row.outage.clone()));
            actions.push(Action {
                id: index as u64,
                at_ms: millis(step.at),
                words: step.describe(plan),
                command: step.describe(plan),
                state: State::Measured,
                outages: outages.collect(),
                nodes: step.fault().map(|fault| forecast.take(plan, fault).nodes).unwrap_or_default(),
            });
            stages.push(stage(millis(step.at), &forecast, &actions));
        }
        stages
    }
}

fn moments<'a>(duration_ms: f64, stages: &[Stage], tracks: impl Iterator<Item = &'a [Point]>) -> Vec<f64> {
    let pairs = tracks.flat_map(|points| points.array_windows());
    let changes = Vec::from_iter(pairs.filter(|[old, new]| old.pop != new.pop).map(|[_, new]| new.sent_ms));
    let even = (0..=EVEN_UPDATES).map(|update| duration_ms * f64::from(update) / f64::from(EVEN_UPDATES));
    let changes = changes.iter().copied().step_by(changes.len().div_ceil(MOST_CHANGES).max(1));
    let mut moments = Vec::from_iter(even.chain(changes).chain(stages.iter().map(|stage| stage.from_ms)));
    moments.sort_by(f64::total_cmp);
    moments.dedup();
    moments
}

/// By the last probe that it had sent. A run records no paths, so this one is the model's latest to that PoP.
fn client_at(now_ms: f64, name: &str, points: &[Point], stages: &[Stage]) -> Client {
    let sent = &points[..points.partition_point(|point| point.sent_ms <= now_ms).max(1).min(points.len())];
    let answered = sent.iter().rev().find_map(|point| point.pop.as_deref());
    let mut expected = stages.iter().rev().flat_map(|stage| &stage.forecast.clients).filter(|it| *it.client == *name);
    let path = match expected.find(|it| it.pop.as_deref() == answered && !it.path.is_empty()) {
        Some(expected) => expected.path.iter().map(ToString::to_string).collect(),
        None => vec![name.into()],
    };
    let last = sent.last();
    let pop = last.and_then(|it| it.pop.clone().or(it.total_ms.map(|_| "origin".into())));
    Client {
        name: name.into(),
        reach: Reach { pop, rtt_ms: last.and_then(|it| it.total_ms), ..Reach::default() },
        path,
    }
}

fn levels_at(now_ms: f64, rows: &[&GaugeRow]) -> Vec<Level> {
    let mut levels = Vec::<Level>::new();
    for &&GaugeRow { ref name, load, capacity, dropped, shedding, .. } in rows.iter().filter(|row| row.t_ms <= now_ms) {
        let level = Level { gauge: Gauge { name: name.clone(), load, capacity, dropped }, shedding };
        match levels.iter_mut().find(|known| known.gauge.name == *name) {
            Some(known) => *known = level,
            None => levels.push(level),
        }
    }
    levels
}
