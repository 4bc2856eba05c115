//! The file and the scenario that `predict` and `plan` are given.

use std::path::PathBuf;

use anyhow::Result;
use edgelab_model::internet::World;
use edgelab_model::{Model, Scenario, Subject};
use edgelab_topology::fault::MAX_PREPEND;

use crate::inputs::{Input, TOPOLOGIES};
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Given {
    /// A topology file, or the name of a shipped one
    file: PathBuf,
    /// As if this PoP had withdrawn (repeatable)
    #[arg(long, value_name = "POP", value_delimiter = ',')]
    without: Vec<String>,
    /// As if this PoP announced N more copies of its ASN (repeatable)
    #[arg(long, value_name = "POP=N", value_delimiter = ',', value_parser = pop_and_count)]
    prepend: Vec<(String, u8)>,
    /// As after this fault, such as 'leak site from x' (repeatable)
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<String>,
    /// Which prefix [default: the first]
    #[arg(long, value_name = "NAME")]
    prefix: Option<String>,
    /// Over IPv6
    #[arg(short = '6')]
    ipv6: bool,
}

fn pop_and_count(text: &str) -> Result<(String, u8), String> {
    let parsed = text.split_once('=').and_then(|(pop, times)| Some((pop.to_owned(), times.parse().ok()?)));
    parsed.ok_or_else(|| format!("expected a PoP and a count of up to {MAX_PREPEND}, such as `lhr=3`"))
}

impl Given {
    pub fn read(&self) -> Result<(Input, Scenario)> {
        let scenario = Scenario {
            prefix: self.prefix.clone(),
            ipv6: self.ipv6,
            without: self.without.clone(),
            prepend: self.prepend.clone(),
            faults: self.faults.clone(),
            ..Scenario::default()
        };
        Ok((Input::find(&self.file, &[&TOPOLOGIES])?, scenario))
    }
}

/// Loads a topology of either kind, and hands it to `work`.
pub fn with_subject<T>(
    input: &Input,
    scenario: Scenario,
    progress: Progress,
    work: impl FnOnce(Subject, &Scenario, Progress) -> Result<T>,
) -> Result<T> {
    if input.has_internet() {
        let (plan, internet) = input.internet(&scenario.faults, &progress)?;
        work(Subject::World(&World::new(&Model::new(&plan), &internet)), &scenario, progress)
    } else {
        let plan = edgelab_model::load(&input.source())?;
        work(Subject::Plan(&plan), &Scenario { bird_files: input.bird_files(&plan)?, ..scenario }, progress)
    }
}
