# The lab six-sites, for containerlab 0.78 or later. Written by edgelab: change the topology, not this file.
#
# This file only makes containers and veths. Each node's init reads the Plan from six-sites.state, waits for
# its links, and then sets its own addresses and starts its own programs.
name: "six-sites"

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
      edgelab.lab: "six-sites"

  groups:
    edgelab:
      kind: linux
      # Built on this machine, and in no registry.
      image: "edgelab:with-nsd"
      image-pull-policy: Never
      binds: ["six-sites.state:/lab"]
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
    "thames-lhr": { group: edgelab, cmd: "init --state /lab --node thames-lhr" }
    # Each PoP's router, then its servers.
    "lhr": { group: edgelab, cmd: "init --state /lab --node lhr" }
    "lhr-1": { group: edgelab, cmd: "init --state /lab --node lhr-1" }
    "lhr-2": { group: edgelab, cmd: "init --state /lab --node lhr-2" }
    "fra": { group: edgelab, cmd: "init --state /lab --node fra" }
    "fra-1": { group: edgelab, cmd: "init --state /lab --node fra-1" }
    "iad": { group: edgelab, cmd: "init --state /lab --node iad" }
    "iad-1": { group: edgelab, cmd: "init --state /lab --node iad-1" }
    "sjc": { group: edgelab, cmd: "init --state /lab --node sjc" }
    "sjc-1": { group: edgelab, cmd: "init --state /lab --node sjc-1" }
    "sin": { group: edgelab, cmd: "init --state /lab --node sin" }
    "sin-1": { group: edgelab, cmd: "init --state /lab --node sin-1" }
    "nrt": { group: edgelab, cmd: "init --state /lab --node nrt" }
    "nrt-1": { group: edgelab, cmd: "init --state /lab --node nrt-1" }
    # The clients.
    "bristol": { group: edgelab, cmd: "init --state /lab --node bristol", cap-add: [SYS_NICE] }
    "dublin": { group: edgelab, cmd: "init --state /lab --node dublin", cap-add: [SYS_NICE] }
    "warsaw": { group: edgelab, cmd: "init --state /lab --node warsaw", cap-add: [SYS_NICE] }
    "boston": { group: edgelab, cmd: "init --state /lab --node boston", cap-add: [SYS_NICE] }
    "seattle": { group: edgelab, cmd: "init --state /lab --node seattle", cap-add: [SYS_NICE] }
    # The core, then any origins.
    "core": { group: edgelab, cmd: "init --state /lab --node core" }
    # The exchanges' route servers.
    "linx": { group: edgelab, cmd: "init --state /lab --node linx" }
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
    # atlantic-iad to pacific-iad: 0.5 ms there and back.
    - { endpoints: ["atlantic-iad:eth3", "wire:eth13"], mtu: 1500 }
    - { endpoints: ["pacific-iad:eth3", "wire:eth14"], mtu: 1500 }
    # thames-lhr to atlantic-lhr: 0.5 ms there and back.
    - { endpoints: ["thames-lhr:eth1", "wire:eth15"], mtu: 1500 }
    - { endpoints: ["atlantic-lhr:eth3", "wire:eth16"], mtu: 1500 }
    # lhr to atlantic-lhr: 0.5 ms there and back.
    - { endpoints: ["lhr:eth1", "wire:eth17"], mtu: 1500 }
    - { endpoints: ["atlantic-lhr:eth4", "wire:eth18"], mtu: 1500 }
    # The LAN of lhr, whose router makes the bridge.
    - { endpoints: ["lhr-1:eth1", "lhr:eth2"], mtu: 1600 }
    - { endpoints: ["lhr-2:eth1", "lhr:eth3"], mtu: 1600 }
    # fra to atlantic-fra: 0.5 ms there and back.
    - { endpoints: ["fra:eth1", "wire:eth19"], mtu: 1500 }
    - { endpoints: ["atlantic-fra:eth3", "wire:eth20"], mtu: 1500 }
    # The LAN of fra, whose router makes the bridge.
    - { endpoints: ["fra-1:eth1", "fra:eth2"], mtu: 1600 }
    # iad to atlantic-iad: 0.5 ms there and back.
    - { endpoints: ["iad:eth1", "wire:eth21"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth4", "wire:eth22"], mtu: 1500 }
    # iad to pacific-iad: 0.5 ms there and back.
    - { endpoints: ["iad:eth2", "wire:eth23"], mtu: 1500 }
    - { endpoints: ["pacific-iad:eth4", "wire:eth24"], mtu: 1500 }
    # The LAN of iad, whose router makes the bridge.
    - { endpoints: ["iad-1:eth1", "iad:eth3"], mtu: 1600 }
    # sjc to pacific-sjc: 0.5 ms there and back.
    - { endpoints: ["sjc:eth1", "wire:eth25"], mtu: 1500 }
    - { endpoints: ["pacific-sjc:eth3", "wire:eth26"], mtu: 1500 }
    # The LAN of sjc, whose router makes the bridge.
    - { endpoints: ["sjc-1:eth1", "sjc:eth2"], mtu: 1600 }
    # sin to pacific-sin: 0.5 ms there and back.
    - { endpoints: ["sin:eth1", "wire:eth27"], mtu: 1500 }
    - { endpoints: ["pacific-sin:eth3", "wire:eth28"], mtu: 1500 }
    # The LAN of sin, whose router makes the bridge.
    - { endpoints: ["sin-1:eth1", "sin:eth2"], mtu: 1600 }
    # nrt to pacific-sin: 95.5 ms there and back.
    - { endpoints: ["nrt:eth1", "wire:eth29"], mtu: 1500 }
    - { endpoints: ["pacific-sin:eth4", "wire:eth30"], mtu: 1500 }
    # The LAN of nrt, whose router makes the bridge.
    - { endpoints: ["nrt-1:eth1", "nrt:eth2"], mtu: 1600 }
    # bristol to thames-lhr: 6.3 ms there and back.
    - { endpoints: ["bristol:eth1", "wire:eth31"], mtu: 1500 }
    - { endpoints: ["thames-lhr:eth2", "wire:eth32"], mtu: 1500 }
    # dublin to atlantic-lhr: 11.5 ms there and back.
    - { endpoints: ["dublin:eth1", "wire:eth33"], mtu: 1500 }
    - { endpoints: ["atlantic-lhr:eth5", "wire:eth34"], mtu: 1500 }
    # warsaw to atlantic-fra: 19.4 ms there and back.
    - { endpoints: ["warsaw:eth1", "wire:eth35"], mtu: 1500 }
    - { endpoints: ["atlantic-fra:eth4", "wire:eth36"], mtu: 1500 }
    # boston to atlantic-iad: 15.3 ms there and back.
    - { endpoints: ["boston:eth1", "wire:eth37"], mtu: 1500 }
    - { endpoints: ["atlantic-iad:eth5", "wire:eth38"], mtu: 1500 }
    # seattle to pacific-sjc: 23.4 ms there and back.
    - { endpoints: ["seattle:eth1", "wire:eth39"], mtu: 1500 }
    - { endpoints: ["pacific-sjc:eth4", "wire:eth40"], mtu: 1500 }
    # core to atlantic-lhr: 0.5 ms there and back.
    - { endpoints: ["core:eth1", "wire:eth41"], mtu: 1500 }
    - { endpoints: ["atlantic-lhr:eth6", "wire:eth42"], mtu: 1500 }
    # The exchange linx, whose ports the wire switches between.
    - { endpoints: ["linx:eth1", "wire:eth43"], mtu: 1500 }
    - { endpoints: ["lhr:eth4", "wire:eth44"], mtu: 1500 }
    - { endpoints: ["thames-lhr:eth3", "wire:eth45"], mtu: 1500 }
