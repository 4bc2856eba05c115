//! `edgelab lesson`

mod check;
mod folder;
mod scene;
mod start;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use edgelab_base::Name;
use edgelab_report::terminal;
use edgelab_state::StateDir;
use serde::Serialize;
use serde_json::json;

use self::folder::Folder;
use crate::context::{Context, table};

const LAB: &str = "lesson";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the shipped lessons
    List,
    /// Set a lesson's scene in a new lab, or reset it. Without root, the lab is virtual
    Start(Start),
    /// Judge whether the lesson's task is done, and give a hint if it is not
    #[command(after_help = "Exit status: 0 passed; 1 not passed; 2 the lesson or its lab is not there to be judged.")]
    Check(Which),
}

#[derive(clap::Args)]
struct Which {
    /// The number of a shipped lesson, or the folder of your own
    #[arg(value_name = "N|FOLDER")]
    lesson: PathBuf,
}

#[derive(clap::Args)]
struct Start {
    #[command(flatten)]
    which: Which,
    /// A virtual lab, even for root
    #[arg(long, value_parser = ["virtual"])]
    backend: Option<String>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    // EDGELAB_LAB is left out: it may name a lab that a reset must not remove.
    let lab: Name = context.lab_flag.clone().unwrap_or_else(|| LAB.parse().expect("it is a name"));
    match args.action {
        Action::List => list(context)?,
        Action::Start(Start { which, backend }) => start::run(&which.lesson, lab, backend.is_some(), context).await?,
        Action::Check(which) => return check::run(&which.lesson, lab, context).await,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(context: &mut Context) -> Result<()> {
    #[derive(Serialize)]
    struct Row {
        id: String,
        title: String,
    }
    let (mut rows, mut lines) = (Vec::new(), Vec::new());
    for folder in Folder::all_shipped()? {
        let lesson = folder.read()?;
        lines.push([
            folder.id.clone(),
            lesson.title.clone(),
            lesson.minutes.to_string(),
            if lesson.is_virtual { "no" } else { "yes" }.into(),
        ]);
        rows.push(Row { id: folder.id, title: lesson.title });
    }
    let next = "`sudo edgelab lesson start 1` sets the first scene. Without `sudo`, its lab is virtual.";
    context.print(&rows, || format!("{}\n\n{next}", table(["LESSON", "TITLE", "MINUTES", "NEEDS ROOT"], lines)))
}

/// Whether a lab was made for a lesson.
pub fn is_set_in(lab: &StateDir) -> Result<bool> {
    Ok(scene::Scene::of(lab)?.is_some())
}

/// Whether a path is that of a lesson's folder, or of the file in it.
pub fn is_lesson(path: &Path) -> bool {
    path.ends_with(edgelab_lesson::FILE) || path.join(edgelab_lesson::FILE).exists()
}

/// `edgelab check` of a lesson, which needs no lab.
pub fn vet(path: &Path, context: &mut Context) -> Result<()> {
    let folder = Folder::of_a_lecturer(path)?;
    let lesson = folder.read()?;
    let nodes = folder.blueprint(&lesson)?.plan.nodes.len();
    let checks: Vec<&str> = lesson.checks.iter().map(|check| &*check.what).collect();
    let report =
        json!({ "kind": "lesson", "name": folder.id, "title": lesson.title, "nodes": nodes, "checks": checks });
    context.print(&report, || {
        format!(
            "The lesson \"{}\" is sound. Its lab has {nodes} nodes. It checks:\n  {}",
            terminal::line(&lesson.title),
            terminal::lines(&checks.join("\n  "))
        )
    })
}
