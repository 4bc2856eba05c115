//! An exchange's route server (RFC 7947): it introduces the members to each other, and carries no traffic.

use super::filter::Rules;
use super::session::Options;
use super::writer::Config;

pub(super) fn route_server(config: &mut Config) {
    config.comment(
        "A route server spares each member a session with every other. It adds no ASN to a path (`rs client`),
         leaves the next hop at the member that sent the route, and passes on even no-export, which is meant
         for the members. So packets go straight from port to port, and no route goes into this node's kernel.
         A member that dies in silence is noticed only here: the others keep sending to it until we tell them.",
    );
    config.users_file();
    for peering in config.peerings.clone() {
        let import = [config.screen(peering), config.rank(peering, Rules::new())].concat();
        let options = Options { protocol: &["rs client", "interpret communities off"], ..Options::default() };
        config.session(peering, "A member.", options, import, Rules::new());
    }
}
