//! The results of trials on a whole Internet, where users are followed by their routes and send no probes.

use edgelab_virtual::Followed;
pub use edgelab_virtual::{Cost, Moment};
use serde::{Deserialize, Serialize};

use crate::analysis::Estimate;
use crate::{Summary, Trial};

/// All users, on their way to one probe's address in one trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Users {
    pub probe: String,
    /// The time between two looks at their routes.
    pub resolution_ms: f64,
    pub followed: Followed,
}

/// One step in one trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserRow {
    pub variant: String,
    pub trial: u32,
    pub probe: String,
    pub step: usize,
    pub resolution_ms: f64,
    #[serde(flatten)]
    pub cost: Cost,
}

/// A line of `service.csv`. It holds until the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServiceRow {
    pub variant: String,
    pub trial: u32,
    pub probe: String,
    pub t_ms: f64,
    pub black_hole_percent: f64,
    pub loop_percent: f64,
    #[serde(default)]
    pub overload_percent: f64,
}

impl UserRow {
    pub(crate) fn all_of(trial: &Trial) -> impl Iterator<Item = Self> {
        trial.users.iter().flat_map(move |Users { probe, resolution_ms, followed }| {
            followed.costs.iter().cloned().enumerate().map(move |(step, cost)| Self {
                variant: trial.variant.clone(),
                trial: trial.number,
                probe: probe.clone(),
                step,
                resolution_ms: *resolution_ms,
                cost,
            })
        })
    }

    /// One figure, over the trials of one step.
    pub fn estimate(trials: &[&Self], figure: impl Fn(&Cost) -> Option<f64>) -> Estimate {
        Estimate::of(trials.iter().map(|row| figure(&row.cost)))
    }
}

impl ServiceRow {
    pub(crate) fn all_of(trial: &Trial) -> impl Iterator<Item = Self> {
        trial.users.iter().flat_map(move |users| {
            users.followed.moments.iter().map(
                move |&Moment { t_ms, black_hole_percent, loop_percent, overload_percent }| {
                    let (variant, probe) = (trial.variant.clone(), users.probe.clone());
                    Self {
                        variant,
                        trial: trial.number,
                        probe,
                        t_ms,
                        black_hole_percent,
                        loop_percent,
                        overload_percent,
                    }
                },
            )
        })
    }
}

impl Summary {
    /// The trials of each variant, probe and step.
    pub fn users_by_step(&self) -> Vec<Vec<&UserRow>> {
        crate::by_step(&self.users, |row| (&row.variant, &row.probe, row.step))
    }
}
