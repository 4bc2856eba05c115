//! Processes that started again when the experiment had not asked for it.

use edgelab_base::Timestamp;
use edgelab_control::event::{Event, What};

/// One end can bring on many, and the first tell the most.
const MAX_NAMED: usize = 4;

/// Why an attempt is disturbed, from its `events` in order. `first_fault` is when its first fault began.
///
/// Some restarts are the experiment's own doing. One that a `crash` or a Worker caused has no `restart` event, and a
/// fault may well make a user's service fail its check.
pub(crate) fn find(events: &[Event], first_fault: Option<Timestamp>) -> Vec<String> {
    let has_ended =
        |node: &str| events.iter().any(|event| event.node == node && matches!(event.what, What::Restart { .. }));
    let cause = |Event { at, node, what }: &Event| match what {
        What::Restart { cause } => Some(format!("a process restarted unasked on {node}: {cause}")),
        What::ServiceRestarted { service } if first_fault.is_none_or(|fault| *at < fault) && !has_ended(node) => {
            Some(format!("a process restarted unasked on {node}: the service `{service}` failed its check"))
        }
        _ => None,
    };
    events.iter().filter_map(cause).take(MAX_NAMED).collect()
}
