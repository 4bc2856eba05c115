//! Where objects can live.

use edge_calls::Name;
use edgelab_topology::plan::{Place, Plan};

/// Each `locationHint`, and the airport that stands for its region.
const REGIONS: [(&str, &str); 11] = [
    ("wnam", "SJC"),
    ("enam", "IAD"),
    ("sam", "GRU"),
    ("weur", "LHR"),
    ("eeur", "WAW"),
    ("apac", "HKG"),
    ("apac-ne", "NRT"),
    ("apac-se", "SIN"),
    ("oc", "SYD"),
    ("afr", "JNB"),
    ("me", "DXB"),
];

#[derive(Clone, Debug)]
struct Pop {
    name: Name,
    place: Option<Place>,
    servers: Vec<Name>,
}

/// The PoPs, with their places and their servers.
#[derive(Clone, Debug)]
pub struct PopMap(Vec<Pop>);

impl PopMap {
    pub fn of(plan: &Plan) -> Self {
        let pops = plan.pops.iter().map(|pop| Pop {
            name: pop.name.clone(),
            place: plan[pop.router].place.clone(),
            servers: pop.servers.iter().map(|&server| plan[server].name.clone()).collect(),
        });
        Self(pops.collect())
    }

    /// A world of one server.
    pub fn alone(server: Name) -> Self {
        Self(vec![Pop { name: server.clone(), place: None, servers: vec![server] }])
    }

    pub(crate) fn pop_of(&self, server: &Name) -> Option<&Name> {
        self.0.iter().find(|pop| pop.servers.contains(server)).map(|pop| &pop.name)
    }

    pub(crate) fn servers(&self, pop: &Name) -> &[Name] {
        self.0.iter().find(|known| known.name == *pop).map_or(&[], |pop| &pop.servers)
    }

    pub(crate) fn pop_for_hint(&self, hint: &str) -> Option<&Name> {
        let (_, airport) = REGIONS.iter().find(|(region, _)| *region == hint)?;
        self.nearest_first(Place::from_code(airport).as_ref()).first().copied()
    }

    /// Every PoP, from `home` outwards.
    pub(crate) fn around(&self, home: &Name) -> Vec<&Name> {
        let place = self.0.iter().find(|pop| pop.name == *home).and_then(|pop| pop.place.as_ref());
        let mut pops = self.nearest_first(place);
        pops.sort_by_key(|pop| *pop != home);
        pops
    }

    fn nearest_first(&self, place: Option<&Place>) -> Vec<&Name> {
        let mut pops: Vec<&Pop> = self.0.iter().collect();
        pops.sort_by_key(|pop| pop.place.as_ref().zip(place).map(|(own, other)| own.rtt_to(other)));
        pops.into_iter().map(|pop| &pop.name).collect()
    }
}
