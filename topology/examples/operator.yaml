# A DNS operator's network, as its diagram has it: six sites, two upstreams, an exchange and a short backbone.
#   edgelab predict operator --without lhr
version: 1
name: operator
asn: 64496

workers: false
services:
  dns: { command: [nsd, -d, -c, dns/nsd.conf], package: nsd, files: [dns], tcp: [53], udp: [53], health: { dns: example.test } }

prefixes:
  dns:
    net: [192.0.2.0/24, "2001:db8:53::/48"]
    address: [192.0.2.53, "2001:db8:53::53"]
    announce:
      - { from: [lhr, fra, iad, sjc, sin] }                       # to all of their neighbours
      - { from: ams, to: atlantic, communities: ["64500:80"] }    # a spare: atlantic uses it last
      - { from: ams, to: thames }                                 # and a private peering
  cover:                       # catches the traffic of a network that has lost the route above
    net: 192.0.2.0/23
    address: 192.0.2.53
    from: [fra, iad]
  canary:                      # for trying a change at one site; `announce canary from fra` adds a second
    net: 198.51.100.0/24
    announce:
      - { from: lhr }
      - { from: fra, standby: true }

transits:
  atlantic:
    asn: 64500
    sites: [lhr, fra, iad]
    peers: [pacific]
    validate_origins: true
    filter_customers: true
    communities: { "64500:80": { local_pref: 80 } }
  pacific: { asn: 64501, sites: [lhr, iad, sjc, sin], validate_origins: true }
  thames: { asn: 64502, sites: [lhr], transit: [atlantic] }       # an ISP that some of the clients are in

pops:
  lhr: { servers: 2, transit: [atlantic] }
  fra: { transit: [atlantic] }
  ams: { transit: [atlantic], peers: [thames] }
  iad: { transit: [atlantic, pacific] }
  sjc: { transit: [pacific] }
  sin: { transit: [pacific] }

exchanges:
  linx: { at: lhr, asn: 64510, members: [lhr, thames, pacific] }

backbone: [[lhr, fra], [fra, ams]]

sessions:
  - { between: [linx, all], bfd: off, hold_time: 30s }            # this route server offers no BFD
  - { between: [iad, pacific], local_pref: { iad: 90 } }          # replies leave by the cheaper upstream
  - { between: [ams, thames], prepend: { ams: 1 }, accept: { thames: [dns] } }   # thames prefers the exchange

clients:
  manchester: { at: man, transit: [thames] }
  dublin: { at: dub, transit: [atlantic] }
  warsaw: { at: waw, transit: [atlantic] }
  boston: { at: bos, transit: [atlantic] }
  seattle: { at: sea, transit: [pacific] }
  jakarta: { at: cgk, transit: [pacific] }

links:
  - { between: [lhr, linx], rtt: 1ms }                            # the PoP's port at the exchange
