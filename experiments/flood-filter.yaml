# A flood of large packets hits London. A rule in XDP drops them before they cost a server anything, but only once they
# have crossed the uplink.
version: 1
name: flood-filter
topology: crowded.yaml
trials: 6
duration: 6s

probes: { name: ping, protocol: udp, every: 8ms }

variants:
  unfiltered:
    steps: { at: 500ms, fault: flood thames 2000 length 1200 }
  filtered:
    steps: &filtering
      - { at: 500ms, fault: flood thames 2000 length 1200 }
      - { at: 500ms, fault: mitigate lhr drop udp length 1000-1280 }
  thin-uplink:
    settings:
      links: [{ between: [lhr, thames-lhr], capacity: 750 }]
    steps: *filtering

expect:
  - { metric: demand.gap_percent, below: 5% }
  - { variant: unfiltered, metric: demand.settled_percent, above: 27%, below: 37% }
  - { variant: filtered, metric: demand.settled_percent, below: 1% }
  # Bristol shares the uplink with the flood, and Dublin has another.
  - { variant: thin-uplink, metric: demand.settled_percent, above: 12%, below: 22% }
