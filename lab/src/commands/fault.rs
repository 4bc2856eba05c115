//! `edgelab fault`

use anyhow::Result;
use edgelab_topology::fault::{Fault, Kind, VERBS};
use serde_json::json;

use crate::context::{Context, bad_input};
use crate::virtual_lab;

#[derive(clap::Args)]
#[command(after_help = help())]
pub struct Args {
    verb: String,
    /// A PoP, a server, the core, a database, a link, one direction, a group, a place, a transit, an exchange, a prefix or users
    target: String,
    /// For the verbs that take one
    value: Vec<String>,
}

fn help() -> String {
    let verbs = VERBS.iter().map(|verb| {
        let value = verb.value.as_ref().map_or(String::new(), |form| match form.keyword {
            Some(keyword) => format!(" [{keyword} {}]", form.example),
            None => format!(" {}", form.example),
        });
        format!("  {} TARGET{value}\n      {}\n      Takes {}.\n", verb.word, verb.help, Kind::list(verb.targets))
    });
    format!(
        "Verbs:\n{}  lift VERB TARGET [VALUE]\n      undoes that one fault, and leaves the target's others\n\nTargets are written as lhr (a PoP: every server or uplink), lhr-1 (a server), lhr:atlantic-lhr (a link), \
         atlantic (a transit), linx (an exchange), lhr:atlantic (two neighbours, of which the first acts), core, \
         from lhr to atlantic (one direction; either half can be left out), group NAME (one of the topology's \
         link_groups), place lhr (all that is there), PREFIX from WHO [to NEIGHBOUR], paris (a client), or 10% (a share of all users).",
        verbs.collect::<String>()
    )
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    apply(&format!("{} {} {}", args.verb, args.target, args.value.join(" ")), context).await
}

pub async fn apply(words: &str, context: &mut Context) -> Result<()> {
    let (lab, is_virtual) = context.any_lab()?;
    let fault = Fault::parse(words, &lab.plan).map_err(bad_input)?;
    if is_virtual {
        virtual_lab::apply(&lab, &fault)?;
    } else {
        lab.apply(&fault).await?;
    }
    let applied = fault.describe(&lab.plan);
    context.print(&json!({ "applied": applied }), || format!("Applied: {applied}"))
}
