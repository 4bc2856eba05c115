version: 1
title: A flood
minutes: 30
topology: network.yaml
virtual: true
files: [network.yaml]
setup: [fault flood botnet 1500 length 1200]
checks:
  - what: While the botnet floods, no demand is lost and nothing is overloaded
    before: [fault flood botnet 1500 length 1200]
    run: load --json
    within: 4s
    expect:
      - { field: model.dropped, below: 1 }
      - { field: loads.*.dropped, below: 5 }
    hint: >-
      The check starts the flood again. `edgelab load` shows what is full. A rule acts only on what the uplink has
      carried, and it must spare the users' packets.
  - what: Only your own PoPs have changed
    may_change: { policy: [lhr, fra], servers: [lhr, fra], rules: [lhr, fra], floods: [botnet] }
    hint: You cannot buy capacity today, nor touch another network. Starting the lesson again undoes everything.
