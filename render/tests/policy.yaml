# Every kind of policy, once. lab/tests/policy.rs brings it up.
version: 1
name: policy
asn: 64496
bfd: off
prefixes:
  dns: { net: [192.0.2.0/24, "2001:db8:a::/48"], from: [lhr, iad] }
  cover: { net: 198.51.100.0/23, from: iad, roa: off }
  site:
    net: 198.51.100.0/24
    address: 198.51.100.53
    announce:
      - { from: lhr, to: atlantic, prepend: 2, communities: ["64500:80"] }
      - { from: lhr, to: linx, communities: [no-export] }
      - { from: fra, standby: true }
transits:
  atlantic:
    sites: [lhr, iad]
    asn: 64500
    peers: baltic
    validate_origins: true
    filter_customers: true
    communities: { "64500:80": { local_pref: 80 } }
  baltic: { sites: fra, asn: 64501, bird: policy.conf }
  rogue: { sites: ams, asn: 64502, transit: [atlantic, baltic], graceful_shutdown: false }
pops:
  lhr: { transit: atlantic, servers: 1 }
  iad: { transit: atlantic, peers: rogue, servers: 1 }
  fra: { transit: baltic, servers: 1 }
exchanges:
  linx: { at: lhr, members: [lhr, baltic] }
backbone: [[lhr, iad]]
sessions:
  - { between: [linx, all], bfd: { interval: 300ms, multiplier: 5 } }
  - { between: [rogue, atlantic], local_pref: { rogue: 150 } }
  - between: [iad, rogue]
    prepend: { iad: 1 }
    communities: { iad: ["64496:1:2", graceful-shutdown] }
    accept: { rogue: [cover] }
clients:
  paris: { at: cdg, transit: atlantic }
  boston: { at: bos, transit: atlantic }
  berlin: { at: ber, transit: baltic }
