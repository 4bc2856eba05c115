# London's uplink carries only 1,280 bytes, so its router answers larger packets with ICMP "too big".
# That message goes to the anycast address. Does it reach the one server that needs it?
version: 1
name: small-mtu
topology: tiny.yaml
duration: 6s
# The link is in the middle of the path: at the client's end, TCP would learn of it in the handshake.
settings:
  links: [{ between: [lhr, atlantic-lhr], mtu: 1280 }]
# A server remembers a path's MTU, so only a lab's first attempt asks the question. It is not about milliseconds.
tolerance: { p99: 10ms, max: 100ms, attempts: 1 }

x-large: &large { from: paris, every: 200ms, download: { bytes: 1000000 }, timeout: 2s }

probes:
  - { name: ipv4, protocol: h1, family: ipv4, <<: *large }
  - { name: ipv6, protocol: h1, family: ipv6, <<: *large }

variants:
  xdp: { settings: { steering: xdp } }
  ecmp: { settings: { steering: ecmp } }
  # QUIC finds the MTU by trying. Apart from TCP, since the messages about its tries would teach the servers.
  quic:
    probes:
      - { name: ipv4, protocol: h3, family: ipv4, <<: *large }
      - { name: ipv6, protocol: h3, family: ipv6, <<: *large }

expect:
  - { variant: [xdp, quic], failed_at_most: 0, servers_at_least: 3 }
