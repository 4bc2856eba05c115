version: 1
title: Anycast and catchments
minutes: 25
topology: network.yaml
virtual: true
files: [network.yaml]
checks:
  - what: Warsaw is served by lhr
    run: catchment --json
    expect: [{ where: { client: warsaw }, field: pop, is: lhr }]
    within: 2s
    hint: Warsaw's packets enter at atlantic-fra. Ask that router why it likes fra's route, and spoil the reason.
  - what: London is still served by fra, and Dublin and Boston have not moved
    run: catchment --json
    expect:
      - { where: { client: london }, field: pop, is: fra }
      - { where: { client: dublin }, field: pop, is: lhr }
      - { where: { client: boston }, field: pop, is: iad }
    within: 1s
    hint: Every PoP must stay in service, and rhine must still hear fra. `edgelab fault restore POP` undoes a try.
  - what: Every link and session still works, and only what the PoPs announce has changed
    may_change: { policy: [lhr, fra, iad], filters: [lhr, fra, iad] }
    hint: >-
      A broken link or a closed session moves Warsaw too, but fra then loses that way for all its traffic. And the
      transits' routers are not yours. Change only what a PoP announces. `edgelab fault restore TARGET` undoes a
      fault, and starting the lesson again undoes everything.
