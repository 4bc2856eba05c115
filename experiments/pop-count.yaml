# The same sixteen clients, and ever more PoPs that announce the prefix. What does each doubling buy?
version: 1
name: pop-count
topology: world.yaml
duration: 1s

settings:
  bfd: off   # nothing fails here
  links: []
  transits:
    global: { sites: [iad, fra, sin, sjc, gru, nrt, syd, bom, lhr, jnb, ord, dxb, hkg, mad, mia, arn] }
  pops:
    iad: &pop { transit: global }
    <<: { fra: *pop, sin: *pop, sjc: *pop, gru: *pop, nrt: *pop, syd: *pop, bom: *pop, lhr: *pop,
          jnb: *pop, ord: *pop, dxb: *pop, hkg: *pop, mad: *pop, mia: *pop, arn: *pop }
  core: { at: iad, transit: global }
  origins: {}
  clients:
    boston: { at: bos, transit: global }
    denver: { at: den, transit: global }
    seattle: { at: sea, transit: global }
    bogota: { at: bog, transit: global }
    buenos-aires: { at: eze, transit: global }
    dublin: { at: dub, transit: global }
    lisbon: { at: lis, transit: global }
    warsaw: { at: waw, transit: global }
    helsinki: { at: hel, transit: global }
    cape-town: { at: cpt, transit: global }
    riyadh: { at: ruh, transit: global }
    delhi: { at: del, transit: global }
    jakarta: { at: cgk, transit: global }
    manila: { at: mnl, transit: global }
    seoul: { at: icn, transit: global }
    auckland: { at: akl, transit: global }

probes: { name: ping, protocol: udp, every: 10ms }

sweep:
  prefixes.anycast.from:
    pops-1: [iad]
    pops-2: [iad, fra]
    pops-4: [iad, fra, sin, sjc]
    pops-8: [iad, fra, sin, sjc, gru, nrt, syd, bom]
    pops-16: all

expect:
  - { failed_at_most: 0 }
  - { variant: pops-1, served_by: iad }
  - { variant: pops-1, client: jakarta, p50_above: 250ms }
  - { variant: pops-4, client: jakarta, served_by: sin, p50_below: 30ms }
  - { variant: pops-16, p50_below: 60ms }
