# A DNS operator with six sites, two upstreams and one exchange. docs/operators.md builds it from a diagram.
version: 1
name: six-sites
asn: 64496

prefixes:
  dns:
    net: [192.0.2.0/24, "2001:db8:a::/48"]
    announce:
      - { from: [lhr, sjc, sin] }
      - { from: [fra, iad, nrt], prepend: 1 }   # small sites, which should draw traffic only as spares

workers: false
services:
  dns: { command: [nsd, -d, -c, dns/nsd.conf], package: nsd, files: [dns], tcp: [53], udp: [53], health: { dns: example.test } }

transits:
  # Like most real networks, its routers tell each other only their best route.
  atlantic: { asn: 64500, sites: [lhr, fra, iad], peers: [pacific], add_paths: false }
  pacific: { asn: 64501, sites: [iad, sjc, sin] }
  thames: { asn: 64502, sites: [lhr], transit: [atlantic] }   # an ISP, which meets the operator at the exchange

exchanges:
  linx: { at: lhr, members: [lhr, thames] }

pops:
  lhr: { servers: 2, transit: [atlantic] }
  fra: { transit: [atlantic] }
  iad: { transit: [atlantic, pacific] }
  sjc: { transit: [pacific] }
  sin: { transit: [pacific] }
  nrt: { transit: [pacific] }

clients:
  bristol: { at: brs, transit: [thames] }
  dublin: { at: dub, transit: [atlantic] }
  warsaw: { at: waw, transit: [atlantic] }
  boston: { at: bos, transit: [atlantic] }
  seattle: { at: sea, transit: [pacific] }
