//! `onlyIf`, in the order of precedence of RFC 9110, section 13.2.2.

use crate::protocol::{Condition, Object};

impl Condition {
    pub fn holds(&self, object: Option<&Object>) -> bool {
        let Some(object) = object else { return self.etag_matches.is_none() && self.uploaded_after.is_none() };
        let etag = format!("\"{}\"", object.etag);
        let is_it = |tag: &str| tag == "*" || tag == etag;
        let time = |millis: i64| if self.seconds_granularity { millis.div_euclid(1000) } else { millis };
        let is_unchanged = match &self.etag_matches {
            Some(tags) => tags.iter().any(|tag| is_it(tag)),
            None => self.uploaded_before.is_none_or(|limit| time(object.uploaded) < time(limit)),
        };
        let is_changed = match &self.etag_does_not_match {
            Some(tags) => !tags.iter().any(|tag| is_it(tag.trim_start_matches("W/"))),
            None => self.uploaded_after.is_none_or(|limit| time(object.uploaded) > time(limit)),
        };
        is_unchanged && is_changed
    }
}
