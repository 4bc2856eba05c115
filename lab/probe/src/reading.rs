//! What a response says of itself: the version that answered, a cache's verdict, the age of its data.

use edgelab_base::Timestamp;

use serde::{Deserialize, Serialize};

use crate::Response;
use crate::sample::Reading;

/// A run holds every sample in memory, and a Worker chooses its headers' length.
pub const MAX_LABEL_CHARS: usize = 100;
/// Two names and a time.
const MAX_STAMP_BYTES: usize = 150;

/// A write carries its stamp in this header, and a read gives back the one that it found.
pub(crate) const STAMP_HEADER: &str = "edgelab-stamp";

/// The stamp of the write that a writer had due at this time.
pub fn stamp(writer: &str, due: Timestamp) -> String {
    format!("{writer}/{}", due.0)
}

/// The response headers that a series records, in lower case. `status` stands for the response's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub labels: Vec<String>,
    pub figures: Vec<String>,
    /// Whether it keeps the [`stamp`] that each response gives back.
    pub stamp: bool,
}

impl Recorded {
    /// A header that is absent or empty gives no reading, and nor does a figure that is not a number.
    pub(crate) fn read(&self, response: &Response) -> Vec<Reading> {
        let text = |name: &String| match &**name {
            "status" => Some(response.status.to_string()),
            _ => response.headers.get(name).filter(|text| !text.is_empty()).cloned(),
        };
        let label =
            |name: &String| Some(Reading::Label(name.clone(), text(name)?.chars().take(MAX_LABEL_CHARS).collect()));
        let number = |name| text(name)?.parse().ok().filter(|number: &f64| number.is_finite());
        let figures = self.figures.iter().filter_map(|name| Some(Reading::Figure(name.clone(), number(name)?)));
        let stamp = response.headers.get(STAMP_HEADER).filter(|text| self.stamp && text.len() <= MAX_STAMP_BYTES);
        self.labels.iter().filter_map(label).chain(figures).chain(stamp.cloned().map(Reading::Stamp)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Answer;

    #[test]
    fn only_what_is_there_and_well_formed_is_read() {
        let headers = [("long", "x".repeat(500)), ("age", "1.5e1".into()), ("nan", "NaN".into()), ("empty", "".into())];
        let headers = headers.map(|(name, text)| (name.to_owned(), text)).into();
        let response = Response { status: 503, headers, body: Vec::new(), answer: Answer::default(), peer: None };
        let recorded = Recorded {
            labels: ["status", "absent", "empty", "long"].map(String::from).into(),
            figures: ["long", "nan", "age"].map(String::from).into(),
            stamp: true,
        };
        let label = |name: &str, value: &str| Reading::Label(name.into(), value.into());
        assert_eq!(
            recorded.read(&response),
            [label("status", "503"), label("long", &"x".repeat(100)), Reading::Figure("age".into(), 15.0)]
        );
    }
}
