# Three PoPs with room for their own users, and little more. Amounts are in any one unit, such as requests a second.
version: 1
name: crowded

transits:
  europe: { sites: [lhr, ams, fra] }
  thames: { sites: [lhr], transit: [europe] }
  delta: { sites: [ams], transit: [europe] }

pops:
  lhr: { servers: 2, capacity: 500, transit: [europe, thames] }
  ams: { capacity: 400, transit: [europe, delta] }
  fra: { capacity: 900, transit: [europe] }

clients:
  bristol: { at: brs, demand: 250, transit: [thames] }
  dublin: { at: dub, demand: 150, transit: [europe] }
  rotterdam: { at: rtm, demand: 300, transit: [delta] }
  munich: { at: muc, demand: 300, transit: [europe] }
