# edgelab generate --pops 6 --servers 1 --transits 2 --clients 6 --seed 1
version: 1
name: world-6

transits:
  meridian: { sites: [iad, lhr, sin, sjc, gru, fra, nrt], peers: [] }
  equator: { sites: [iad, lhr, sin, sjc, gru, syd, jnb], peers: [meridian] }

pops:
  iad: { servers: 1, transit: [meridian] }
  lhr: { servers: 1, transit: [equator] }
  sin: { servers: 1, transit: [meridian] }
  sjc: { servers: 1, transit: [meridian] }
  gru: { servers: 1, transit: [meridian] }
  fra: { servers: 1, transit: [meridian] }

clients:
  user-sea-1: { at: sea, transit: [meridian] }
  user-arn-2: { at: arn, transit: [meridian] }
  user-hyd-3: { at: hyd, transit: [equator] }
  user-bru-4: { at: bru, transit: [meridian] }
  user-cmn-5: { at: cmn, transit: [equator] }
  user-ord-6: { at: ord, transit: [equator] }
