//! A run's trials in real labs.

use std::time::Duration;

use anyhow::Result;
use edgelab_backends::Blueprint;
use edgelab_backends::registry::Registry;
use edgelab_control::Lab;
use edgelab_experiment::{Attempts, Awake, Runner, Timing, Tolerance, Trial};
use edgelab_report::terminal;

use super::{Run, start};
use crate::context::LAB_INFIX;
use crate::lifecycle::{self, BackendChoice};

impl Run<'_> {
    /// One lab at a time. Neighbouring variants with the same blueprint share theirs.
    pub(super) async fn in_labs(&mut self, blueprints: Vec<Blueprint>, mut backend: BackendChoice) -> Result<()> {
        let mut interruption = std::pin::pin!(lifecycle::interrupted()?);
        let awake = self.experiment.awake.then(keep_awake).flatten();
        self.part.manifest.awake = awake.is_some();
        let stem: String = self.experiment.name.chars().take(40).collect();
        for sharing in
            self.pending().chunk_by(|one, other| one.0 == other.0 || blueprints[one.0] == blueprints[other.0])
        {
            let mut blueprint = blueprints[sharing[0].0].clone();
            blueprint.plan.name = format!("{stem}{LAB_INFIX}{}", std::process::id()).parse()?;
            let (lab, _watchdog, failed_starts) =
                start::lab(&blueprint, &mut backend, self.experiment, &self.progress).await?;
            self.part.manifest.backend = backend_of(&lab);
            let versions = edgelab_backends::needs::versions(&blueprint).into_iter();
            self.part.manifest.versions.daemons.extend(versions.map(|(daemon, version)| (daemon, Some(version))));
            let ending = tokio::select! {
                // Ctrl-C can also fail the trial, and the first cause is the one to report.
                biased;
                ending = &mut interruption => ending,
                ending = self.trials_in(&lab, sharing, failed_starts) => ending,
            };
            self.progress.step("Removing the lab");
            ending.and(edgelab_backends::down(&lab.plan.name).await)?;
        }
        Ok(())
    }

    /// The `failed_starts` of the lab are recorded as attempts at its first trial.
    async fn trials_in(&mut self, lab: &Lab, trials: &[(usize, u32)], mut failed_starts: Vec<Timing>) -> Result<()> {
        let Self { experiment, part, checkpoint, progress } = self;
        let mut runner = Runner::new(lab, experiment, async || edgelab_backends::settle(lab).await).await?;
        for &(variant, number) in trials {
            let variant = &experiment.variants[variant];
            let of = if experiment.variants.len() > 1 { format!(" of `{}`", variant.name) } else { String::new() };
            let title = format!("Trial {number}{of} (the last is {})", experiment.trials - 1);
            progress.step(&title);
            // No wait can save a run that is invalid already.
            let wait =
                if part.trials.iter().any(Trial::is_disturbed) { Duration::ZERO } else { experiment.tolerance.wait };
            let attempts = Attempts::new(Tolerance { wait, ..experiment.tolerance }, experiment.duration);
            let say = |text: &str| progress.step(terminal::line(&format!("{title} {text}")));
            let mut trial = runner.trial(variant, number, attempts, say).await?;
            trial.timings.splice(..0, failed_starts.drain(..));
            part.trials.push(trial);
            checkpoint.save_or_warn(part);
        }
        Ok(())
    }
}

fn keep_awake() -> Option<Awake> {
    Awake::keep().inspect_err(|error| eprintln!("warning: the processors cannot be kept awake: {error:#}")).ok()
}

fn backend_of(lab: &Lab) -> String {
    let entry = Registry::system().find(&lab.plan.name).ok().flatten();
    entry.map_or("unknown".into(), |entry| entry.backend().to_string())
}
