//! From a fault's target to its effects, for the rows of the table of verbs to choose from.

use std::net::IpAddr;

use super::route::is_backbone;
use super::scope::Scope;
use super::value::Value;
use super::{Break, Direction, Duty, Effect, Kind, Offer, Party, Side, Target, Until};
use crate::demand::Senders;
use crate::plan::{NodeId, Plan, Steering};

/// A fault's target in a Plan. Each method gives an effect for each of the target's parts of one kind.
pub(super) struct Hit<'a> {
    pub plan: &'a Plan,
    pub target: &'a Target,
    pub value: Value,
    pub scope: &'a Scope,
}

impl Hit<'_> {
    pub fn hosts(&self, effect: impl Fn(NodeId) -> Effect) -> Vec<Effect> {
        self.target.hosts(self.plan).into_iter().map(effect).collect()
    }

    pub fn addresses(&self, effect: fn(NodeId, IpAddr) -> Effect) -> Vec<Effect> {
        let on =
            |server| self.scope.addresses(self.plan, server).into_iter().map(move |address| effect(server, address));
        self.target.hosts(self.plan).into_iter().flat_map(on).collect()
    }

    pub fn out_of_scope(&self) -> Option<String> {
        let (target, scope) = (self.target.describe(self.plan), self.scope.words().join(" "));
        self.addresses(Effect::FailCheck).is_empty().then(|| format!("`{target}` has no service address in `{scope}`"))
    }

    pub fn router(&self, effect: impl Fn(NodeId) -> Effect) -> Vec<Effect> {
        self.target.router(self.plan).into_iter().map(effect).collect()
    }

    pub fn directions(&self, effect: impl Fn(Direction) -> Effect) -> Vec<Effect> {
        self.target.directions(self.plan).into_iter().map(effect).collect()
    }

    /// The two directions of a link share the round trip. One that is named alone takes all of it.
    pub fn delays(&self) -> Vec<Effect> {
        let shares = if self.target.kind() == Kind::OneWay { 1 } else { 2 };
        self.directions(|way| Effect::Delay(way, self.value.time() / shares))
    }

    pub fn daemons(&self, until: Until) -> Vec<Effect> {
        let nodes =
            if let Target::Server(server) = *self.target { vec![server] } else { self.target.routers(self.plan) };
        nodes.into_iter().map(|node| Effect::StopRouting(node, until)).collect()
    }

    pub fn sessions(&self, effect: impl Fn(Side) -> Effect) -> Vec<Effect> {
        self.target.sessions(self.plan).into_iter().map(effect).collect()
    }

    /// The loss of carrier on all that joins the target to the rest of the lab.
    pub fn cables(&self) -> Vec<Effect> {
        match *self.target {
            Target::Server(server) => vec![Effect::Unplug(server)],
            _ => self.directions(|way| Effect::Break(way, Break::Cut)),
        }
    }

    /// Without XDP a drained server leaves the router's ECMP at once. A PoP's last ones must linger, as withdrawn ones do.
    pub fn drain(&self) -> Duty {
        let is_whole_pop = self.target.router(self.plan).is_some();
        if is_whole_pop && self.plan.edge.steering == Steering::Ecmp { Duty::Withdraw } else { Duty::Drain }
    }

    pub fn local_pref(&self) -> Vec<Effect> {
        match self.target.router(self.plan) {
            Some(router) => vec![Effect::BackboneLocalPref(router, self.value.number())],
            None => self.sessions(|side| Effect::LocalPref(side, self.value.number())),
        }
    }

    pub fn off_the_backbone(&self) -> Option<String> {
        self.target.router(self.plan)?;
        let is_on_it = self.target.sessions(self.plan).iter().any(|&side| is_backbone(self.plan, side));
        (!is_on_it)
            .then(|| "`local-pref` takes two neighbours, such as `atlantic:lhr`, or a PoP on the backbone".into())
    }

    pub fn route(&self) -> Option<&super::Route> {
        if let Target::Route(route) = self.target { Some(route) } else { None }
    }

    pub fn offers(&self, offer: impl Fn(Side) -> Option<Offer>) -> Vec<Effect> {
        let Some(route) = self.route() else { return Vec::new() };
        let sides = self.target.sessions(self.plan);
        let effect = |net, side| Effect::Offer { side, net, prefix: route.prefix.clone(), offer: offer(side) };
        route.nets(self.plan).into_iter().flat_map(|net| sides.iter().map(move |&side| effect(net, side))).collect()
    }

    /// A PoP announces only what it serves and, unless it is told to whom, only to the neighbours that the file lists.
    pub fn announcements(&self) -> Vec<Effect> {
        let (plan, Some(route)) = (self.plan, self.route()) else { return Vec::new() };
        let stated = |router| plan.announcements(&route.prefix, router);
        let is_transit = |router| plan.pop_of(router).is_none();
        let prepend = (self.value != Value::None).then(|| self.value.number() as u8);
        let mut effects = self.offers(|(router, neighbour)| {
            let is_listed = plan.is_guest(neighbour) || stated(router).any(|it| it.to.contains(&neighbour));
            (is_transit(router) || route.to.is_some() || is_listed).then_some(Offer::Announced(prepend))
        });
        effects.retain(|it| matches!(*it, Effect::Offer { side: (router, _), .. } if is_transit(router) || stated(router).next().is_some()));
        effects
    }

    pub fn tags(&self) -> Vec<Effect> {
        let Value::Community(community) = self.value else { return Vec::new() };
        let tag = |effect| match effect {
            Effect::Offer { side, net, prefix, .. } => Effect::Tag { side, net, prefix, community },
            other => other,
        };
        self.offers(|_| None).into_iter().map(tag).collect()
    }

    pub fn cannot_tag(&self) -> Option<String> {
        let routers = self.route()?.from.as_ref()?.routers(self.plan);
        if self.value == Value::None {
            Some("write `tag PREFIX from POP [to NEIGHBOUR] community 64500:80`".into())
        } else if routers.iter().any(|&router| self.plan.pop_of(router).is_none()) {
            Some("only a PoP can be told to tag its announcements".into())
        } else {
            self.route()?.cannot_be_announced(self.plan)
        }
    }

    fn senders(&self) -> Option<Senders> {
        match self.target {
            &Target::Client(client) => Some(Senders::Client(client)),
            &Target::Users(share) => Some(Senders::Share(share)),
            Target::Transit(party @ Party::Transit(_)) => party.routers(self.plan).first().copied().map(Senders::As),
            _ => None,
        }
    }

    pub fn flood(&self) -> Vec<Effect> {
        let Value::Flood(flood) = self.value else { return Vec::new() };
        self.senders().map(|senders| Effect::Flood(senders, flood)).into_iter().collect()
    }

    /// The Plan does not know the Internet's users.
    pub fn cannot_flood(&self) -> Option<String> {
        let (plan, target) = (self.plan, self.target.describe(self.plan));
        let Some(senders) = self.senders() else {
            return Some(format!("`{target}` is one router; name its whole transit, or a client"));
        };
        let is_empty = !plan.has_internet() && senders.among(plan, &plan.users()).is_empty();
        is_empty.then(|| format!("`{target}` has no client to send a flood"))
    }

    pub fn rule(&self) -> Vec<Effect> {
        let Value::Rule(rule) = self.value else { return Vec::new() };
        self.router(|router| Effect::Filter(router, rule))
    }

    pub fn cannot_filter(&self) -> Option<String> {
        (self.plan.edge.steering == Steering::Ecmp)
            .then(|| "the filter is a part of XDP steering, and this lab has `steering: ecmp`".into())
    }

    pub fn cannot_slow(&self) -> Option<String> {
        let pop = self.plan.pop_of(*self.target.hosts(self.plan).first()?)?;
        pop.capacity.servers.is_none().then(|| format!("`{}` has no `capacity` to take a share of", pop.name))
    }
}
