# London fails, in an Internet that converges slowly. Anycast has the other sites' routes in place, but cannot
# choose a client's site. Three other strategies send clients to London while it lives. What does each pay for that?
version: 1
name: failover-strategies
topology: tiny.yaml
trials: 3
duration: 7s
tolerance: { p99: 10ms, max: 100ms }   # There is no BFD for a stall to upset, and the outages differ by seconds.

settings:
  bfd: off          # The failure is a loss of carrier, so all of the outage is convergence.
  hold_time: 3s
  transits:
    # Three carriers that buy from nobody.
    alpha: { sites: [lhr], peers: [beta, gamma], daemon: frr, mrai: 2s }
    beta: { sites: [iad], peers: [gamma], daemon: frr, mrai: 2s }
    gamma: { sites: [fra], daemon: frr, mrai: 2s }
    # Six regional networks, which each buy from two of them.
    thames: { sites: [lhr], transit: [alpha, beta], peers: [rhine, seine], daemon: frr, mrai: 2s }
    seine: { sites: [cdg], transit: [alpha, gamma], peers: [rhine], daemon: frr, mrai: 2s }
    rhine: { sites: [fra], transit: [gamma, alpha], peers: [baltic], daemon: frr, mrai: 2s }
    baltic: { sites: [arn], transit: [gamma, beta], daemon: frr, mrai: 2s }
    hudson: { sites: [jfk], transit: [beta, alpha], peers: [prairie], daemon: frr, mrai: 2s }
    prairie: { sites: [ord], transit: [beta, gamma], daemon: frr, mrai: 2s }
    # Four local ones, which each buy from two of those.
    mersey: { sites: [man], transit: [thames, seine], daemon: frr, mrai: 2s }
    liffey: { sites: [dub], transit: [thames, hudson], daemon: frr, mrai: 2s }
    tagus: { sites: [lis], transit: [seine, rhine], daemon: frr, mrai: 2s }
    vistula: { sites: [waw], transit: [rhine, baltic], daemon: frr, mrai: 2s }
  pops:
    lhr: { servers: 1, transit: [mersey] }
    waw: { servers: 1, transit: [vistula] }
    ord: { servers: 1, transit: [prairie] }
  clients:   # one in each network
    london: { at: lhr, transit: [alpha] }
    washington: { at: iad, transit: [beta] }
    frankfurt: { at: fra, transit: [gamma] }
    bristol: { at: brs, transit: [thames] }
    paris: { at: cdg, transit: [seine] }
    munich: { at: muc, transit: [rhine] }
    stockholm: { at: arn, transit: [baltic] }
    boston: { at: bos, transit: [hudson] }
    chicago: { at: ord, transit: [prairie] }
    manchester: { at: man, transit: [mersey] }
    dublin: { at: dub, transit: [liffey] }
    lisbon: { at: lis, transit: [tagus] }
    warsaw: { at: waw, transit: [vistula] }

probes: { name: ping, protocol: udp, every: 20ms, timeout: 500ms }
steps: { at: 500ms, fault: cut lhr }

variants:
  anycast:
    settings:
      prefixes: { site: { net: 192.0.2.0/24, from: all } }
  # The others announce London's prefix too, by a longer path.
  prepending:
    settings:
      prefixes: { site: { net: 192.0.2.0/24, announce: [{ from: lhr }, { from: [waw, ord], prepend: 3 }] } }
  # The others announce a prefix around London's, which a router uses only once it has no route to the smaller.
  superprefix:
    settings:
      prefixes:
        site: { net: 192.0.2.0/24, from: [lhr] }
        cover: { net: 192.0.2.0/23, from: [waw, ord] }
  # The others announce London's prefix when it fails. Here they know at once, which is the best case.
  reactive-anycast:
    settings:
      prefixes: { site: { net: 192.0.2.0/24, announce: [{ from: lhr }, { from: [waw, ord], standby: true }] } }
    steps:
      - { at: 500ms, fault: cut lhr }
      - { at: 500ms, fault: announce site from all }

expect:
  - { outage_below: 6s }
  # London's own provider hears of the other sites only in a second update, which waits for the MRAI.
  # In the median, since a provider that is slow to send its first update can already have a live route for it.
  - { client: manchester, trials: median, outage_above: 1s }
  # The others find a live route in the first wave of updates, unless a dead one is more specific.
  - { variant: [anycast, prepending, reactive-anycast], client: paris, pop: waw, outage_below: 1s }
  - { variant: superprefix, client: paris, pop: waw, outage_above: 1s }
