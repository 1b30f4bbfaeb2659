# The service's thresholds and rules, taken up within a second of a change. These are the defaults;
# /usr/share/doc/keyheat/rules.md explains them.
hot:                        # over any one second; reaching one is enough
  qps: 3000
  share: 0.3                # of the server's commands, for a key with at least share_min_qps
  share_min_qps: 500
  bytes_per_second: 10MB
  misses_per_second: 500
slow:                       # reaching one is enough
  share: 0.1                # of the server's time in any 5 s, by one command or script, in calls of 0.5 ms or more
  stall: 50ms               # one call, or one silence of the server
storm:                      # of one client, over any one second
  errors_per_second: 100    # of one class
  connections_per_second: 500
big:                        # exceeding one is enough
  string_bytes: 10KB
  total_bytes: 1MB
  elements: 3000
hold: 60s                   # any but a big finding outlives its cause by this long
rules: []                   # such as [{name: flash-sale, prefix: "product:", count: 20, window: 2s}]
ignore: []                  # such as [{prefix: "lock:"}]
patterns: []                # such as ["user:*:cart"]
servers: []                 # such as [{match: "*:7000", hot: {qps: 20000}}]
