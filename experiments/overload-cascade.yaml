# London goes, and its users land on Amsterdam, which has no room for them. What if each PoP withdraws when it is full?
version: 1
name: overload-cascade
topology: crowded.yaml
trials: 6
duration: 7s

probes: { name: ping, protocol: udp, every: 8ms }

variants:
  absorbs:
    steps: { at: 500ms, fault: withdraw lhr }
  topples:
    settings: &shedding
      pops:
        lhr: { servers: 2, capacity: 500, transit: [europe, thames] }
        ams: { capacity: 400, transit: [europe, delta], overload: { action: withdraw, after: 600ms } }
        fra: { capacity: 900, transit: [europe], overload: { action: withdraw, after: 600ms } }
    steps: { at: 500ms, fault: withdraw lhr }
  planned:
    settings: *shedding
    steps:
      - { at: 500ms, fault: withdraw lhr }
      - { at: 500ms, fault: prepend ams 1 }   # what `edgelab plan crowded --without lhr` prints

expect:
  - { metric: demand.gap_percent, below: 5% }
  - { variant: absorbs, metric: demand.settled_percent, above: 25%, below: 35% }
  # Amsterdam hands everybody to Frankfurt, which follows it.
  - { variant: topples, metric: demand.settled_percent, above: 95% }
  - { variant: planned, metric: demand.settled_percent, below: 1% }
