//! `edgelab run`

mod checkpoint;
mod inputs;
mod labs;
mod output;
mod parts;
mod printout;
mod simulated;
mod slurm;
mod start;
mod workers;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use edgelab_backends::Owner;
use edgelab_experiment::folder::Manifest;
use edgelab_experiment::unfinished::Part;
use edgelab_experiment::{Baseline, Experiment, Shard, Summary, Trial, Variant};
use futures::future::try_join_all;
use serde_json::json;

use self::checkpoint::Checkpoint;
pub(super) use self::checkpoint::open_unfinished;
pub use self::inputs::{Inputs, Purpose, experiment_of_run};
pub(super) use self::output::{Folder, check_vacant, conclude};
use self::output::{room_for_trials, room_needed};
use self::parts::Earlier;
pub(super) use self::parts::merge;
pub(super) use self::printout::columns;
use crate::context::{Context, bad_input};
use crate::inputs::Input;
use crate::lifecycle::{self, BackendChoice};
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// An experiment file, the name of a shipped one, or the folder of a run to repeat
    file: PathBuf,
    /// The folder for the results, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Write into a folder that is not empty, over any earlier run's files
    #[arg(long)]
    force: bool,
    /// What makes the nodes and their links
    #[arg(long, value_enum, default_value_t)]
    backend: Backend,
    /// Finish the run in the folder, or begin it if there is none
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Run only the Ith of N parts, for `edgelab merge` to join
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Run the parts as a Slurm job array, and merge them
    #[arg(long, conflicts_with = "shard")]
    slurm: bool,
    /// How many parts [default: 16, or one for each trial if they are fewer]
    #[arg(long, value_name = "N", requires = "slurm")]
    shards: Option<NonZero<u32>>,
    /// How many trials run at once in virtual time [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

/// The values of `--backend`.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Backend {
    /// containerlab if it can deploy the lab, and otherwise netns
    #[default]
    Auto,
    /// Plain network namespaces
    Netns,
    /// A Docker container for each node
    Containerlab,
    /// A simulation in virtual time; needs no root
    Virtual,
}

impl Backend {
    /// `None` if it makes no lab.
    fn of_a_lab(self) -> Option<BackendChoice> {
        match self {
            Self::Auto => Some(BackendChoice::Auto),
            Self::Netns => Some(BackendChoice::Netns),
            Self::Containerlab => Some(BackendChoice::Containerlab),
            Self::Virtual => None,
        }
    }

    fn word(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl Args {
    /// What is left out is as the run had it, and the rest must be.
    fn continuing(self, Manifest { backend, shard, .. }: &Manifest) -> Result<Self> {
        let (out, own) = (self.out.display(), Backend::from_str(backend, false).map_err(bad_input)?);
        if ![Backend::Auto, own].contains(&self.backend) {
            return Err(bad_input(format!("the run in {out} is on the {backend} backend, and must go on there")));
        } else if self.shard.is_some() && self.shard != *shard {
            let what = shard.map_or("a whole run".into(), |shard| format!("the shard {shard}"));
            return Err(bad_input(format!("{out} holds {what}, so it cannot go on as another shard")));
        }
        Ok(Self { backend: own, shard: *shard, ..self })
    }
}

pub async fn run(mut args: Args, context: &mut Context) -> Result<ExitCode> {
    let earlier = if args.resume { Earlier::find(&args.out, args.slurm).map_err(bad_input)? } else { None };
    if let Some(earlier) = &earlier {
        args = args.continuing(&earlier.manifest)?;
    }
    let purpose = if args.backend == Backend::Virtual { Purpose::VirtualTime } else { Purpose::Lab };
    if args.jobs.is_some() && purpose == Purpose::Lab {
        return Err(bad_input(
            "--jobs is for `--backend virtual`: a lab's trials are timed, so they run one at a time",
        ));
    }
    let inputs = Inputs::find(&args.file, purpose).await?;
    let (shards, trials) =
        (args.shard.map(|shard| shard.of).or(args.shards.map(u32::from)), inputs.experiment.all_trials());
    if let Some(shards) = shards.filter(|&shards| shards as usize > trials) {
        return Err(bad_input(format!("the run has only {trials} trials, so it cannot have {shards} shards")));
    }
    match &earlier {
        Some(earlier) => earlier.check_is_of(&inputs.copies).map_err(bad_input)?,
        None => check_vacant(&args.out, args.force || args.resume)?,
    }
    match earlier {
        Some(earlier) if earlier.is_finished => {
            let summary = Summary::open(&args.out).map_err(bad_input)?;
            context.print(&summary, || printout::describe(&summary, &inputs.experiment, Some(&args.out)))?;
            Ok(exit_code(summary.passed()))
        }
        _ if args.slurm => slurm::run(&args, &inputs, context).await,
        earlier => run_here(&args, inputs, earlier.as_ref().map(|it| &*it.folder), context).await,
    }
}

/// A run under way.
struct Run<'a> {
    experiment: &'a Experiment,
    /// Each trial is added as it finishes, so that an interruption loses only those under way.
    part: Part,
    checkpoint: Checkpoint<'a>,
    progress: Progress,
}

impl Run<'_> {
    /// The trials that are yet to be run, in order.
    fn pending(&self) -> Vec<(usize, u32)> {
        let done = BTreeSet::from_iter(self.part.trials.iter().map(|trial| self.experiment.place_of(trial)));
        self.experiment.trials_of(self.part.manifest.shard).into_iter().filter(|it| !done.contains(it)).collect()
    }
}

/// `saved` is the folder of the trials that an earlier try has finished.
async fn run_here(args: &Args, inputs: Inputs, saved: Option<&Path>, context: &mut Context) -> Result<ExitCode> {
    let Inputs { mut experiment, blueprints, copies } = inputs;
    args.backend.of_a_lab().map_or(Ok(()), |_| lifecycle::require_root("run"))?;
    edgelab_project::compile(experiment.variants.iter_mut().flat_map(|variant| variant.bundles_mut()).collect())
        .await?;
    let part = match saved {
        Some(folder) => Part::open(folder, &experiment).map_err(bad_input)?,
        None => {
            let (commit, paths) =
                (crate::installation::commit(), copies.iter().map(|(path, _)| path.clone()).collect());
            let manifest =
                Manifest { shard: args.shard, ..Manifest::new(&experiment, args.backend.word(), commit, paths) };
            let baselines = try_join_all(experiment.node_processes.map(node_baseline)).await?;
            Part { manifest, baselines, trials: Vec::new() }
        }
    };
    // Before any lab, so that a folder that cannot be made costs no run.
    let (out, made) = Folder::make(&args.out)?;
    let share = args.shard.map_or(1, |shard| shard.of.into());
    let room = out
        .reserve(room_needed(&experiment, &copies) / share, room_for_trials(&experiment) / share)
        .inspect_err(|_| out.abandon(made))?;

    let checkpoint = Checkpoint::new(&out, &copies, saved.map(|folder| (folder, part.trials.len())));
    let mut run = Run { experiment: &experiment, part, checkpoint, progress: Progress::start() };
    let ending = match args.backend.of_a_lab() {
        Some(backend) => run.in_labs(blueprints, backend).await,
        None => run.in_virtual_time(args.jobs).await,
    };
    let is_whole = args.shard.is_none() && run.pending().is_empty();
    let Run { mut part, mut checkpoint, progress, .. } = run;
    drop((room, progress));
    let is_saved = if is_whole { Ok(()) } else { checkpoint.save(&part) };

    if part.trials.is_empty() {
        out.abandon(made);
        return ending.map(|()| ExitCode::FAILURE);
    } else if let Some(shard) = args.shard {
        is_saved.and(ending)?;
        return describe_shard(shard, &part.trials, &args.out, context);
    }
    part.trials.sort_by_key(|trial| experiment.place_of(trial));
    let concluded = conclude(&out, &experiment, &part, &copies, context);
    // What is saved is for `--resume`, and must not hide results that have more.
    if concluded.is_ok() && (is_whole || is_saved.is_err()) {
        checkpoint.remove()?;
    }
    concluded.and_then(|code| ending.map(|()| code))
}

/// Only a whole run can meet an expectation or miss it.
fn describe_shard(shard: Shard, trials: &[Trial], out: &Path, context: &mut Context) -> Result<ExitCode> {
    let (disturbed, trials) = (trials.iter().filter(|trial| trial.is_disturbed()).count(), trials.len());
    context.print(&json!({ "shard": shard, "trials": trials, "disturbed": disturbed }), || {
        let out = edgelab_report::terminal::line(&out.to_string_lossy());
        format!(
            "Shard {shard} is in {out}. Trials: {trials}, disturbed: {disturbed}. `edgelab merge` joins the shards."
        )
    })?;
    Ok(exit_code(disturbed == 0))
}

pub(super) fn exit_code(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// `edgelab check` of an experiment.
pub async fn check(input: &Input, context: &mut Context) -> Result<()> {
    let Experiment { name, variants, trials, expectations, .. } = Inputs::read(input, Purpose::Check).await?.experiment;
    let total = |count: fn(&Variant) -> usize| variants.iter().map(count).sum::<usize>();
    let (probes, steps) = (total(|variant| variant.probes.len()), total(|variant| variant.steps.len()));
    let (topology, variants, expectations) = (&variants[0].plan.name, variants.len(), expectations.len());
    let summary = json!({
        "kind": "experiment", "name": name, "topology": topology, "variants": variants,
        "trials": trials, "probes": probes, "steps": steps, "expectations": expectations,
    });
    context.print(&summary, || {
        format!(
            "Experiment `{name}` on `{topology}` is sound. \
             Variants: {variants}, trials: {trials}, probes: {probes}, steps: {steps}, expectations: {expectations}."
        )
    })
}

async fn node_baseline(processes: u32) -> Result<Baseline> {
    let node = crate::installation::node()?;
    let progress = Progress::start();
    progress.step("Measuring Node processes");
    let Owner { uid, gid } = Owner::of_this_process();
    Baseline::of_node(&node, (uid, gid), processes).await
}
