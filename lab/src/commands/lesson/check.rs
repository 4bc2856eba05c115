//! `edgelab lesson check`

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use edgelab_backends::Blueprint;
use edgelab_backends::registry::{Phase, Registry};
use edgelab_base::Name;
use edgelab_control::filter::Edit;
use edgelab_control::message::InitRequest;
use edgelab_control::{Lab, fault};
use edgelab_lesson::{Lesson, Verdict};
use edgelab_render::bird::user;
use edgelab_state::StateDir;
use edgelab_topology::fault::FaultState;
use edgelab_topology::plan::{Daemon, Node, NodeId, Role};
use serde_json::json;

use super::folder::Folder;
use super::scene::Scene;
use crate::context::{Context, bad_input};
use crate::{lifecycle, rights};

pub async fn run(which: &Path, lab: Name, context: &mut Context) -> Result<ExitCode> {
    rights::set_aside()?.give_up()?;
    let folder = Folder::find(which)?;
    let lesson = folder.read()?;
    let virtual_state = context.virtual_lab(Some(lab.clone()))?.map(|lab| lab.state);
    let is_virtual = virtual_state.is_some();
    let (scene, state) = scene(&folder, &lesson, &lab, virtual_state)?;
    let shell = scene.shell(&folder, &lab, is_virtual)?;
    let mut changed = Vec::new();
    if lesson.limits_changes() {
        let (lab, faults) = (Lab::open(state.clone())?, fault::in_force(&state)?);
        let (set, mut edited) = (folder.blueprint(&lesson)?, Vec::new());
        if !is_virtual {
            await_sessions(&lab, &faults).await?;
            edited = edited_routers(&set, &lab).await?;
        }
        changed = edgelab_lesson::changes(&set.plan, &lab.plan, &faults, &edited);
    }
    let verdicts = edgelab_lesson::judge(&lesson.checks, &changed, &shell, lifecycle::interrupted()?).await?;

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

/// Just after a `restore`, traffic is still where the fault had put it, though nothing is in force.
async fn await_sessions(lab: &Lab, faults: &FaultState) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(10);
    if faults.effects().any(|effect| lab.plan.sessions.iter().any(|session| effect.can_end(session))) {
        return Ok(());
    }
    let deadline = Instant::now() + PATIENCE;
    for (id, _) in lab.plan.each_node().filter(|(_, node)| is_router(node)) {
        loop {
            let down = lab.call(id, InitRequest::Routing).await?.routing.unwrap_or_default().down;
            // A topology that was applied may keep one down for good, and the checks then say so.
            if down.is_empty() || Instant::now() > deadline {
                break;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    Ok(())
}

fn is_router(node: &Node) -> bool {
    matches!(node.role, Role::TransitRouter { .. } | Role::PopRouter { .. } | Role::RouteServer { .. })
}

/// Those whose own BIRD file is not the one that the lesson `set`.
async fn edited_routers(set: &Blueprint, lab: &Lab) -> Result<Vec<NodeId>> {
    let mut edited = Vec::new();
    for (id, node) in lab.plan.each_node() {
        if is_router(node) && lab.plan.daemon(id) == Daemon::Bird && lab.plan.sessions_of(id).next().is_some() {
            let shown = lab.call(id, InitRequest::Filter(Edit::Show)).await?.filter;
            let given = node.bird.as_ref().and_then(|path| set.bird_files.get(path)).map(|text| user::completed(text));
            edited.extend(shown.filter(|now| now.edited || given.is_some_and(|text| text != now.text)).map(|_| id));
        }
    }
    Ok(edited)
}

/// The lab's scene, if it is this lesson's, and its state folder.
fn scene(folder: &Folder, lesson: &Lesson, lab: &Name, virtual_state: Option<StateDir>) -> Result<(Scene, StateDir)> {
    let entry = Registry::system().find(lab).map_err(bad_input)?.filter(|entry| entry.phase() != Phase::Stale);
    let state = virtual_state.or(entry.map(|entry| entry.state));
    let trouble = match state.map(|state| Scene::of(&state).map(|scene| scene.map(|it| (it, state)))).transpose()? {
        None => format!("lab `{lab}` is not up"),
        Some(None) => format!("lab `{lab}` is not set for any lesson"),
        Some(Some((scene, _))) if !scene.is_of(folder, lesson) => {
            format!("lab `{lab}` is set for lesson {}, \"{}\"", scene.id, scene.title)
        }
        Some(Some((scene, _))) if !scene.is_set => format!("the setup of lab `{lab}` has not finished"),
        Some(Some(found)) => return Ok(found),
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
