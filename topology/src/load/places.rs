//! Reading a place: an IATA code, or `{ lat, lon }`.

use std::collections::BTreeSet;

use edgelab_base::suggest::nearest;

use crate::place;
use crate::plan::Place;
use crate::yaml::{Value, quote};

/// Remembers the codes that a file uses, since a misspelt code is most likely one of those.
#[derive(Default)]
pub struct Places {
    used: BTreeSet<String>,
}

impl Places {
    pub fn read(&mut self, value: Value) -> Option<Place> {
        if !value.is_map() {
            return self.code(value, "a place is an IATA code, or `{ lat, lon }`");
        }
        let point = value.map(&["lat", "lon"])?;
        let lat = point.require("lat").and_then(|lat| lat.number(-90.0..=90.0));
        let lon = point.require("lon").and_then(|lon| lon.number(-180.0..=180.0));
        Some(Place::at(lat?, lon?))
    }

    /// `advice` goes into the error if the value is no code.
    pub fn code(&mut self, value: Value, advice: &str) -> Option<Place> {
        let text = value.convert("an IATA code or `{ lat, lon }`", Some)?;
        let Some(place) = Place::from_code(text) else {
            value.error_with(|| format!("unknown place {}: {advice}{}", quote(text), self.hint(text)));
            return None;
        };
        self.used.insert(place.code.to_ascii_lowercase());
        Some(place)
    }

    fn hint(&self, text: &str) -> String {
        let in_city: Vec<String> = place::in_city(text)
            .map(|place| format!("`{}` ({})", place.code.to_ascii_lowercase(), place.country))
            .collect();
        if !in_city.is_empty() {
            return format!("; did you mean {}?", in_city.join(" or "));
        }
        // Among thousands of codes every word has neighbours, so only an extra last letter is worth a guess.
        let likely = nearest(text, self.used.iter().map(String::as_str)).or(text.get(..3).filter(|_| text.len() == 4));
        let hint = |place: Place| format!("; did you mean `{}` ({})?", place.code.to_ascii_lowercase(), place.city);
        likely.and_then(Place::from_code).map(hint).unwrap_or_default()
    }
}
