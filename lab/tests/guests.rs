//! Real guests in a real lab. Each knows only what its environment tells it.

use crate::harness::{Sandbox, eventually};

/// The lab's own image has a shell, `ip` and BIRD, which is all that a router needs.
const TOPOLOGY: &str = "
version: 1
name: edgelab-guests
transits:
  atlantic: { sites: [lhr, iad] }
pops:
  lhr: { transit: atlantic }
clients:
  boston: { at: bos, transit: atlantic }
x-router: &router
  image: edgelab:latest
  entrypoint: sh
  exec: sh /guest.sh
  binds: guest.sh:/guest.sh
guests:
  my-router: { <<: *router, at: ams, transit: atlantic, interface: wan0, bfd: true, announces: 203.0.113.0/24 }
  tenant: { <<: *router, pop: lhr, announces: [10.1.0.0/24, '2001:db8:c::/48'] }
  no: { <<: *router, pop: lhr, bgp: peer, announces: 10.2.0.0/24 }
  cache: { <<: *router, pop: lhr, bgp: off, announces: 10.3.0.0/24 }
  laptop: { <<: *router, at: cdg, transit: atlantic }
";

/// Besides what it may announce, it announces half of the anycast prefix.
const GUEST: &str = r#"
link=$EDGELAB_LINK1_INTERFACE
ip address add "$EDGELAB_LINK1_IPV4" dev "$link"
ip address add "$EDGELAB_LINK1_IPV6" dev "$link" nodad
ip address add "$EDGELAB_IPV4" dev lo
ip address add "$EDGELAB_IPV6" dev lo
ip route add default via "$EDGELAB_LINK1_GATEWAY4" src "$EDGELAB_IPV4"
ip route add default via "$EDGELAB_LINK1_GATEWAY6"
for net in $EDGELAB_ANNOUNCES; do ip route add local "$net" dev lo; done

for net in "$EDGELAB_IPV4/32" "$EDGELAB_IPV6/128" $EDGELAB_ANNOUNCES 192.0.2.0/25; do
  case $net in
    *:*) routes6="$routes6 route $net blackhole;" ;;
    *) routes4="$routes4 route $net blackhole;" ;;
  esac
done
echo "router id $EDGELAB_IPV4; protocol device {}" >/bird.conf
[ -z "$EDGELAB_ASN" ] || echo "
  protocol bfd {}
  protocol static { ipv4; $routes4 }
  protocol static { ipv6; $routes6 }
  protocol bgp {
    local as $EDGELAB_ASN;
    neighbor $EDGELAB_LINK1_GATEWAY4 as $EDGELAB_LINK1_NEIGHBOUR_ASN;
    passive; bfd on; error wait time 1, 1;
    ipv4 { import all; export all; };
    ipv6 { import all; export all; next hop address ${EDGELAB_LINK1_IPV6%/*}; };
  }" >>/bird.conf
bird -c /bird.conf -s /bird.ctl
"#;

/// Nothing listens in a guest, so a refusal shows that a packet got there and that the answer got back.
fn reaches(sandbox: &Sandbox, from: &str, address: &str) -> bool {
    let url = format!("http://{address}/");
    let curl = ["exec", from, "--", "curl", "--verbose", "--noproxy", "*", "--connect-timeout", "1", &url];
    String::from_utf8_lossy(&sandbox.run(&curl).stderr).contains("Connection refused")
}

#[test]
#[ignore = "needs root"]
fn guests_join_with_what_they_are_told_and_draw_only_their_own_traffic() {
    let sandbox = Sandbox::with_docker();
    sandbox.write("lab.yaml", TOPOLOGY);
    sandbox.write("guest.sh", GUEST);
    let told = sandbox.ok(&["check", "lab.yaml"]);
    let asn = told.split_once("guest my-router, AS ").expect(&told).1.lines().next().unwrap();
    sandbox.ok(&["up", "lab.yaml", "--backend", "containerlab"]);

    let routes = |node| sandbox.ok(&["routes", node]);
    eventually("the guest's prefix crossed the Atlantic", || routes("atlantic-iad").contains("203.0.113.0/24"));
    let route = sandbox.ok(&["routes", "atlantic-iad", "203.0.113.1", "--all"]);
    assert!(route.contains(&format!("BGP.as_path: {asn}\n")), "{route}");
    for address in ["203.0.113.1", "my-router", "10.1.0.1", "[2001:db8:c::1]", "10.3.0.1", "cache", "laptop"] {
        eventually(&format!("boston reaches {address}"), || reaches(&sandbox, "boston", address));
    }

    eventually("a server reaches the PoP's peer", || reaches(&sandbox, "lhr-1", "10.2.0.1"));
    assert!(!routes("atlantic-lhr").contains("10.2.0.0/24"), "a peer's route went on to a provider");
    for router in ["atlantic-lhr", "lhr"] {
        assert!(!routes(router).contains("192.0.2.0/25"), "{router} took a net that the guest may not announce");
    }
    assert_eq!(sandbox.pop_of("boston").as_deref(), Some("lhr"));

    sandbox.ok(&["fault", "cut", "my-router:atlantic-lhr"]);
    eventually("the guest's prefix went with its link", || !routes("atlantic-iad").contains("203.0.113.0/24"));
    sandbox.ok(&["fault", "restore", "my-router:atlantic-lhr"]);
    eventually("the guest is back", || reaches(&sandbox, "boston", "203.0.113.1"));

    sandbox.ok(&["down"]);
    assert_eq!(sandbox.containers("edgelab-guests"), [""; 0]);
}

#[test]
#[ignore = "needs root"]
fn namespaces_refuse_a_guest() {
    let sandbox = Sandbox::new();
    sandbox.write("lab.yaml", TOPOLOGY);
    sandbox.write("guest.sh", GUEST);
    let error = sandbox.fails(2, &["up", "lab.yaml", "--backend", "netns"]);
    assert!(error.contains("my-router") && error.contains("containerlab"), "{error}");
}
