# QUIC clients change their source port in mid-connection, as phones do. Do their packets still find their server?
version: 1
name: quic-migration
topology: tiny.yaml
duration: 6s

probes:
  - { name: ipv4, from: paris, protocol: h3, family: ipv4, connections: 50, every: 100ms, rebind: 1s }
  - { name: ipv6, from: paris, protocol: h3, family: ipv6, connections: 50, every: 100ms, rebind: 1s }
  - { name: download, from: paris, protocol: h3, connections: 20, every: 1s, until: 1s, rebind: 1s,
      download: { bytes: 250000, over: 5s }, timeout: 7s }

variants:
  xdp: { settings: { steering: xdp } }
  ecmp: { settings: { steering: ecmp } }

expect:
  - { variant: xdp, failed_at_most: 0, broken_at_most: 0, rebinds_at_least: 80, counter_rises: quic_forwarded }
  - { variant: ecmp, broken_at_least: 1 }
