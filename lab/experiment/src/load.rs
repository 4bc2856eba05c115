//! Load in a run: each PoP's over time, and how much of the users' demand each step cost, beside the model's figure.

use std::time::Duration;

use edgelab_control::load::Reading;
use edgelab_model::internet::World;
use edgelab_model::{Model, Scenario, Subject};
use edgelab_probe::millis;
use edgelab_topology::demand::Gauge;
use serde::{Deserialize, Serialize};

use crate::folder::inert;
use crate::{Moment, ProbeSet, Step, Summary, Trial, Variant};

/// Each user's name, demand and dropped demand.
type Prediction = Vec<(String, [f64; 2])>;

/// A line of `load.csv`: the mean since the line before of the same PoP or uplink.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GaugeRow {
    pub variant: String,
    pub trial: u32,
    pub t_ms: f64,
    pub name: String,
    pub load: f64,
    pub capacity: Option<f64>,
    pub dropped: f64,
    pub shedding: bool,
}

/// One step in one trial. Shares are of the demand of the clients that send the probe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DemandRow {
    pub variant: String,
    pub trial: u32,
    pub probe: String,
    pub step: usize,
    /// From the step to the next, and in the second half of that time.
    pub dropped_percent: Option<f64>,
    pub settled_percent: Option<f64>,
    /// What `predict` drops under the faults so far, and how many points that is from `settled_percent`.
    pub model_percent: Option<f64>,
    pub gap_percent: Option<f64>,
}

fn rounded(amount: f64) -> f64 {
    format!("{amount:.5e}").parse().unwrap_or(amount)
}

impl GaugeRow {
    pub(crate) fn all_of(trial: &Trial) -> impl Iterator<Item = Self> {
        trial.readings.iter().flat_map(move |Reading { at, gauges, is_shedding }| {
            gauges.iter().map(move |Gauge { name, load, capacity, dropped }| Self {
                variant: inert(&trial.variant).into(),
                trial: trial.number,
                t_ms: trial.ms(*at),
                name: name.clone(),
                load: rounded(*load),
                capacity: capacity.map(rounded),
                dropped: rounded(*dropped),
                shedding: *is_shedding,
            })
        })
    }
}

impl Variant {
    /// Those that fare as demand does: datagrams to the first prefix, if there is any load.
    pub(crate) fn probes_of_demand(&self) -> impl Iterator<Item = &ProbeSet> {
        let has_load = self.plan.has_load(self.steps.iter().filter_map(Step::fault));
        self.probes.iter().filter(move |ProbeSet { series, .. }| {
            let is_first = self.plan.prefixes[0].addresses().any(|own| own == series.target.address.ip());
            has_load && is_first && (series.target.is_datagram() || self.internet.is_some())
        })
    }

    /// For each step. `None` if the model cannot tell.
    fn predictions(&self) -> Vec<Option<Prediction>> {
        let model = Model::new(&self.plan);
        let world = self.internet.as_ref().map(|internet| World::new(&model, internet));
        let subject = world.as_ref().map_or(Subject::Plan(&self.plan), Subject::World);
        let users = world.as_ref().map_or_else(|| self.plan.users(), World::users);
        let predict = |step: &Step| {
            let so_far = self.steps.iter().filter(|other| other.at <= step.at).filter_map(Step::fault);
            let scenario =
                Scenario { faults: so_far.map(|it| it.describe(&self.plan)).collect(), ..Scenario::default() };
            Some(users.iter().map(|user| user.name.to_string()).zip(subject.outlook(&scenario).ok()?.users).collect())
        };
        self.steps.iter().map(predict).collect()
    }
}

impl DemandRow {
    pub(crate) fn all_of(variant: &Variant, duration: Duration, trials: &[Trial]) -> Vec<Self> {
        let predictions = variant.probes_of_demand().next().map(|_| variant.predictions()).unwrap_or_default();
        let mut rows = Vec::new();
        for trial in trials.iter().filter(|trial| trial.variant == *variant.name) {
            for set in variant.probes_of_demand() {
                let sends = |name: &str| {
                    variant.internet.is_some() || set.clients.iter().any(|&it| *variant.plan[it].name == *name)
                };
                for (index, (step, users)) in variant.steps.iter().zip(&predictions).enumerate() {
                    let next = variant.steps.iter().map(|other| other.at).find(|&at| at > step.at);
                    let [start, end] = [step.at, next.unwrap_or(duration)].map(millis);
                    let [dropped_percent, settled_percent] =
                        [start, start.midpoint(end)].map(|from| measured(variant, trial, set, [from, end]));
                    let predicted = users.iter().flatten().filter(|(name, _)| sends(name)).map(|&(_, amounts)| amounts);
                    let model_percent = percent(predicted);
                    rows.push(Self {
                        variant: trial.variant.clone(),
                        trial: trial.number,
                        probe: set.name.to_string(),
                        step: index,
                        dropped_percent,
                        settled_percent,
                        model_percent,
                        gap_percent: settled_percent
                            .zip(model_percent)
                            .map(|(one, other)| rounded((one - other).abs())),
                    });
                }
            }
        }
        rows
    }
}

/// The share of demand that had no answer between two times.
fn measured(variant: &Variant, trial: &Trial, set: &ProbeSet, [from, until]: [f64; 2]) -> Option<f64> {
    if let Some(users) = trial.users.iter().find(|users| users.probe == *set.name) {
        let moments = &users.followed.moments;
        let ends = moments.iter().skip(1).map(|next| next.t_ms).chain([until]);
        return percent(moments.iter().zip(ends).map(|(moment, end): (&Moment, f64)| {
            let time = (end.min(until) - moment.t_ms.max(from)).max(0.0);
            [time, time * (moment.black_hole_percent + moment.loop_percent + moment.overload_percent) / 100.0]
        }));
    }
    let users = variant.plan.users();
    percent(trial.tracks.iter().filter(|track| track.key.probe == *set.name).filter_map(|track| {
        let demand = users.iter().find(|user| **user.name == track.key.client)?.demand;
        let samples = || track.samples.iter().filter(|sample| (from..until).contains(&trial.ms(sample.due)));
        let (sent, failed) = (samples().count(), samples().filter(|sample| sample.outcome.is_err()).count());
        (sent > 0).then(|| [demand, demand * failed as f64 / sent as f64])
    }))
}

/// From pairs of a whole and its part.
fn percent(amounts: impl Iterator<Item = [f64; 2]>) -> Option<f64> {
    let [whole, part] = amounts.fold([0.0; 2], |sums, own| [sums[0] + own[0], sums[1] + own[1]]);
    (whole > 0.0).then(|| (part / whole * 1e6).round() / 1e4)
}

impl Summary {
    /// The trials of each variant, probe and step.
    pub fn demand_by_step(&self) -> Vec<Vec<&DemandRow>> {
        crate::by_step(&self.demand, |row| (&row.variant, &row.probe, row.step))
    }
}
