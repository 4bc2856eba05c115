//! `edgelab run`

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use comfy_table::{CellAlignment, presets};
use edgelab_backends::{Blueprint, Owner};
use edgelab_control::Lab;
use edgelab_experiment::folder::{self, Manifest};
use edgelab_experiment::{Experiment, Runner, Summary, Trial};
use edgelab_report::Table;
use serde_json::json;

use crate::context::{Context, bad_input};
use crate::inputs::{EXPERIMENTS, Input, TOPOLOGIES};
use crate::lifecycle::{self, BackendChoice};
use crate::progress::Progress;

/// Past this many rows, the outages are left to the report.
const MAX_ROWS_PRINTED: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// An experiment file, or the name of a shipped one
    file: PathBuf,
    /// The folder for the results, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Write into a folder that is not empty, over any earlier run's files
    #[arg(long)]
    force: bool,
    /// What makes the nodes and their links
    #[arg(long, value_enum, default_value_t)]
    backend: BackendChoice,
}

pub async fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    let Inputs { experiment, mut blueprint, copies } = Inputs::read(&Input::find(&args.file, &[&EXPERIMENTS])?)?;
    check_vacant(&args.out, args.force)?;
    lifecycle::require_root("run")?;
    // First, so that a folder that cannot be made costs no run.
    let out = Folder { path: &args.out, owner: Owner::of_this_process() };
    let made = !args.out.exists();
    out.owner
        .create_dir_all(out.path)
        .map_err(|error| bad_input(format!("cannot make {}: {error}", out.path.display())))?;

    let stem: String = experiment.name.chars().take(40).collect();
    blueprint.plan.name = format!("{stem}-{}", std::process::id()).parse()?;
    let interruption = lifecycle::interrupted()?;
    let progress = Progress::start();
    let lab = lifecycle::bring_up(&blueprint, args.backend, &progress).await.inspect_err(|_| out.abandon(made))?;
    let manifest = Manifest::new(
        &experiment,
        backend_of(&lab),
        bird_version(),
        copies.iter().map(|(path, _)| path.clone()).collect(),
    );
    let mut trials = Vec::new();
    let ending = tokio::select! {
        // Ctrl-C can also fail the trial, and the first cause is the one to report.
        biased;
        ending = interruption => ending,
        ending = run_trials(&lab, &experiment, &mut trials, &progress) => ending,
    };
    progress.step("Removing the lab");
    let removal = edgelab_backends::down(&lab.plan.name).await;

    if trials.is_empty() {
        out.abandon(made);
    } else {
        progress.step("Writing the results");
        let summary = Summary::new(&experiment, &trials);
        copies.iter().try_for_each(|(path, bytes)| out.write(path, bytes))?;
        out.write("report.html", edgelab_report::render(&manifest, &summary, &trials).as_bytes())?;
        folder::files(&manifest, &summary, &trials)?.iter().try_for_each(|(name, bytes)| out.write(name, bytes))?;
        drop(progress);
        context.print(&summary, || describe(&summary, &experiment, out.path))?;
        if ending.is_ok() && removal.is_ok() && summary.passed() {
            return Ok(ExitCode::SUCCESS);
        }
    }
    ending.and(removal).map(|_| ExitCode::FAILURE)
}

/// `edgelab check` of an experiment.
pub fn check(input: &Input, context: &mut Context) -> Result<ExitCode> {
    let Experiment { name, plan, trials, probes, steps, expectations, .. } = Inputs::read(input)?.experiment;
    let (topology, probes, steps, expectations) = (plan.name, probes.len(), steps.len(), expectations.len());
    let summary = json!({
        "kind": "experiment", "name": name, "topology": topology,
        "trials": trials, "probes": probes, "steps": steps, "expectations": expectations,
    });
    context.print(&summary, || {
        format!(
            "Experiment `{name}` on `{topology}` is sound. \
             Trials: {trials}, probes: {probes}, steps: {steps}, expectations: {expectations}."
        )
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Adds each trial as it finishes, so that an interruption loses only the one under way.
async fn run_trials(lab: &Lab, experiment: &Experiment, trials: &mut Vec<Trial>, progress: &Progress) -> Result<()> {
    let mut runner = Runner::new(lab, experiment, async || edgelab_backends::settle(lab).await).await?;
    for number in 0..experiment.trials {
        let title = format!("Trial {} of {}", number + 1, experiment.trials);
        progress.step(&title);
        let trial =
            runner.trial(number, |timing| progress.step(format!("{title} again: {}", timing.disturbed.join("; "))));
        trials.push(trial.await?);
    }
    Ok(())
}

/// An experiment, with all that it names.
struct Inputs {
    experiment: Experiment,
    blueprint: Blueprint,
    /// Each file, by its path in the run's folder.
    copies: Vec<(String, Vec<u8>)>,
}

impl Inputs {
    fn read(input: &Input) -> Result<Self> {
        let mut topology = None;
        let experiment = edgelab_experiment::read(&input.source(), |name| {
            let file = input.find_beside(Path::new(name), &[&TOPOLOGIES])?;
            let blueprint = file.blueprint()?;
            Ok(topology.insert((file, blueprint)).1.plan.clone())
        });
        let experiment = experiment.map_err(bad_input)?;
        let (topology, blueprint) = topology.expect("a sound experiment has a topology");

        let name = |input: &Input| input.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let apart = if name(input) == name(&topology) { "topology/" } else { "" };
        let mut copies = vec![
            (format!("inputs/{}", name(input)), input.bytes.clone()),
            (format!("inputs/{apart}{}", name(&topology)), topology.bytes),
        ];
        let workers = blueprint.origin_workers.iter();
        copies.extend(workers.map(|(origin, script)| (format!("inputs/workers/{origin}.js"), script.clone().into())));
        Ok(Self { experiment, blueprint, copies })
    }
}

fn check_vacant(path: &Path, force: bool) -> Result<()> {
    match fs::read_dir(path).map(|mut entries| entries.next().is_none()) {
        Ok(false) if !force => Err(bad_input(format!(
            "{} is not empty: name another folder, or write into it with --force",
            path.display()
        ))),
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(bad_input(format!("cannot use {} as the run's folder: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

/// The run's folder. Everything put in it is the user's.
struct Folder<'a> {
    path: &'a Path,
    owner: Owner,
}

impl Folder<'_> {
    fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        // By rename, so that a file is whole or absent, and root never writes through a link that was there.
        let draft = path.with_added_extension(format!("{}.part", std::process::id()));
        let write = || {
            self.owner.create_dir_all(path.parent().unwrap_or(self.path))?;
            let mut file = File::create_new(&draft)?;
            self.owner.adopt(&draft)?;
            file.write_all(contents)?;
            fs::rename(&draft, &path)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// For a run with no results. A folder that holds anything stays.
    fn abandon(&self, made_by_this_run: bool) {
        if made_by_this_run {
            fs::remove_dir(self.path).ok();
        }
    }
}

fn backend_of(lab: &Lab) -> String {
    let entry = edgelab_backends::registry::Registry::system().find(&lab.plan.name).ok().flatten();
    entry.map_or("unknown".into(), |entry| entry.backend().to_string())
}

fn bird_version() -> Option<String> {
    let output = std::process::Command::new("bird").arg("--version").output().ok()?;
    // BIRD 2 prints it on standard error.
    Some(String::from_utf8([output.stdout, output.stderr].concat()).ok()?.split_whitespace().last()?.to_owned())
}

fn describe(summary: &Summary, experiment: &Experiment, folder: &Path) -> String {
    let mut lines = vec![columns(edgelab_report::latency_table(summary))];
    if (1..=MAX_ROWS_PRINTED).contains(&summary.outages.len()) {
        lines.push(columns(edgelab_report::outage_table(summary)));
    }
    for verdict in &summary.expectations {
        lines.push(format!("{} {}", if verdict.met { "Met:    " } else { "NOT MET:" }, verdict.expect));
        lines.extend(verdict.violations.iter().take(MAX_ROWS_PRINTED).map(|violation| format!("  {violation}")));
    }
    if summary.trials < experiment.trials as usize {
        lines.push(format!("INVALID: only {} of {} trials finished.", summary.trials, experiment.trials));
    } else if !summary.valid {
        let attempts = experiment.tolerance.attempts;
        lines.push(format!(
            "INVALID: a trial was disturbed at every attempt ({attempts}). Quieten the machine, or widen `tolerance`."
        ));
    }
    lines.push(format!("Report: {}", folder.join("report.html").display()));
    lines.join("\n")
}

fn columns(Table { headings, first_figure, rows }: Table) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(headings.iter().map(|heading| heading.to_uppercase()))
        .add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < first_figure { CellAlignment::Left } else { CellAlignment::Right });
    }
    table.trim_fmt() + "\n"
}
