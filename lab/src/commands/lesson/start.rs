//! `edgelab lesson start`

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use edgelab_backends::registry::{Phase, Registry};
use edgelab_backends::{Blueprint, Owner};
use edgelab_base::Name;
use edgelab_control::Lab;
use edgelab_lesson::{Lesson, TEXT, handout};
use edgelab_state::data::LESSON;
use serde_json::json;

use super::LAB;
use super::folder::Folder;
use super::scene::Scene;
use crate::context::{Context, bad_input};
use crate::lifecycle::{self, BackendChoice};
use crate::progress::Progress;
use crate::{installation, rights, virtual_lab};

pub async fn run(which: &Path, name: Name, wants_virtual: bool, context: &mut Context) -> Result<()> {
    let is_root = nix::unistd::geteuid().is_root();
    let root = rights::set_aside()?;
    let folder = Folder::find(which)?;
    let lesson = folder.read()?;
    let mut blueprint = folder.blueprint(&lesson)?;
    blueprint.plan.name = name.clone();
    let is_virtual = wants_virtual || (lesson.is_virtual && !is_root);
    if is_virtual {
        allow_virtual(&folder, &lesson, &name)?;
    } else {
        let check = async { edgelab_backends::needs::check(&blueprint).and(lifecycle::require_root("lesson start")) };
        root.lend(check).await?;
    }

    // Before the old lab goes, so that a folder that cannot be written costs nothing.
    let mut scene = Scene::new(&folder, &lesson)?;
    let edited = hand_out(&folder, &lesson, &scene.files).map_err(bad_input)?;
    let text = match folder.lasting_text() {
        None if folder.path.join(TEXT).exists() => {
            handout::copy(&folder.path.join(TEXT), &scene.files.join(TEXT)).map_err(bad_input)?;
            Some(scene.files.join(TEXT))
        }
        text => text,
    };

    let progress = Progress::start();
    let lab = if is_virtual {
        root.give_up()?;
        let lab = virtual_lab::create(&blueprint.plan)?;
        scene.record(&lab.state)?;
        lab
    } else {
        let lab = root.lend(replace_lab(&blueprint, &progress)).await?;
        root.lend(async { scene.record(&lab.state) }).await?;
        root.give_up()?;
        // So that the next lesson knows this data for a lesson's, also after `down` or a reboot.
        fs::write(lab.state.data().path().join(LESSON), "").context("cannot mark the lab's data as a lesson's")?;
        lab
    };
    let shell = scene.shell(&folder, &name, is_virtual)?;
    let set_up = async {
        for command in &lesson.setup {
            progress.step(format!("Setting the scene: {command}"));
            shell.run(command).await?;
        }
        Ok(())
    };
    let interruption = lifecycle::interrupted()?;
    let outcome: Result<()> = tokio::select! {
        outcome = set_up => outcome,
        outcome = interruption => outcome,
    };
    outcome.with_context(|| format!("lab `{name}` is up, but its scene is not set"))?;
    scene.record_as_set(&lab.state)?;
    drop(progress);

    let files = (!lesson.files.is_empty()).then_some(&scene.files);
    let flag = if &*name == LAB { String::new() } else { format!(" --lab {name}") };
    let mut lines = vec![format!("Lesson {}, \"{}\", is set in lab `{name}`.", folder.id, lesson.title)];
    if is_virtual {
        lines.push("The lab is virtual: the model answers for it, as the network is once routes have settled.".into());
    }
    lines.extend(text.as_ref().map(|text| format!("  Read:   {}", text.display())));
    lines.extend(files.map(|files| format!("  Edit:   {}", files.display())));
    lines.push(format!("  Check:  edgelab lesson check {}{flag}", folder.handle));
    lines.extend(
        edited.iter().map(|file| {
            format!("Your edit of {} is kept. For the original, delete it and start again.", file.display())
        }),
    );
    if Registry::system().list()?.iter().any(|other| other.name != name && other.phase() != Phase::Stale) {
        lines.push(format!("Another lab is up too, so run `export EDGELAB_LAB={name}` first."));
    }
    let report =
        json!({ "id": folder.id, "title": lesson.title, "lab": name, "text": text, "files": files, "edited": edited });
    context.print(&report, || lines.join("\n"))
}

fn allow_virtual(folder: &Folder, lesson: &Lesson, name: &Name) -> Result<()> {
    if !lesson.is_virtual {
        return Err(bad_input(format!(
            "lesson {} needs a real lab: `sudo edgelab lesson start {}`",
            folder.id, folder.handle
        )));
    }
    if Registry::system().list()?.iter().any(|real| real.name == *name && real.phase() != Phase::Stale) {
        return Err(bad_input(format!(
            "the real lab `{name}` is up: start the lesson with sudo, or `sudo edgelab down {name}` first"
        )));
    }
    Ok(())
}

/// Returns the files that the student has edited, which stay as they are.
fn hand_out(folder: &Folder, lesson: &Lesson, to: &Path) -> Result<Vec<PathBuf>> {
    // Made even if it stays empty, since a task may be to write a file in it.
    fs::create_dir_all(to).with_context(|| format!("cannot make {}; start in a folder of your own", to.display()))?;
    let mut edited = Vec::new();
    for file in &lesson.files {
        edited.extend(handout::copy(&folder.path.join(file), &to.join(file))?);
    }
    let packages = to.join("node_modules");
    if lesson.packages && packages.symlink_metadata().is_err() {
        symlink(installation::share()?.join("node_modules"), packages)?;
    }
    Ok(edited)
}

/// A reset is a new lab with empty stores, since nothing less undoes all that a student can do.
async fn replace_lab(blueprint: &Blueprint, progress: &Progress) -> Result<Lab> {
    let plan = &blueprint.plan;
    let name = &plan.name;
    // What is left of a lab under the name that lessons use is a lesson's, though a reboot has taken its record.
    let mut is_ours = &**name == LAB;
    if let Some(old) = Registry::system().find(name)? {
        let owner = old.state.owner()?;
        ensure!(
            owner == Owner::of_this_process().uid,
            "lab `{name}` belongs to another user; `--lab NAME` picks another"
        );
        is_ours = Scene::of(&old.state)?.is_some() || (is_ours && old.phase() != Phase::Running);
        if !is_ours {
            return Err(bad_input(format!("lab `{name}` is not a lesson's; `sudo edgelab down {name}` removes it")));
        }
        progress.step("Removing the earlier lesson's lab");
        edgelab_backends::down(name).await?;
    }
    let data = edgelab_backends::data::of(name);
    if data.is_used() {
        let path = data.path();
        if !(is_ours || path.join(LESSON).symlink_metadata().is_ok())
            || fs::metadata(path)?.uid() != Owner::of_this_process().uid
        {
            return Err(bad_input(format!("{} holds another lab's data; `--lab NAME` picks another", path.display())));
        }
        let _alone = data.lock().await.map_err(bad_input)?;
        edgelab_backends::data::delete(&data)?;
    }
    let has_guests = plan.each_node().any(|(id, _)| plan.is_guest(id));
    lifecycle::bring_up(blueprint, if has_guests { BackendChoice::Auto } else { BackendChoice::Netns }, progress).await
}
