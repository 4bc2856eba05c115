# London is small, behind a thin uplink. Frankfurt is larger, behind a thick one.
version: 1
name: flood
bfd: { interval: 300ms, multiplier: 3 }   # slow enough for a busy laptop

transits:
  europe: { sites: [lhr, fra] }
  thames: { sites: [lhr], transit: [europe] }

pops:
  lhr: { servers: 2, capacity: 400, transit: [europe, thames] }
  fra: { servers: 2, capacity: 600, transit: [europe] }

links:
  - { between: [lhr, thames-lhr], capacity: 500 }
  - { between: [lhr, europe-lhr], capacity: 500 }

clients:
  bristol: { at: brs, demand: 150, transit: [thames] }
  dublin: { at: dub, demand: 100, transit: [europe] }
  munich: { at: muc, demand: 200, transit: [europe] }
  botnet: { at: man, demand: 0, transit: [thames] }
