//! The words of a report that need explaining. A page links each to its line, and lists the lines that it links to.

use maud::{Markup, html};

/// A term, its other spellings, and what it means.
#[rustfmt::skip]
const TERMS: &[(&str, &[&str], &str)] = &[
    ("2d/v", &[], "The round trip of light in a fibre along the great circle. Nothing is faster."),
    ("answered", &[], "The share of probes that got their answer."),
    ("attempt", &["attempts"], "One try at a trial. A disturbed one is repeated."),
    ("BFD", &[], "A protocol that declares a link dead when a few of its frequent packets are missed."),
    ("BGP", &[], "The protocol by which routers announce and withdraw routes. Two neighbours speak it over a session."),
    ("broken", &[], "A kept connection on which a probe failed. It is then replaced."),
    ("capacity", &[], "How much demand a PoP or an uplink can carry. The rest is dropped."),
    ("carrier", &[], "The signal on a link. Both ends notice its loss at once."),
    ("client", &["clients"], "A machine at some place that sends probes, as a user would."),
    ("confidence", &[], "How often an interval like this holds the true median."),
    ("demand", &[], "How much traffic users bring, in the unit of the topology file."),
    ("detection", &[], "From the first failed probe until a router on the client's way notices."),
    ("disturbed", &[], "The machine was late or a process ended during the attempt, so its figures are not trusted."),
    ("downtime", &[], "All the gaps after a step, added up."),
    ("expectation", &["expectations"], "A bound that the experiment's file sets on one of its figures."),
    ("failed", &[], "A probe that got no right answer in time. The run's files also call these `lost`."),
    ("floor", &[], "What timers and distance alone would give, if software took no time."),
    ("gap", &["gaps"], "A run of failed probes with no answer between them."),
    ("hold", &[], "The hold time: how long BGP waits for a silent neighbour."),
    ("IGP", &[], "The routing inside one transit network. Here it is OSPF."),
    ("impact", &[], "Whether the failures were one outage, several (intermittent), or scattered among answers (loss)."),
    ("label", &[], "A response header whose values a probe records."),
    ("moved", &[], "From a step to the first probe that another PoP answered."),
    ("outage", &[], "From the first failed probe after a step to the first probe after the last failure."),
    ("p50", &["p80", "p90", "p95", "p99"], "A percentile. Half of the values are at most p50, and 99 in 100 at most p99."),
    ("PoP", &["PoPs"], "A point of presence: one site, with a router and servers. It is named for an airport."),
    ("probe", &["probes"], "A request that a client sends on a schedule, whatever came of the last."),
    ("propagation", &[], "From detection until the last router on the way has changed its route."),
    ("rebinds", &[], "How often a QUIC client changed its port."),
    ("retry", &[], "The rest of an outage: the wait for the client's next probe or connection."),
    ("signal", &[], "How a router learns of the fault: a message, a lost carrier, or a timer."),
    ("spanning", &[], "Answers that began before the step and ended after it."),
    ("split", &[], "An outage as its detection, propagation and retry."),
    ("spread", &[], "The time from the first failure to the last, with the answers between them."),
    ("stale", &["stalest"], "A read that found an older value than a write that had been acknowledged."),
    ("step", &[], "A fault or a deployment at a set time in each trial. Steps are numbered from 0."),
    ("stranded", &[], "Users who are still without service at the next step or the end."),
    ("trial", &["trials"], "One pass through the steps. Trials are numbered from 0 here, in the terminal and in the files."),
    ("valid", &["invalid"], "A run is valid if every trial was finished undisturbed."),
    ("variant", &["variants"], "One of the set-ups that the experiment compares."),
    ("verdict", &[], "What a server's XDP program did with a packet."),
    ("wire", &[], "The process that gives the lab's links their delay. Its figures say how late it was."),
];

fn anchor(term: &str) -> String {
    format!("term-{}", term.to_lowercase().replace('/', "-"))
}

/// `text`, with a link on each word that is a term.
pub(crate) fn linked(text: &str) -> Markup {
    let is_between_words = |c: char| " ,.:;()".contains(c);
    html! {
        @for piece in text.split_inclusive(is_between_words) {
            @let word = piece.trim_end_matches(is_between_words);
            @let is_it = |spelling: &&str| spelling.eq_ignore_ascii_case(word);
            @match TERMS.iter().find(|(term, others, _)| is_it(term) || others.iter().any(is_it)) {
                Some((term, _, meaning)) => { a.term href={ "#" (anchor(term)) } title=(meaning) { (word) } (piece[word.len()..]) }
                None => (piece),
            }
        }
    }
}

/// The line of each term that some part of a page links to. `None` if there is none.
pub(crate) fn explained(parts: &[&Markup]) -> Option<Markup> {
    let is_linked = |term| parts.iter().any(|part| part.0.contains(&format!("href=\"#{}\"", anchor(term))));
    let used = Vec::from_iter(TERMS.iter().filter(|(term, ..)| is_linked(term)));
    (!used.is_empty())
        .then(|| html! { dl { @for (term, _, meaning) in used { dt id=(anchor(term)) { (term) } dd { (meaning) } } } })
}
