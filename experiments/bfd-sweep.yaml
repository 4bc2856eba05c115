# London falls silent. How does the outage follow BFD's interval?
version: 1
name: bfd-sweep
topology: tiny.yaml
settings: { bfd: { multiplier: 3 } }
trials: 6
duration: 1100ms

probes: { name: ping, from: paris, protocol: udp, every: 1ms, timeout: 200ms }
steps: { at: 100ms, fault: blackhole lhr }

sweep:
  bfd.interval: [20ms, 50ms, 100ms, 300ms]

# Detection takes from two to three intervals, by how long before the fault the last packet came.
expect:
  - { pop: iad }
  - { variant: interval-20ms, outage_above: 30ms, outage_below: 85ms }
  - { variant: interval-50ms, outage_above: 90ms, outage_below: 175ms }
  - { variant: interval-100ms, outage_above: 190ms, outage_below: 325ms }
  - { variant: interval-300ms, outage_above: 590ms, outage_below: 925ms }
