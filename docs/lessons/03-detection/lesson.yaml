version: 1
title: Detection, or does anycast have a failover time?
minutes: 35
topology: network.yaml
virtual: true
files: [network.yaml, failures.yaml]
checks:
  - what: Paris's packets reach lhr, and by way of channel
    run: trace paris --json
    expect:
      - { field: hops.1.node, is: channel-lhr }
      - { field: hops.2.node, is: lhr }
    within: 2s
    hint: Run `edgelab trace paris`. atlantic must stop using lhr's direct route, while channel still hears lhr.
  - what: lhr's replies reach Paris, and by way of channel
    run: trace lhr-1 paris --json
    expect: [{ field: hops.1.node, is: channel-lhr }]
    within: 1s
    hint: >-
      What lhr announces steers only the packets that come in. Its replies follow the routes that it hears.
      `edgelab fault --help` has verbs that act on a whole session.
  - what: Paris's packets over IPv6 go by way of channel too
    run: trace paris -6 --json
    expect: [{ field: hops.1.node, is: channel-lhr }]
    within: 1s
    hint: The prefix has a net in each family, and one session carries both. Move them both.
  - what: The link and its session still work, and only routing policy has changed
    may_change: { policy: [lhr, atlantic, channel], filters: [lhr, atlantic, channel] }
    hint: >-
      A cut loses the packets that are on the link, a closed session takes routes away before others are in use, and
      faster timers only shorten the loss. Move the traffic while the link still works. `edgelab fault restore lhr`
      undoes your faults, and starting the lesson again undoes everything.
