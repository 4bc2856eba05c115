# London's router must be rebooted. How many DNS queries does each way of taking it out of service lose?
version: 1
name: maintenance
topology: six-sites.yaml
trials: 10
duration: 1200ms
tolerance: { p99: 5ms, attempts: 8 }   # On two cores, the routers' burst of work at the step delays the probes.

probes: { name: query, protocol: dns, query: www.example.test, every: 2ms, timeout: 400ms }

variants:
  shutdown:
    steps: { at: 200ms, fault: shutdown lhr }
  withdrawal:
    steps:
      - { at: 200ms, fault: withdraw dns from lhr }
      - { at: 800ms, fault: shutdown lhr }
  graceful:
    steps:
      - { at: 200ms, fault: graceful-shutdown lhr }
      - { at: 800ms, fault: shutdown lhr }

expect:
  - { step: 0, client: dublin, pop: fra }
  - { client: seattle, failed_at_most: 0 }
  - { variant: [shutdown, withdrawal], client: dublin, failed_at_least: 1 }
  - { variant: graceful, failed_at_most: 0 }
