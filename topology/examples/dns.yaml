# Authoritative DNS from NSD, with no Workers. Each server gives its name as its NSID:
#   edgelab exec paris -- dig +nsid @192.0.2.1 www.example.test
version: 1
name: dns

workers: false
services:
  dns:
    command: [nsd, -d, -c, dns/nsd.conf]
    package: nsd
    files: [dns]                      # the folder beside this file
    tcp: [53]
    udp: [53]
    health: { dns: example.test }

transits:
  atlantic: { sites: [lhr, iad] }

pops:
  lhr: { servers: 2, transit: [atlantic] }
  iad: { servers: 1, transit: [atlantic] }

clients:
  paris: { at: cdg, transit: [atlantic] }
  boston: { at: bos, transit: [atlantic] }
