//! The settings for work with no request: `triggers`, `queues` and `workflows`.

use edgelab_bundle::Binding;
use edgelab_bundle::work::{Consumer, Cron, Trigger, Workflow};
use edgelab_topology::yaml::quote;

use super::bindings::bind;
use super::reader::{Reader, lacking_on_deploy};
use super::serving::worker_name;
use super::tree::{Node, Value};

/// Cloudflare's limit, in seconds.
const LONGEST_DELAY: u32 = 24 * 60 * 60;

pub fn triggers(reader: &mut Reader, node: &Node) {
    let [crons, events] = reader.fields(node, ["crons", "events"]);
    if let Some(events) = events.filter(|events| !events.is_empty()) {
        lacking_on_deploy(reader, events, "events of other products");
    }
    for item in crons.map(|crons| reader.list(crons)).unwrap_or_default() {
        trigger(reader, item, None);
    }
}

fn trigger(reader: &mut Reader, node: &Node, workflow: Option<&str>) {
    let Some(cron) = reader.text(node) else { return };
    match cron.parse::<Cron>() {
        Ok(_) => reader.config.triggers.push(Trigger { cron: cron.to_owned(), workflow: workflow.map(str::to_owned) }),
        Err(why) => reader.refuse(node, format_args!("has {}, which is no cron expression: {why}", quote(cron))),
    }
}

pub fn queues(reader: &mut Reader, node: &Node) {
    let lists = reader.fields(node, ["producers", "consumers"]);
    let [producers, consumers] = lists.map(|list| list.map(|list| reader.list(list)).unwrap_or_default());
    for item in producers {
        let [delay, ..] = reader.fields(item, ["delivery_delay", "binding", "queue", "remote"]);
        let delay = delay.and_then(|node| reader.seconds(node, LONGEST_DELAY)).unwrap_or(0.0);
        if let [Some(name), Some(queue)] = reader.names(item, ["binding", "queue"]) {
            bind(reader, item, name, Binding::Queue { queue: queue.to_owned(), delay });
        }
    }
    consumers.iter().for_each(|item| consumer(reader, item));
}

/// The defaults are Cloudflare's.
fn consumer(reader: &mut Reader, node: &Node) {
    #[rustfmt::skip]
    const KEYS: [&str; 9] = [
        "max_batch_size", "max_batch_timeout", "max_retries", "retry_delay", "max_concurrency", "dead_letter_queue",
        "type", "visibility_timeout_ms", "queue",
    ];
    let [size, timeout, retries, delay, concurrency, dead, kind, visibility, _] =
        reader.fields(node, KEYS).map(|field| field.filter(|field| !field.is_empty()));
    kind.map(|kind| reader.choice(kind, &["worker"]));
    visibility.inspect(|node| reader.refuse(node, "is for consumers that pull, and edgelab has none"));
    let consumer = Consumer {
        batch_size: size.and_then(|node| reader.number(node, 1..=100)).unwrap_or(10),
        batch_timeout: timeout.and_then(|node| reader.seconds(node, 60)).unwrap_or(5.0),
        retries: retries.and_then(|node| reader.number(node, 0..=100)).unwrap_or(3),
        retry_delay: delay.and_then(|node| reader.seconds(node, LONGEST_DELAY)).unwrap_or(0.0),
        concurrency: concurrency.and_then(|node| reader.number(node, 1..=250)).unwrap_or(1),
        dead_letter_queue: dead.and_then(|node| reader.name(node)).map(str::to_owned),
    };
    let [Some(queue)] = reader.names(node, ["queue"]) else { return };
    if consumer.dead_letter_queue.as_deref() == Some(queue) {
        reader.refuse(node, format_args!("makes {} its own dead-letter queue", quote(queue)));
    } else if reader.config.consumers.insert(queue.to_owned(), consumer).is_some() {
        reader.refuse(node, format_args!("has {} twice", quote(queue)));
    }
}

const WORKFLOW_KEYS: [&str; 10] = [
    "limits",
    "schedules",
    "concurrency",
    "default_retention",
    "jurisdiction",
    "binding",
    "name",
    "class_name",
    "script_name",
    "type",
];

pub fn workflows(reader: &mut Reader, node: &Node) {
    for item in reader.list(node) {
        let [Some(binding), Some(name), Some(class)] = reader.names(item, ["binding", "name", "class_name"]) else {
            continue;
        };
        bind(reader, item, binding, Binding::Workflow { workflow: name.to_owned() });
        // A Workflow's name is the same in the whole lab, so another Worker's needs no more than that.
        let owner = item.get("script_name").and_then(|node| worker_name(reader, node, None));
        if owner.is_none() || owner == reader.config.name {
            workflow(reader, item, name, class);
        }
    }
}

pub fn workflow(reader: &mut Reader, node: &Node, name: &str, class: &str) {
    let [limits, schedules, concurrency, retention, jurisdiction, ..] = reader.fields(node, WORKFLOW_KEYS);
    concurrency.inspect(|node| lacking_on_deploy(reader, node, "limit on the instances that run at once"));
    retention.inspect(|node| lacking_on_deploy(reader, node, "limit on how long an instance is kept"));
    jurisdiction.inspect(|node| reader.warn(node, "is ignored: all data is kept at the core"));
    let steps = limits.and_then(|limits| reader.fields(limits, ["steps"])[0]);
    let most_steps = steps.and_then(|node| reader.number(node, 1..=25_000)).unwrap_or(10_000);
    let schedules = match schedules {
        Some(Node { value: Value::List(items), .. }) => items.iter().collect(),
        one => Vec::from_iter(one),
    };
    schedules.into_iter().for_each(|item| trigger(reader, item, Some(name)));
    let place = reader.place(node.get("class_name").unwrap_or(node));
    reader.config.workflows.insert(name.to_owned(), (place, Workflow { class: class.to_owned(), most_steps }));
}
