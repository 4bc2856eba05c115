# Singapore has a PoP, but its client's transit hears that one from a peer, and San Jose from a paying customer.
# Where does the client land, and what mends it?
version: 1
name: path-inflation
topology: tiny.yaml
duration: 2s

settings:
  transits:
    pacific: { sites: [sin, sjc], peers: [straits] }
    straits: { sites: [sin] }
  pops:
    sjc: { transit: [pacific] }
    sin: { transit: [straits] }
  clients:
    singapore: { at: sin, transit: [pacific] }

probes:
  - { name: anycast, protocol: udp, every: 10ms }
  - { name: nearest, protocol: udp, to: sin, every: 10ms }

variants:
  inflated:
  prepended:
    settings: { pops: { sjc: { transit: [pacific], prepend: 8 }, sin: { transit: [straits] } } }
  same-transit:
    settings: { pops: { sjc: { transit: [pacific] }, sin: { transit: [straits, pacific] } } }

expect:
  - { failed_at_most: 0 }
  - { probe: nearest, served_by: sin, p50_below: 10ms }
  # Local preference comes before the path's length, so prepending changes nothing.
  - { variant: [inflated, prepended], probe: anycast, served_by: sjc, p50_above: 200ms }
  - { variant: same-transit, probe: anycast, served_by: sin, p50_below: 10ms }
