//! `edgelab lesson check`

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use edgelab_backends::registry::{Phase, Registry};
use edgelab_base::Name;
use edgelab_lesson::{Lesson, Verdict};
use serde_json::json;

use super::folder::Folder;
use super::scene::Scene;
use crate::context::{Context, bad_input};
use crate::{lifecycle, rights};

pub async fn run(which: &Path, lab: Name, context: &mut Context) -> Result<ExitCode> {
    rights::set_aside()?.give_up()?;
    let folder = Folder::find(which)?;
    let lesson = folder.read()?;
    let shell = scene(&folder, &lesson, &lab)?.shell(&folder, &lab)?;
    let verdicts = edgelab_lesson::judge(&lesson.checks, &shell, lifecycle::interrupted()?).await?;

    let met = verdicts.iter().filter(|verdict| verdict.passed).count();
    let passed = met == verdicts.len();
    let report = json!({ "id": folder.id, "title": lesson.title, "passed": passed, "checks": verdicts });
    context.print(&report, || {
        let outcome = if passed { "passed" } else { "not passed yet" };
        let lines: String = verdicts.iter().map(describe).collect();
        format!("{lines}\nLesson {} is {outcome}: {met} of {}.", folder.id, verdicts.len())
    })?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The lab's scene, if it is this lesson's.
fn scene(folder: &Folder, lesson: &Lesson, lab: &Name) -> Result<Scene> {
    let entry = Registry::system().find(lab).map_err(bad_input)?.filter(|entry| entry.phase() != Phase::Stale);
    let trouble = match entry.map(|entry| Scene::of(&entry.state)).transpose()? {
        None => format!("lab `{lab}` is not up"),
        Some(None) => format!("lab `{lab}` is not set for any lesson"),
        Some(Some(scene)) if !scene.is_of(folder, lesson) => {
            format!("lab `{lab}` is set for lesson {}, \"{}\"", scene.id, scene.title)
        }
        Some(Some(scene)) if !scene.is_set => format!("the setup of lab `{lab}` has not finished"),
        Some(Some(scene)) => return Ok(scene),
    };
    Err(bad_input(format!("{trouble}; `sudo edgelab lesson start {}` sets this lesson's scene", folder.handle)))
}

fn describe(verdict: &Verdict) -> String {
    let mut text = format!("{}  {}\n", if verdict.passed { "pass" } else { "FAIL" }, verdict.what);
    for (label, detail) in [("Found:", &verdict.found), ("Hint: ", &verdict.hint)] {
        text.extend(
            detail.as_ref().map(|detail| format!("      {label} {}\n", detail.replace('\n', "\n             "))),
        );
    }
    text
}
