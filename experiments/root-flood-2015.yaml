# In November 2015 a flood hit the DNS root. Some sites withdrew, and others stayed and dropped what they could not serve.
# Which is better depends on whether the next site can take the flood (Moura et al., IMC 2016). The amounts are made up.
version: 1
name: root-flood-2015
topology: crowded.yaml
trials: 6
duration: 6s

settings:
  pops:
    lhr: { capacity: 600, transit: [europe, thames], overload: absorb }
    ams: { capacity: 400, transit: [delta] }
    fra: { capacity: 2000, transit: [europe] }

probes: { name: ping, protocol: udp, every: 8ms }
steps: { at: 500ms, fault: flood thames 800 port 53 }

sweep:
  pops.lhr.overload: { absorb: absorb, withdraw: { action: withdraw, after: 600ms } }
  steps.0.value: { small: 800 port 53, large: 10000 port 53 }

expect:
  - { metric: demand.gap_percent, below: 5% }
  # Frankfurt has room for the small flood, so withdrawing saves everybody.
  - { variant: absorb-small, metric: demand.settled_percent, above: 15%, below: 25% }
  - { variant: withdraw-small, metric: demand.settled_percent, below: 1% }
  # The large one only takes Frankfurt's users down too.
  - { variant: absorb-large, metric: demand.settled_percent, above: 33%, below: 43% }
  - { variant: withdraw-large, metric: demand.settled_percent, above: 50% }
