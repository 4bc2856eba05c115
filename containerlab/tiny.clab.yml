# The lab tiny, for containerlab 0.78 or later. Written by edgelab: change the topology, not this file.
#
# This file only makes containers and veths. Each node's init reads the Plan from tiny.state, waits for
# its links, and then sets its own addresses and starts its own programs.
name: "tiny"

# The lab is closed, so no node joins a management network. Making one would change the host's settings.
mgmt:
  skip-when-unused: true

topology:
  defaults:
    network-mode: none
    privileged: false
    # A restarted container has lost its links.
    restart-policy: "no"
    labels:
      edgelab.lab: "tiny"

  groups:
    edgelab:
      kind: linux
      # Built on this machine, and in no registry.
      image: "edgelab:latest"
      image-pull-policy: Never
      binds: ["tiny.state:/lab"]
      # NET_ADMIN sets addresses and routes. SYS_ADMIN mounts, enters a caller's mounts for `edgelab exec`,
      # and loads XDP. The wire and the clients, which keep time, add SYS_NICE for real-time priority.
      # BIRD asks to keep NET_BROADCAST when it gives up root.
      cap-add: [NET_ADMIN, NET_BROADCAST, SYS_ADMIN]
      # Docker's AppArmor profile forbids every mount, whatever the capabilities.
      security-opts: ["apparmor=unconfined"]

  nodes:
    # The transits' routers.
    "atlantic-lhr": { group: edgelab, cmd: "init --state /lab --node atlantic-lhr" }
    "atlantic-iad": { group: edgelab, cmd: "init --state /lab --node atlantic-iad" }
    # Each PoP's router, then its servers.
    "lhr": { group: edgelab, cmd: "init --state /lab --node lhr" }
    "lhr-1": { group: edgelab, cmd: "init --state /lab --node lhr-1" }
    "lhr-2": { group: edgelab, cmd: "init --state /lab --node lhr-2" }
    "lhr-3": { group: edgelab, cmd: "init --state /lab --node lhr-3" }
    "iad": { group: edgelab, cmd: "init --state /lab --node iad" }
    "iad-1": { group: edgelab, cmd: "init --state /lab --node iad-1" }
    # The clients.
    "paris": { group: edgelab, cmd: "init --state /lab --node paris", cap-add: [SYS_NICE] }
    "boston": { group: edgelab, cmd: "init --state /lab --node boston", cap-add: [SYS_NICE] }
    # The core, then any origins.
    "core": { group: edgelab, cmd: "init --state /lab --node core" }
    # The wire, which gives every long-haul link its delay, loss and faults.
    "wire": { group: edgelab, cmd: "init --state /lab --node wire", cap-add: [SYS_NICE] }

  # A long-haul link is two veths that meet in the wire. Each states its MTU, since XDP does not attach
  # at containerlab's default of 9500.
  links:
    # atlantic-lhr to atlantic-iad: 105.2 ms there and back.
    - { endpoints: ["atlantic-lhr:eth1", "wire:eth1"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth1", "wire:eth2"], mtu: 1500 }
    # lhr to atlantic-lhr: 0.5 ms there and back.
    - { endpoints: ["lhr:eth1", "wire:eth3"], mtu: 1500 }
    - { endpoints: ["atlantic-lhr:eth2", "wire:eth4"], mtu: 1500 }
    # The LAN of lhr, whose router makes the bridge.
    - { endpoints: ["lhr-1:eth1", "lhr:eth2"], mtu: 1600 }
    - { endpoints: ["lhr-2:eth1", "lhr:eth3"], mtu: 1600 }
    - { endpoints: ["lhr-3:eth1", "lhr:eth4"], mtu: 1600 }
    # iad to atlantic-iad: 0.5 ms there and back.
    - { endpoints: ["iad:eth1", "wire:eth5"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth2", "wire:eth6"], mtu: 1500 }
    # The LAN of iad, whose router makes the bridge.
    - { endpoints: ["iad-1:eth1", "iad:eth2"], mtu: 1600 }
    # paris to atlantic-lhr: 9.7 ms there and back.
    - { endpoints: ["paris:eth1", "wire:eth7"], mtu: 1500 }
    - { endpoints: ["atlantic-lhr:eth3", "wire:eth8"], mtu: 1500 }
    # boston to atlantic-iad: 15.3 ms there and back.
    - { endpoints: ["boston:eth1", "wire:eth9"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth3", "wire:eth10"], mtu: 1500 }
    # core to atlantic-lhr: 0.5 ms there and back.
    - { endpoints: ["core:eth1", "wire:eth11"], mtu: 1500 }
    - { endpoints: ["atlantic-lhr:eth4", "wire:eth12"], mtu: 1500 }
