version: 1
title: The whole Internet
minutes: 30
topology: network.yaml
virtual: true
files: [internet.yaml, network.yaml]
checks:
  - what: São Paulo still has users, and all but a twentieth of them are within 100 ms
    run: check.sh
    expect:
      - { field: summary.pops.3.share, above: 0.01 }
      - { field: summary.pops.3.p95_ms, below: 100 }
    hint: >-
      Change only the announcements under `prefixes`. Read why the furthest users come, and ask `--explain` whom AS33
      tells. It has more than one kind of neighbour.
  - what: Every user gets an answer
    run: check.sh
    expect: [{ field: summary.unserved, below: 0.000001 }]
    hint: An AS that hears only gru's route, and may not pass it on, leaves its own customers with none.
  - what: The lab is as the lesson made it
    may_change: nothing
    hint: The task is in the file. `edgelab fault restore TARGET` undoes a fault, and starting the lesson again undoes everything.
