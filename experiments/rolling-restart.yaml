# Each of London's three servers in turn is drained and restored, under load. Does any connection notice?
version: 1
name: rolling-restart
topology: tiny.yaml
duration: 15s
# On ECMP hundreds of connections reopen each second, and on two cores their handshakes delay other probes.
tolerance: { max: 200ms }

probes:
  # 1,000 TCP connections and 200 QUIC connections, each with a request every second.
  - { name: h1, from: paris, protocol: h1, connections: 500, every: 1s }
  - { name: h2, from: paris, protocol: h2, connections: 500, every: 1s }
  - { name: h3, from: paris, protocol: h3, connections: 200, every: 1s }
  # One download on each connection. They start in the first second, and last through every step.
  - { name: tcp-download, from: paris, protocol: h1, connections: 100, <<: &slow {
      every: 1s, until: 1s, download: { bytes: 150000, over: 14s }, timeout: 17s } }
  - { name: quic-download, from: paris, protocol: h3, connections: 20, <<: *slow }

steps:
  - { at: 2s, fault: drain lhr-1 }
  - { at: 4s, fault: restore lhr-1 }
  - { at: 6s, fault: drain lhr-2 }
  - { at: 8s, fault: restore lhr-2 }
  - { at: 10s, fault: drain lhr-3 }
  - { at: 12s, fault: restore lhr-3 }

variants:
  xdp: { settings: { steering: xdp } }
  ecmp: { settings: { steering: ecmp } }

expect:
  - { variant: xdp, failed_at_most: 0, broken_at_most: 0, counter_rises: second_hop }
  - { variant: xdp, probe: tcp-download, spanning_at_least: 100 }
  - { variant: xdp, probe: quic-download, spanning_at_least: 20 }
  - { variant: ecmp, broken_at_least: 1 }
