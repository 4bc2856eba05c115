# The lab crowded, for containerlab 0.78 or later. Written by edgelab: change the topology, not this file.
#
# This file only makes containers and veths. Each node's init reads the Plan from crowded.state, waits for
# its links, and then sets its own addresses and starts its own programs.
name: "crowded"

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
      edgelab.lab: "crowded"

  groups:
    edgelab:
      kind: linux
      # Built on this machine, and in no registry.
      image: "edgelab:latest"
      image-pull-policy: Never
      binds: ["crowded.state:/lab"]
      # NET_ADMIN sets addresses and routes. SYS_ADMIN mounts, enters a caller's mounts for `edgelab exec`,
      # and loads XDP. The wire and the clients, which keep time, add SYS_NICE for real-time priority.
      # BIRD asks to keep NET_BROADCAST when it gives up root.
      cap-add: [NET_ADMIN, NET_BROADCAST, SYS_ADMIN]
      # Docker's AppArmor profile forbids every mount, whatever the capabilities.
      security-opts: ["apparmor=unconfined"]

  nodes:
    # The transits' routers.
    "europe-lhr": { group: edgelab, cmd: "init --state /lab --node europe-lhr" }
    "europe-ams": { group: edgelab, cmd: "init --state /lab --node europe-ams" }
    "europe-fra": { group: edgelab, cmd: "init --state /lab --node europe-fra" }
    "thames-lhr": { group: edgelab, cmd: "init --state /lab --node thames-lhr" }
    "delta-ams": { group: edgelab, cmd: "init --state /lab --node delta-ams" }
    # Each PoP's router, then its servers.
    "lhr": { group: edgelab, cmd: "init --state /lab --node lhr" }
    "lhr-1": { group: edgelab, cmd: "init --state /lab --node lhr-1" }
    "lhr-2": { group: edgelab, cmd: "init --state /lab --node lhr-2" }
    "ams": { group: edgelab, cmd: "init --state /lab --node ams" }
    "ams-1": { group: edgelab, cmd: "init --state /lab --node ams-1" }
    "fra": { group: edgelab, cmd: "init --state /lab --node fra" }
    "fra-1": { group: edgelab, cmd: "init --state /lab --node fra-1" }
    # The clients.
    "bristol": { group: edgelab, cmd: "init --state /lab --node bristol", cap-add: [SYS_NICE] }
    "dublin": { group: edgelab, cmd: "init --state /lab --node dublin", cap-add: [SYS_NICE] }
    "rotterdam": { group: edgelab, cmd: "init --state /lab --node rotterdam", cap-add: [SYS_NICE] }
    "munich": { group: edgelab, cmd: "init --state /lab --node munich", cap-add: [SYS_NICE] }
    # The core, then any origins.
    "core": { group: edgelab, cmd: "init --state /lab --node core" }
    # The wire, which gives every long-haul link its delay, loss and faults.
    "wire": { group: edgelab, cmd: "init --state /lab --node wire", cap-add: [SYS_NICE] }

  # A long-haul link is two veths that meet in the wire. Each states its MTU, since XDP does not attach
  # at containerlab's default of 9500.
  links:
    # europe-lhr to europe-ams: 7.1 ms there and back.
    - { endpoints: ["europe-lhr:eth1", "wire:eth1"], mtu: 1500 }
    - { endpoints: ["europe-ams:eth1", "wire:eth2"], mtu: 1500 }
    # europe-lhr to europe-fra: 12.1 ms there and back.
    - { endpoints: ["europe-lhr:eth2", "wire:eth3"], mtu: 1500 }
    - { endpoints: ["europe-fra:eth1", "wire:eth4"], mtu: 1500 }
    # europe-ams to europe-fra: 7.0 ms there and back.
    - { endpoints: ["europe-ams:eth2", "wire:eth5"], mtu: 1500 }
    - { endpoints: ["europe-fra:eth2", "wire:eth6"], mtu: 1500 }
    # thames-lhr to europe-lhr: 0.5 ms there and back.
    - { endpoints: ["thames-lhr:eth1", "wire:eth7"], mtu: 1500 }
    - { endpoints: ["europe-lhr:eth3", "wire:eth8"], mtu: 1500 }
    # delta-ams to europe-ams: 0.5 ms there and back.
    - { endpoints: ["delta-ams:eth1", "wire:eth9"], mtu: 1500 }
    - { endpoints: ["europe-ams:eth3", "wire:eth10"], mtu: 1500 }
    # lhr to europe-lhr: 0.5 ms there and back.
    - { endpoints: ["lhr:eth1", "wire:eth11"], mtu: 1500 }
    - { endpoints: ["europe-lhr:eth4", "wire:eth12"], mtu: 1500 }
    # lhr to thames-lhr: 0.5 ms there and back.
    - { endpoints: ["lhr:eth2", "wire:eth13"], mtu: 1500 }
    - { endpoints: ["thames-lhr:eth2", "wire:eth14"], mtu: 1500 }
    # The LAN of lhr, whose router makes the bridge.
    - { endpoints: ["lhr-1:eth1", "lhr:eth3"], mtu: 1600 }
    - { endpoints: ["lhr-2:eth1", "lhr:eth4"], mtu: 1600 }
    # ams to europe-ams: 0.5 ms there and back.
    - { endpoints: ["ams:eth1", "wire:eth15"], mtu: 1500 }
    - { endpoints: ["europe-ams:eth4", "wire:eth16"], mtu: 1500 }
    # ams to delta-ams: 0.5 ms there and back.
    - { endpoints: ["ams:eth2", "wire:eth17"], mtu: 1500 }
    - { endpoints: ["delta-ams:eth2", "wire:eth18"], mtu: 1500 }
    # The LAN of ams, whose router makes the bridge.
    - { endpoints: ["ams-1:eth1", "ams:eth3"], mtu: 1600 }
    # fra to europe-fra: 0.5 ms there and back.
    - { endpoints: ["fra:eth1", "wire:eth19"], mtu: 1500 }
    - { endpoints: ["europe-fra:eth3", "wire:eth20"], mtu: 1500 }
    # The LAN of fra, whose router makes the bridge.
    - { endpoints: ["fra-1:eth1", "fra:eth2"], mtu: 1600 }
    # bristol to thames-lhr: 6.3 ms there and back.
    - { endpoints: ["bristol:eth1", "wire:eth21"], mtu: 1500 }
    - { endpoints: ["thames-lhr:eth3", "wire:eth22"], mtu: 1500 }
    # dublin to europe-lhr: 11.5 ms there and back.
    - { endpoints: ["dublin:eth1", "wire:eth23"], mtu: 1500 }
    - { endpoints: ["europe-lhr:eth5", "wire:eth24"], mtu: 1500 }
    # rotterdam to delta-ams: 4.3 ms there and back.
    - { endpoints: ["rotterdam:eth1", "wire:eth25"], mtu: 1500 }
    - { endpoints: ["delta-ams:eth3", "wire:eth26"], mtu: 1500 }
    # munich to europe-fra: 8.8 ms there and back.
    - { endpoints: ["munich:eth1", "wire:eth27"], mtu: 1500 }
    - { endpoints: ["europe-fra:eth4", "wire:eth28"], mtu: 1500 }
    # core to europe-lhr: 0.5 ms there and back.
    - { endpoints: ["core:eth1", "wire:eth29"], mtu: 1500 }
    - { endpoints: ["europe-lhr:eth6", "wire:eth30"], mtu: 1500 }
    # core to thames-lhr: 0.5 ms there and back.
    - { endpoints: ["core:eth2", "wire:eth31"], mtu: 1500 }
    - { endpoints: ["thames-lhr:eth4", "wire:eth32"], mtu: 1500 }
