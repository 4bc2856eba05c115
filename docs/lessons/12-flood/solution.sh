#!/usr/bin/env bash
# Only Frankfurt's uplink can carry the flood as far as a rule.
edgelab mitigate fra drop udp length 1000-1280
edgelab fault withdraw lhr
