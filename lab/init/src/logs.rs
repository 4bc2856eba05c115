//! Keeping the node's log and its events within their limit.

use std::convert::Infallible;
use std::time::Duration;

use edgelab_state::{StateDir, log};

const PAUSE_WHEN_QUIET: Duration = Duration::from_millis(500);
const PAUSE_IN_A_FLOOD: Duration = Duration::from_millis(20);
/// How much must be written between two looks to count as a flood.
const FLOOD_BYTES: u64 = 16 << 10;

pub async fn keep_short(state: &StateDir, node: &str, slowdown: u32) -> Infallible {
    let (files, mut last_length) = ([state.log(node), state.events(node)], 0);
    loop {
        let lengths = files.iter().map(|file| log::rotate(state, file).inspect_err(|error| tracing::warn!("{error}")));
        let length: u64 = lengths.flatten().sum();
        let is_flooded = length.abs_diff(last_length) > FLOOD_BYTES || length > log::MAX_BYTES * 2;
        last_length = length;
        tokio::time::sleep(if is_flooded { PAUSE_IN_A_FLOOD } else { PAUSE_WHEN_QUIET * slowdown }).await;
    }
}
