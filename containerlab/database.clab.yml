# The lab database, for containerlab 0.78 or later. Written by edgelab: change the topology, not this file.
#
# This file only makes containers and veths. Each node's init reads the Plan from database.state, waits for
# its links, and then sets its own addresses and starts its own programs.
name: "database"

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
      edgelab.lab: "database"

  groups:
    edgelab:
      kind: linux
      # Built on this machine, and in no registry.
      image: "edgelab:with-postgresql"
      image-pull-policy: Never
      binds: ["database.state:/lab"]
      # NET_ADMIN sets addresses and routes. SYS_ADMIN mounts, enters a caller's mounts for `edgelab exec`,
      # and loads XDP. The wire and the clients, which keep time, add SYS_NICE for real-time priority.
      # BIRD asks to keep NET_BROADCAST when it gives up root.
      cap-add: [NET_ADMIN, NET_BROADCAST, SYS_ADMIN]
      # Docker's AppArmor profile forbids every mount, whatever the capabilities.
      security-opts: ["apparmor=unconfined"]

  nodes:
    # The transits' routers.
    "global-sin": { group: edgelab, cmd: "init --state /lab --node global-sin" }
    "global-fra": { group: edgelab, cmd: "init --state /lab --node global-fra" }
    "global-iad": { group: edgelab, cmd: "init --state /lab --node global-iad" }
    # Each PoP's router, then its servers.
    "sin": { group: edgelab, cmd: "init --state /lab --node sin" }
    "sin-1": { group: edgelab, cmd: "init --state /lab --node sin-1" }
    "fra": { group: edgelab, cmd: "init --state /lab --node fra" }
    "fra-1": { group: edgelab, cmd: "init --state /lab --node fra-1" }
    "iad": { group: edgelab, cmd: "init --state /lab --node iad" }
    "iad-1": { group: edgelab, cmd: "init --state /lab --node iad-1" }
    # The clients.
    "singapore": { group: edgelab, cmd: "init --state /lab --node singapore", cap-add: [SYS_NICE] }
    "boston": { group: edgelab, cmd: "init --state /lab --node boston", cap-add: [SYS_NICE] }
    # The core, then any origins.
    "core": { group: edgelab, cmd: "init --state /lab --node core" }
    "virginia": { group: edgelab, cmd: "init --state /lab --node virginia" }
    # The wire, which gives every long-haul link its delay, loss and faults.
    "wire": { group: edgelab, cmd: "init --state /lab --node wire", cap-add: [SYS_NICE] }

  # A long-haul link is two veths that meet in the wire. Each states its MTU, since XDP does not attach
  # at containerlab's default of 9500.
  links:
    # global-sin to global-fra: 182.9 ms there and back.
    - { endpoints: ["global-sin:eth1", "wire:eth1"], mtu: 1500 }
    - { endpoints: ["global-fra:eth1", "wire:eth2"], mtu: 1500 }
    # global-sin to global-iad: 276.0 ms there and back.
    - { endpoints: ["global-sin:eth2", "wire:eth3"], mtu: 1500 }
    - { endpoints: ["global-iad:eth1", "wire:eth4"], mtu: 1500 }
    # global-fra to global-iad: 116.7 ms there and back.
    - { endpoints: ["global-fra:eth2", "wire:eth5"], mtu: 1500 }
    - { endpoints: ["global-iad:eth2", "wire:eth6"], mtu: 1500 }
    # sin to global-sin: 0.5 ms there and back.
    - { endpoints: ["sin:eth1", "wire:eth7"], mtu: 1500 }
    - { endpoints: ["global-sin:eth3", "wire:eth8"], mtu: 1500 }
    # The LAN of sin, whose router makes the bridge.
    - { endpoints: ["sin-1:eth1", "sin:eth2"], mtu: 1600 }
    # fra to global-fra: 0.5 ms there and back.
    - { endpoints: ["fra:eth1", "wire:eth9"], mtu: 1500 }
    - { endpoints: ["global-fra:eth3", "wire:eth10"], mtu: 1500 }
    # The LAN of fra, whose router makes the bridge.
    - { endpoints: ["fra-1:eth1", "fra:eth2"], mtu: 1600 }
    # iad to global-iad: 0.5 ms there and back.
    - { endpoints: ["iad:eth1", "wire:eth11"], mtu: 1500 }
    - { endpoints: ["global-iad:eth3", "wire:eth12"], mtu: 1500 }
    # The LAN of iad, whose router makes the bridge.
    - { endpoints: ["iad-1:eth1", "iad:eth2"], mtu: 1600 }
    # singapore to global-sin: 3.5 ms there and back.
    - { endpoints: ["singapore:eth1", "wire:eth13"], mtu: 1500 }
    - { endpoints: ["global-sin:eth4", "wire:eth14"], mtu: 1500 }
    # boston to global-iad: 15.3 ms there and back.
    - { endpoints: ["boston:eth1", "wire:eth15"], mtu: 1500 }
    - { endpoints: ["global-iad:eth4", "wire:eth16"], mtu: 1500 }
    # core to global-sin: 0.5 ms there and back.
    - { endpoints: ["core:eth1", "wire:eth17"], mtu: 1500 }
    - { endpoints: ["global-sin:eth5", "wire:eth18"], mtu: 1500 }
    # virginia to global-iad: 0.5 ms there and back.
    - { endpoints: ["virginia:eth1", "wire:eth19"], mtu: 1500 }
    - { endpoints: ["global-iad:eth5", "wire:eth20"], mtu: 1500 }
