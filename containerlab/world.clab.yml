# The lab world, for containerlab 0.78 or later. Written by edgelab: change the topology, not this file.
#
# This file only makes containers and veths. Each node's init reads the Plan from world.state, waits for
# its links, and then sets its own addresses and starts its own programs.
name: "world"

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
      edgelab.lab: "world"

  groups:
    edgelab:
      kind: linux
      # Built on this machine, and in no registry.
      image: "edgelab:latest"
      image-pull-policy: Never
      binds: ["world.state:/lab"]
      # NET_ADMIN sets addresses and routes. SYS_ADMIN mounts, enters a caller's mounts for `edgelab exec`,
      # and loads XDP. The wire and the clients, which keep time, add SYS_NICE for real-time priority.
      # BIRD asks to keep NET_BROADCAST when it gives up root.
      cap-add: [NET_ADMIN, NET_BROADCAST, SYS_ADMIN]
      # Docker's AppArmor profile forbids every mount, whatever the capabilities.
      security-opts: ["apparmor=unconfined"]

  nodes:
    # The transits' routers.
    "atlantic-lhr": { group: edgelab, cmd: "init --state /lab --node atlantic-lhr" }
    "atlantic-fra": { group: edgelab, cmd: "init --state /lab --node atlantic-fra" }
    "atlantic-iad": { group: edgelab, cmd: "init --state /lab --node atlantic-iad" }
    "pacific-iad": { group: edgelab, cmd: "init --state /lab --node pacific-iad" }
    "pacific-sjc": { group: edgelab, cmd: "init --state /lab --node pacific-sjc" }
    "pacific-sin": { group: edgelab, cmd: "init --state /lab --node pacific-sin" }
    "pacific-syd": { group: edgelab, cmd: "init --state /lab --node pacific-syd" }
    "andes-gru": { group: edgelab, cmd: "init --state /lab --node andes-gru" }
    # Each PoP's router, then its servers.
    "lhr": { group: edgelab, cmd: "init --state /lab --node lhr" }
    "lhr-1": { group: edgelab, cmd: "init --state /lab --node lhr-1" }
    "lhr-2": { group: edgelab, cmd: "init --state /lab --node lhr-2" }
    "lhr-3": { group: edgelab, cmd: "init --state /lab --node lhr-3" }
    "fra": { group: edgelab, cmd: "init --state /lab --node fra" }
    "fra-1": { group: edgelab, cmd: "init --state /lab --node fra-1" }
    "fra-2": { group: edgelab, cmd: "init --state /lab --node fra-2" }
    "iad": { group: edgelab, cmd: "init --state /lab --node iad" }
    "iad-1": { group: edgelab, cmd: "init --state /lab --node iad-1" }
    "iad-2": { group: edgelab, cmd: "init --state /lab --node iad-2" }
    "sin": { group: edgelab, cmd: "init --state /lab --node sin" }
    "sin-1": { group: edgelab, cmd: "init --state /lab --node sin-1" }
    "sin-2": { group: edgelab, cmd: "init --state /lab --node sin-2" }
    "syd": { group: edgelab, cmd: "init --state /lab --node syd" }
    "syd-1": { group: edgelab, cmd: "init --state /lab --node syd-1" }
    # The clients.
    "dublin": { group: edgelab, cmd: "init --state /lab --node dublin", cap-add: [SYS_NICE] }
    "warsaw": { group: edgelab, cmd: "init --state /lab --node warsaw", cap-add: [SYS_NICE] }
    "seattle": { group: edgelab, cmd: "init --state /lab --node seattle", cap-add: [SYS_NICE] }
    "singapore": { group: edgelab, cmd: "init --state /lab --node singapore", cap-add: [SYS_NICE] }
    "auckland": { group: edgelab, cmd: "init --state /lab --node auckland", cap-add: [SYS_NICE] }
    "sao-paulo": { group: edgelab, cmd: "init --state /lab --node sao-paulo", cap-add: [SYS_NICE] }
    # The core, then any origins.
    "core": { group: edgelab, cmd: "init --state /lab --node core" }
    "virginia": { group: edgelab, cmd: "init --state /lab --node virginia" }
    # The wire, which gives every long-haul link its delay, loss and faults.
    "wire": { group: edgelab, cmd: "init --state /lab --node wire", cap-add: [SYS_NICE] }

  # A long-haul link is two veths that meet in the wire. Each states its MTU, since XDP does not attach
  # at containerlab's default of 9500.
  links:
    # atlantic-lhr to atlantic-fra: 12.1 ms there and back.
    - { endpoints: ["atlantic-lhr:eth1", "wire:eth1"], mtu: 1500 }
    - { endpoints: ["atlantic-fra:eth1", "wire:eth2"], mtu: 1500 }
    # atlantic-lhr to atlantic-iad: 105.2 ms there and back.
    - { endpoints: ["atlantic-lhr:eth2", "wire:eth3"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth1", "wire:eth4"], mtu: 1500 }
    # atlantic-fra to atlantic-iad: 116.7 ms there and back.
    - { endpoints: ["atlantic-fra:eth2", "wire:eth5"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth2", "wire:eth6"], mtu: 1500 }
    # pacific-iad to pacific-sjc: 68.9 ms there and back.
    - { endpoints: ["pacific-iad:eth1", "wire:eth7"], mtu: 1500 }
    - { endpoints: ["pacific-sjc:eth1", "wire:eth8"], mtu: 1500 }
    # pacific-iad to pacific-sin: 276.0 ms there and back.
    - { endpoints: ["pacific-iad:eth2", "wire:eth9"], mtu: 1500 }
    - { endpoints: ["pacific-sin:eth1", "wire:eth10"], mtu: 1500 }
    # pacific-sjc to pacific-sin: 242.3 ms there and back.
    - { endpoints: ["pacific-sjc:eth2", "wire:eth11"], mtu: 1500 }
    - { endpoints: ["pacific-sin:eth2", "wire:eth12"], mtu: 1500 }
    # pacific-iad to pacific-syd: 278.7 ms there and back.
    - { endpoints: ["pacific-iad:eth3", "wire:eth13"], mtu: 1500 }
    - { endpoints: ["pacific-syd:eth1", "wire:eth14"], mtu: 1500 }
    # pacific-sjc to pacific-syd: 212.8 ms there and back.
    - { endpoints: ["pacific-sjc:eth3", "wire:eth15"], mtu: 1500 }
    - { endpoints: ["pacific-syd:eth2", "wire:eth16"], mtu: 1500 }
    # pacific-sin to pacific-syd: 94.0 ms there and back.
    - { endpoints: ["pacific-sin:eth3", "wire:eth17"], mtu: 1500 }
    - { endpoints: ["pacific-syd:eth3", "wire:eth18"], mtu: 1500 }
    # atlantic-iad to pacific-iad: 0.5 ms there and back.
    - { endpoints: ["atlantic-iad:eth3", "wire:eth19"], mtu: 1500 }
    - { endpoints: ["pacific-iad:eth4", "wire:eth20"], mtu: 1500 }
    # andes-gru to atlantic-iad: 136.2 ms there and back.
    - { endpoints: ["andes-gru:eth1", "wire:eth21"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth4", "wire:eth22"], mtu: 1500 }
    # lhr to atlantic-lhr: 0.5 ms there and back.
    - { endpoints: ["lhr:eth1", "wire:eth23"], mtu: 1500 }
    - { endpoints: ["atlantic-lhr:eth3", "wire:eth24"], mtu: 1500 }
    # The LAN of lhr, whose router makes the bridge.
    - { endpoints: ["lhr-1:eth1", "lhr:eth2"], mtu: 1600 }
    - { endpoints: ["lhr-2:eth1", "lhr:eth3"], mtu: 1600 }
    - { endpoints: ["lhr-3:eth1", "lhr:eth4"], mtu: 1600 }
    # fra to atlantic-fra: 0.5 ms there and back.
    - { endpoints: ["fra:eth1", "wire:eth25"], mtu: 1500 }
    - { endpoints: ["atlantic-fra:eth3", "wire:eth26"], mtu: 1500 }
    # The LAN of fra, whose router makes the bridge.
    - { endpoints: ["fra-1:eth1", "fra:eth2"], mtu: 1600 }
    - { endpoints: ["fra-2:eth1", "fra:eth3"], mtu: 1600 }
    # iad to atlantic-iad: 0.5 ms there and back.
    - { endpoints: ["iad:eth1", "wire:eth27"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth5", "wire:eth28"], mtu: 1500 }
    # iad to pacific-iad: 0.5 ms there and back.
    - { endpoints: ["iad:eth2", "wire:eth29"], mtu: 1500 }
    - { endpoints: ["pacific-iad:eth5", "wire:eth30"], mtu: 1500 }
    # The LAN of iad, whose router makes the bridge.
    - { endpoints: ["iad-1:eth1", "iad:eth3"], mtu: 1600 }
    - { endpoints: ["iad-2:eth1", "iad:eth4"], mtu: 1600 }
    # sin to pacific-sin: 0.5 ms there and back.
    - { endpoints: ["sin:eth1", "wire:eth31"], mtu: 1500 }
    - { endpoints: ["pacific-sin:eth4", "wire:eth32"], mtu: 1500 }
    # The LAN of sin, whose router makes the bridge.
    - { endpoints: ["sin-1:eth1", "sin:eth2"], mtu: 1600 }
    - { endpoints: ["sin-2:eth1", "sin:eth3"], mtu: 1600 }
    # syd to pacific-syd: 0.5 ms there and back.
    - { endpoints: ["syd:eth1", "wire:eth33"], mtu: 1500 }
    - { endpoints: ["pacific-syd:eth4", "wire:eth34"], mtu: 1500 }
    # The LAN of syd, whose router makes the bridge.
    - { endpoints: ["syd-1:eth1", "syd:eth2"], mtu: 1600 }
    # dublin to atlantic-lhr: 11.5 ms there and back.
    - { endpoints: ["dublin:eth1", "wire:eth35"], mtu: 1500 }
    - { endpoints: ["atlantic-lhr:eth4", "wire:eth36"], mtu: 1500 }
    # warsaw to atlantic-fra: 19.4 ms there and back.
    - { endpoints: ["warsaw:eth1", "wire:eth37"], mtu: 1500 }
    - { endpoints: ["atlantic-fra:eth4", "wire:eth38"], mtu: 1500 }
    # seattle to pacific-sjc: 23.4 ms there and back.
    - { endpoints: ["seattle:eth1", "wire:eth39"], mtu: 1500 }
    - { endpoints: ["pacific-sjc:eth4", "wire:eth40"], mtu: 1500 }
    # singapore to pacific-sin: 3.5 ms there and back.
    - { endpoints: ["singapore:eth1", "wire:eth41"], mtu: 1500 }
    - { endpoints: ["pacific-sin:eth5", "wire:eth42"], mtu: 1500 }
    # auckland to pacific-syd: 41.8 ms there and back.
    - { endpoints: ["auckland:eth1", "wire:eth43"], mtu: 1500 }
    - { endpoints: ["pacific-syd:eth5", "wire:eth44"], mtu: 1500 }
    # sao-paulo to andes-gru: 3.5 ms there and back.
    - { endpoints: ["sao-paulo:eth1", "wire:eth45"], mtu: 1500 }
    - { endpoints: ["andes-gru:eth2", "wire:eth46"], mtu: 1500 }
    # core to atlantic-iad: 0.5 ms there and back.
    - { endpoints: ["core:eth1", "wire:eth47"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth6", "wire:eth48"], mtu: 1500 }
    # virginia to atlantic-iad: 0.5 ms there and back.
    - { endpoints: ["virginia:eth1", "wire:eth49"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth7", "wire:eth50"], mtu: 1500 }
