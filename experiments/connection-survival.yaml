# London withdraws, for good or for 400 ms, and Paris's open connections land in Virginia. Which of them live?
version: 1
name: connection-survival
topology: tiny.yaml
trials: 3
duration: 2s

x-kept: &kept { from: paris, connections: 20, every: 200ms, timeout: 1500ms }
probes:
  - { <<: *kept, name: tcp, protocol: h2 }
  - { <<: *kept, name: quic, protocol: h3 }

variants:
  moved:
    steps: { at: 300ms, fault: withdraw lhr }
  returned:
    steps: [{ at: 300ms, fault: withdraw lhr }, { at: 700ms, fault: restore lhr }]

# Whether a server resets a QUIC connection that it does not know.
sweep:
  stateless_reset: { reset: true, silent: false }

expect:
  - { probe: tcp, broken_at_least: 20 }
  - { variant: [moved-reset, moved-silent, returned-reset], probe: quic, broken_at_least: 20 }
  - { variant: returned-silent, probe: quic, broken_at_most: 0, failed_at_most: 0 }
