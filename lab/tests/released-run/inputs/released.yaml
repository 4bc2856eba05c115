# Made by commit b85f7e0, with `edgelab run released.yaml --backend netns --out run`.
version: 1
topology: tiny.yaml
duration: 2s
awake: false
tolerance: { p99: 100ms, max: 200ms, attempts: 6 }
settings: { bfd: { interval: 150ms } }
workers: { path: version.js, vars: { VERSION: old } }
probes:
  - { name: ping, from: paris, protocol: udp, every: 20ms }
  - { name: page, from: boston, protocol: h2, url: "https://version.edge.test/", every: 100ms, labels: x-version, figures: x-size }
steps:
  - { at: 200ms, deploy: { path: version.js, vars: { VERSION: new } } }
  - { at: 800ms, fault: blackhole lhr }
expect:
  - { probe: ping, step: 1, pop: iad, outage_below: 1s }
  - { probe: page, failed_at_most: 0, label_at_end: { x-version: new } }
