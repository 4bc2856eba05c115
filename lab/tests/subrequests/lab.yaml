version: 1
name: subrequests

transits:
  channel: { sites: [lhr, ams] }

pops:
  lhr: { servers: 3, transit: [channel] }
  ams: { servers: 1, transit: [channel] }

clients:
  london: { at: lhr, transit: [channel] }
  amsterdam: { at: ams, transit: [channel] }

origins:
  store: { at: lhr, transit: [channel], hosts: [store.test], worker: origin.js }
