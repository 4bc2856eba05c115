//! A Worker's work with no request: cron triggers, queues and Workflows.
//!
//! Their state is in Durable Objects of one built-in Worker, so it belongs to the lab and outlasts any deployment.

use std::str::FromStr;
use std::time::SystemTime;

use chrono::{DateTime, Utc};
use croner::parser::{CronParser, Seconds, Year};
use serde::{Deserialize, Serialize};

use crate::{Bundle, Class};

/// The name of the built-in Worker.
pub const SYSTEM: &str = "edgelab-system";
/// The entrypoint by which any Worker is told of its work: js/work/events.js in the runtime.
pub const EVENTS: &str = "edgelab:events";
/// The class of which each Worker has one object, to start its work once for all servers.
pub const CLOCK: &str = "Clock";

pub fn system() -> Bundle {
    let class = |name: &str| (name.to_owned(), Class { sql: true, namespace: format!("{SYSTEM}/{name}") });
    let mut bundle = Bundle {
        classes: [CLOCK, "Queue", "Workflow"].map(class).into(),
        workers_dev: false,
        ..Bundle::from_module(SYSTEM.parse().expect("it is a name"), "system.js", r#"export * from "edgelab:system";"#)
    };
    bundle.limits.subrequests = u32::MAX;
    bundle
}

/// How a Worker takes a queue's messages. Times are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Consumer {
    pub batch_size: u32,
    pub batch_timeout: f64,
    pub retries: u32,
    pub retry_delay: f64,
    pub concurrency: u32,
    pub dead_letter_queue: Option<String>,
}

/// A Workflow that a Worker runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workflow {
    pub class: String,
    pub most_steps: u32,
}

/// Starts the Worker's `scheduled` handler, or an instance of one of its Workflows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub cron: String,
    pub workflow: Option<String>,
}

/// Five fields, in UTC. As on Cloudflare, Sunday is 1.
pub struct Cron(croner::Cron);

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let five_fields = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parser = five_fields.alternative_weekdays(true).sloppy_ranges(true).build();
        parser.parse(text).map(Self).map_err(|error| error.to_string())
    }
}

impl Cron {
    pub fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
        let whole_seconds = DateTime::from_timestamp(DateTime::<Utc>::from(time).timestamp(), 0)?;
        self.0.find_next_occurrence(&whole_seconds, false).ok().map(Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cron_expression_means_what_it_does_on_cloudflare() {
        let time = |text: &str| SystemTime::from(text.parse::<DateTime<Utc>>().unwrap());
        let friday = time("2027-01-01T12:00:00.5Z");
        for (cron, next) in [
            ("* * * * *", "01-01T12:01"),
            ("*/30 * * * *", "01-01T12:30"),
            ("0 17 * * 1", "01-03T17:00"),
            ("0 17 * * sun", "01-03T17:00"),
            ("10 7 * * mon-fri", "01-04T07:10"),
            ("0 18 * * 6L", "01-29T18:00"),
            ("59 23 LW * *", "01-29T23:59"),
        ] {
            assert_eq!(
                cron.parse::<Cron>().unwrap().next_after(friday),
                Some(time(&format!("2027-{next}:00Z"))),
                "{cron}"
            );
        }
        for bad in ["* * * *", "* * * * * *", "61 * * * *", "0 0 * * 0", ""] {
            assert!(bad.parse::<Cron>().is_err(), "{bad}");
        }
    }
}
