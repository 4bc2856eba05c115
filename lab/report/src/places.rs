//! The cities that a run's PoPs, clients and origins are in.

use std::collections::BTreeMap;

use edgelab_experiment::Summary;
use edgelab_topology::place::Site;

use crate::Table;

/// By the name of a node. One that is named for its city is left out.
pub(crate) struct Places<'a>(BTreeMap<&'a str, &'static str>);

impl<'a> Places<'a> {
    pub fn of(summary: &'a Summary) -> Self {
        let sites = summary.settings.iter().flat_map(|setting| &setting.sites);
        let cities = sites.map(|site| (&*site.name, &*Site::nearest(site.lat, site.lon).place().city));
        Self(cities.filter(|(name, city)| !name.replace('-', " ").eq_ignore_ascii_case(city)).collect())
    }

    /// Such as `lhr (London)`, for each word of `text` that names a node.
    pub fn spell_out(&self, text: &str) -> String {
        let word = |word: &str| self.0.get(word).map_or(word.into(), |city| format!("{word} ({city})"));
        Vec::from_iter(text.split(' ').map(word)).join(" ")
    }

    /// The same, in the columns of PoPs.
    pub fn in_table(&self, mut table: Table) -> Table {
        for (column, _) in table.headings.iter().enumerate().filter(|(_, heading)| ["PoP", "To"].contains(heading)) {
            table.rows.iter_mut().for_each(|row| row[column] = self.spell_out(&row[column]));
        }
        table
    }
}
