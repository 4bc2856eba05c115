//! A run as one HTML page that needs nothing else: no script, no font, no network.

mod plot;
mod scale;
mod tables;

use edgelab_experiment::folder::Manifest;
use edgelab_experiment::{Key, Summary, Track, Trial, by_key};
use maud::{DOCTYPE, PreEscaped, html};

pub use tables::{Table, counter_table, latency_table, outage_table, tally_table};

/// Each plot of the page as an SVG file of its own, with its name: `VARIANT.PROBE.CLIENT.svg`.
pub fn figures(summary: &Summary, trials: &[Trial]) -> Vec<(String, String)> {
    let palette = plot::Palette::of(trials);
    let figure = |tracks: Vec<(&Trial, &Track)>| {
        let Key { variant, probe, client } = &tracks[0].1.key;
        let svg = plot::latency_over_time(&tracks, summary, &palette, plot::Setting::OwnFile);
        (format!("{variant}.{probe}.{client}.svg"), svg.into_string() + "\n")
    };
    by_key(trials).into_iter().map(figure).collect()
}

/// The page for one run.
pub fn render(manifest: &Manifest, summary: &Summary, trials: &[Trial]) -> String {
    let palette = plot::Palette::of(trials);
    let (class, outcome) = match (summary.valid, summary.passed()) {
        (false, _) => ("bad", "Invalid: some trials are missing, or were disturbed at every attempt."),
        (true, false) => ("bad", "Valid, but an expectation was not met."),
        (true, true) if summary.expectations.is_empty() => ("good", "Valid."),
        (true, true) => ("good", "Valid, and every expectation was met."),
    };
    let repeats = summary.attempts.len() - summary.trials;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (summary.name) " · edgelab" }
                style { (PreEscaped(plot::STYLE)) (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (summary.name) }
                p {
                    strong class=(class) { (outcome) }
                    " Trials: " (summary.trials) ", of " (summary.duration_ms / 1000.0) " s each."
                    " Repeated as disturbed: " (repeats) "."
                }
                ul {
                    @for verdict in &summary.expectations {
                        li {
                            @if verdict.met { strong.good { "Met " } } @else { strong.bad { "Not met " } }
                            code { (verdict.expect) }
                            ul { @for violation in &verdict.violations { li { (violation) } } }
                        }
                    }
                }

                h2 { "Latency over time" }
                p.note {
                    "Each dot is an answered probe, at the time that it was sent; all trials are drawn together. "
                    "The lanes below each plot mark failed probes, one lane for each trial."
                }
                @for tracks in by_key(trials) {
                    figure { (plot::latency_over_time(&tracks, summary, &palette, plot::Setting::Page)) }
                }

                @if !summary.outages.is_empty() {
                    h2 { "Outages" }
                    p.note {
                        "An outage runs from the first failed probe after a step to the first probe after the last "
                        "failure. A move runs from the step to the first probe that the new PoP answered."
                    }
                    (outage_table(summary))
                }

                h2 { "Requests and connections" }
                p.note { "A kept connection is broken by the first probe that fails on it, and is then replaced." }
                (tally_table(summary))

                @if !summary.counters.is_empty() {
                    h2 { "XDP" }
                    p.note { "Packets by verdict, over all servers and trials." }
                    (counter_table(summary))
                }

                h2 { "Latency" }
                p.note { "Over all trials. Percentiles are of answered probes, timed from the schedule." }
                (latency_table(summary))

                h2 { "How well the machine kept time" }
                p.note {
                    "An attempt is disturbed if the wire or the UDP probes were over " (manifest.tolerance_p99_ms)
                    " ms late at the 99th percentile, or anything was over " (manifest.tolerance_max_ms) " ms late."
                }
                (tables::timing_table(summary))

                footer.note {
                    "edgelab " (manifest.versions.edgelab) " · " (manifest.backend) " backend · "
                    @if let Some(bird) = &manifest.versions.bird { "BIRD " (bird) " · " }
                    "Linux " (manifest.kernel) " · " (manifest.cores) " × " (manifest.cpu) " · seed " (manifest.seed)
                }
            }
        }
    };
    page.into_string()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use edgelab_control::Timestamp;
    use edgelab_probe::{Answer, Failure, FailureKind, Protocol, Sample};
    use serde_json::{from_value, json};

    use super::*;

    /// Half a second at one PoP, an outage, and then `second_pop`.
    fn page(second_pop: &str, probes: u64) -> String {
        let sample = |index| {
            let due = Timestamp(index * 1_000_000_000 / probes);
            let from =
                |pop: &str, ms| Answer { total: Duration::from_millis(ms), pop: Some(pop.into()), ..Answer::default() };
            let outcome = match due.0 / 100_000_000 {
                ..5 => Ok(from("lhr", 10)),
                5 => Err(Failure::of(FailureKind::Timeout, String::new())),
                _ => Ok(from(second_pop, 60)),
            };
            Sample { due, late: Duration::ZERO, outcome }
        };
        let key = Key { variant: "default".into(), probe: "ping".into(), client: "paris".into() };
        let tracks = vec![Track { key, protocol: Protocol::Udp, samples: (0..probes).map(sample).collect() }];
        let trial = Trial {
            variant: "default".into(),
            number: 0,
            start: Timestamp(0),
            tracks,
            events: vec![],
            counters: Default::default(),
            timings: vec![],
        };
        let summary = json!({
            "version": 1, "name": "test", "valid": true, "trials": 0, "duration_ms": 1000, "latency": [], "outages": [],
            "steps": [{"variant": "default", "at_ms": 500, "fault": "blackhole lhr"}], "expectations": [], "attempts": [],
            "tallies": [], "counters": [],
        });
        let manifest = json!({
            "version": 1, "name": "test", "seed": 1, "backend": "netns", "started_unix_s": 0, "inputs": [],
            "versions": {"edgelab": "1"}, "kernel": "", "cpu": "", "cores": 2, "tolerance_p99_ms": 2, "tolerance_max_ms": 25,
        });
        render(&from_value(manifest).unwrap(), &from_value(summary).unwrap(), &[trial])
    }

    #[test]
    fn the_plot_shows_each_pop_the_failures_and_the_step() {
        let page = page("iad", 1000);
        for part in ["class=\"dots pop0\"", "class=\"dots pop1\"", "class=\"failures\" d=\"M", "blackhole lhr"] {
            assert!(page.contains(part), "{part}");
        }
        assert!(!page.contains("src=") && !page.contains("href="));
    }

    #[test]
    fn text_from_a_response_stays_text() {
        let page = page("<b>iad</b>", 100);
        assert!(page.contains("&lt;b&gt;iad") && !page.contains("<b>"));
    }

    #[test]
    fn the_size_of_the_page_follows_its_pixels_and_not_its_samples() {
        assert!(page("iad", 200_000).len() < 50_000);
    }
}
