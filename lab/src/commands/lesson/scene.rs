//! A lab's record of the lesson that it was made for.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use edgelab_base::Name;
use edgelab_lesson::{Lesson, Shell};
use edgelab_state::StateDir;
use nix::unistd::{User, geteuid};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use crate::installation;

const RECORD: &str = "lesson.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Scene {
    version: u32,
    pub id: String,
    pub title: String,
    /// The name of the lesson's folder. Its path is left out, so that a grader can bring a copy of their own.
    folder: PathBuf,
    /// The student's folder.
    pub files: PathBuf,
    /// Whether every `setup` command has been run.
    pub is_set: bool,
}

impl Scene {
    pub fn new(folder: &Folder, lesson: &Lesson) -> Result<Self> {
        Ok(Self {
            version: VERSION,
            id: folder.id.clone(),
            title: lesson.title.clone(),
            folder: folder.name().into(),
            files: std::path::absolute(format!("lesson-{}", folder.id))?,
            is_set: false,
        })
    }

    pub fn of(lab: &StateDir) -> Result<Option<Self>> {
        let path = lab.path().join(RECORD);
        let read = || -> Result<Option<Self>> {
            let scene: Self = match fs::read(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                json => serde_json::from_slice(&json?)?,
            };
            ensure!(scene.version == VERSION, "it is at version {}, and not {VERSION}", scene.version);
            Ok(Some(scene))
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    /// For root, which lets the student write the record again.
    pub fn record(&self, lab: &StateDir) -> Result<()> {
        lab.write(&lab.path().join(RECORD), serde_json::to_vec(self)?)?;
        Ok(lab.give_to_owner(&lab.path().join(RECORD))?)
    }

    pub fn record_as_set(&mut self, lab: &StateDir) -> Result<()> {
        self.is_set = true;
        fs::write(lab.path().join(RECORD), serde_json::to_vec(self)?).context("cannot record that the scene is set")
    }

    pub fn is_of(&self, folder: &Folder, lesson: &Lesson) -> bool {
        self.folder == folder.name() && self.title == lesson.title
    }

    pub fn shell(&self, folder: &Folder, lab: &Name, is_virtual: bool) -> Result<Shell> {
        let mut variables = vec![("EDGELAB_LAB", lab.to_string().into()), ("LESSON_FILES", self.files.clone().into())];
        // Sudo has made it root's. A virtual lab is found by it, and takes no sudo.
        variables.extend(User::from_uid(geteuid())?.filter(|_| !is_virtual).map(|user| ("HOME", user.dir.into())));
        Ok(Shell {
            edgelab: edgelab_base::this_program()?,
            node: installation::node()?,
            folder: folder.path.clone(),
            variables,
        })
    }
}
