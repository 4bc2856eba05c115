//! Lessons: a scene that is set in a lab, and checks that judge what a student has made of it.
//!
//! `docs/lessons/writing.md` describes the folder.

#![forbid(unsafe_code)]

mod changes;
mod command;
mod condition;
mod file;
pub mod handout;
mod judge;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Duration;

use edgelab_topology::Plan;

use crate::changes::Allowed;
pub use crate::changes::{Change, changes};
pub use crate::command::{Command, Shell, quote};
use crate::condition::Condition;
pub use crate::file::{Environment, read};
pub use crate::judge::{Verdict, judge};

/// The file that makes a folder a lesson.
pub const FILE: &str = "lesson.yaml";
pub const TEXT: &str = "README.md";

pub struct Lesson {
    pub title: String,
    pub minutes: u32,
    /// As the file names it.
    pub topology: String,
    pub plan: Plan,
    /// What the student gets to edit, by its path in the lesson's folder.
    pub files: Vec<PathBuf>,
    /// Whether those files import the npm packages that come with edgelab.
    pub packages: bool,
    /// Whether it can be done in a virtual lab, since its task and checks need only routes.
    pub is_virtual: bool,
    pub setup: Vec<Command>,
    pub checks: Vec<Check>,
}

impl Lesson {
    /// Whether one of its checks asks what has changed in the network.
    pub fn limits_changes(&self) -> bool {
        self.checks.iter().any(|check| matches!(check.test, Test::MayChange(_)))
    }
}

pub struct Check {
    pub what: String,
    hint: String,
    test: Test,
}

enum Test {
    Run(Run),
    /// Nothing else in the network is other than the lesson made it.
    MayChange(Allowed),
}

/// A command, and what it must print.
struct Run {
    before: Vec<Command>,
    command: Command,
    expect: Vec<Condition>,
    within: Duration,
    after: Vec<Command>,
}
