# One guest of each sort, to follow world.yaml.
guests:
  my-router:
    at: ams
    transit: [atlantic, pacific]
    interface: [e1-1, e1-2]
    bfd: true
    announces: [203.0.113.0/24, "2001:db8:c::/48"]
    image: quay.io/frrouting/frr:9.1.0
    entrypoint: sh
    cmd: |-
      -c 'echo "no: #" \ é'
    env: { DEBUG: no, EMPTY: }
    binds: ["frr.conf:/etc/frr/frr.conf", "logs:/var/log:rw"]
    exec: ip link set e1-1 up
    cap_add: [cap_sys_admin, NET_ADMIN]
  laptop: { at: cdg, transit: atlantic, image: alpine }
  rival: { at: fra, transit: atlantic, bgp: peer, image: a, kind: juniper_crpd, privileged: true }
  cache: { pop: lhr, bgp: off, announces: 10.1.0.0/16, image: a }
  tenant: { pop: lhr, announces: 10.2.0.0/16, image: a }
  isp: { pop: lhr, at: man, bgp: peer, image: a }
