//! `edgelab predict` for a topology with an `internet`.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result};
use edgelab_model::internet::{Explanation, Heard, Verdict, World};
use edgelab_model::{Scenario, Subject};
use edgelab_report::Table;
use edgelab_report::catchment::{Catchment, MARKER};

use super::{Args, load};
use crate::context::{Context, bad_input, table, wide_table};
use crate::progress::Progress;

/// How many PoPs, or routes, a terminal gets.
const MOST_LINES: usize = 20;
const MOST_SITES_NAMED: usize = 6;

pub fn print(world: &World, args: &Args, scenario: &Scenario, progress: Progress, context: &mut Context) -> Result<()> {
    if let Some(who) = &args.explain {
        let choice = world.explain(scenario, who).map_err(bad_input)?;
        drop(progress);
        return context.print(&choice, || explanation(&choice));
    }
    let (rows, summary) = world.predict(scenario, &progress.counting("Following each user")).map_err(bad_input)?;
    let outlook = load::outlook(Subject::World(world), scenario)?;
    drop(progress);
    let catchment =
        Catchment { plan: world.plan(), internet: world.internet(), scenario, rows: &rows, summary: &summary };
    let mut paragraphs = vec![catchment.basis(), lines(catchment.shares()), catchment.findings().join("\n")];
    paragraphs.extend((!summary.detours.is_empty()).then(|| lines(catchment.detours())));
    paragraphs.extend(outlook.iter().map(load::describe));
    if let Some(folder) = &args.out {
        write(folder, &catchment.files())?;
        paragraphs.push(format!("Page: {}", folder.join("report.html").display()));
    }
    context.print(&load::beside(&rows, |user| &user.row, outlook.as_ref()), || paragraphs.join("\n\n"))
}

fn lines(Table { headings, mut rows, .. }: Table) -> String {
    let more = rows.split_off(rows.len().min(MOST_LINES)).len();
    let table = wide_table(headings.iter().map(|heading| heading.to_uppercase()), rows);
    if more == 0 { table } else { format!("{table}\nand {more} smaller ones, which --out lists") }
}

/// It replaces only the files of an earlier prediction.
fn write(folder: &Path, files: &[(String, String)]) -> Result<()> {
    let mut taken = files.iter().map(|(name, _)| folder.join(name)).filter(|path| path.symlink_metadata().is_ok());
    if let Some(path) = taken.next().filter(|_| !folder.join(MARKER).exists()) {
        return Err(bad_input(format!(
            "{} is there already, and is not of a prediction; choose another --out",
            path.display()
        )));
    }
    for (path, text) in files.iter().map(|(name, text)| (folder.join(name), text)) {
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn explanation(Explanation { name, net, is_origin, routes, sites, .. }: &Explanation) -> String {
    let Some(net) = net else { return format!("{name} hears no route to the prefix.") };
    if *is_origin {
        return format!("{name} announces {net} itself, and so takes no other route to it.");
    }
    let line = |Heard { neighbour, neighbour_is, local_pref, as_path, pop, verdict, taken_at }: &Heard| {
        let why = match (verdict, taken_at.split_at_checked(MOST_SITES_NAMED)) {
            (Verdict::Taken, Some((named, more @ [_, ..]))) => {
                format!("taken at {} and {} more", named.join(", "), more.len())
            }
            (Verdict::Taken, _) => format!("taken at {}", taken_at.join(", ")),
            (Verdict::AsGood, _) => "as good, and lost a tie-break".into(),
            (Verdict::LongerPath, _) => "a longer path".into(),
            (Verdict::LowerPreference, _) => "a lower preference".into(),
        };
        let path = Vec::from_iter(as_path.iter().map(|asn| asn.0.to_string())).join(" ");
        [
            neighbour.clone(),
            neighbour_is.to_string(),
            local_pref.to_string(),
            path,
            pop.clone().unwrap_or("none".into()),
            why,
        ]
    };
    let shown = MOST_LINES.max(routes.iter().filter(|route| route.verdict == Verdict::Taken).count());
    let table = table(["FROM", "A", "PREFERENCE", "AS PATH", "POP", "WHY"], routes.iter().take(shown).map(line));
    let more = if routes.len() > shown {
        format!("\nand {} more, which --json lists", routes.len() - shown)
    } else {
        String::new()
    };
    let sites = if sites.len() == 1 { "its one site".into() } else { format!("its {} sites", sites.len()) };
    format!("The routes to {net} that {name} hears at {sites}:\n\n{table}{more}")
}
