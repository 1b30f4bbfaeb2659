# Traffic, and the hot verdicts that both the agent's detector and the fleet's script must reach on it.
#
# `traffic` has bursts of GETs: `count` of them on `key`, evenly spaced from `at` until just before `until`
# (milliseconds; by default within 10 ms). Each request and its reply take `bytes` in all, or the key is a `miss`.
# `hot` has every key that must be hot, with its reason, its peak in one window, and its rule.

- name: the default thresholds
  rules: {}
  traffic:
    - {key: reached, at: 0, until: 900, count: 3000}
    - {key: one-short, at: 0, until: 900, count: 2999}
    - {key: large, at: 0, until: 900, count: 256, bytes: 40960}
    - {key: nearly-large, at: 0, until: 900, count: 256, bytes: 40959}
    - {key: absent, at: 0, until: 900, count: 500, miss: true}
    - {key: rarely-absent, at: 0, until: 900, count: 499, miss: true}
  hot:
    reached: {reason: qps, peak: 3000}
    large: {reason: bandwidth, peak: 10485760}
    absent: {reason: misses, peak: 500}

- name: a window slides and is not aligned to seconds
  rules: {hot: {qps: 100}}
  traffic:
    - {key: straddles, at: 700, count: 50}
    - {key: straddles, at: 1400, count: 50}
    - {key: too-far-apart, at: 700, count: 50}
    - {key: too-far-apart, at: 1800, count: 50}
    - {key: steady-below, at: 0, until: 5000, count: 490}
    - {key: steady-above, at: 0, until: 5000, count: 1000}
  hot:
    straddles: {reason: qps, peak: 100}
    steady-above: {reason: qps, peak: 200}

- name: the peak is that of the worst window
  rules: {hot: {qps: 100}}
  traffic:
    - {key: k, at: 0, count: 120}
    - {key: k, at: 2000, count: 400}
    - {key: k, at: 4000, count: 150}
  hot:
    k: {reason: qps, peak: 400}

- name: a rule has its own count and window
  rules:
    rules:
      - {name: short, prefix: "s:", count: 20, window: 2s}
      - {name: long, prefix: "l:", count: 20, window: 30s}
  traffic:
    - {key: "s:reached", at: 0, until: 1800, count: 20}
    - {key: "s:one-short", at: 0, until: 1800, count: 19}
    - {key: "s:slow", at: 0, until: 25000, count: 20}
    - {key: "l:slow", at: 0, until: 25000, count: 20}
    - {key: "l:too-slow", at: 0, until: 40000, count: 24}
    - {key: other, at: 0, count: 200}
  hot:
    "s:reached": {reason: rule, peak: 20, rule: short}
    "l:slow": {reason: rule, peak: 20, rule: long}

- name: an exact key beats a prefix, and the longest prefix wins
  rules:
    rules:
      - {name: wide, prefix: "p:", count: 20, window: 2s}
      - {name: narrow, prefix: "p:vip:", count: 5, window: 2s}
      - {name: exact, key: "p:vip:1", count: 50, window: 2s}
  traffic:
    - {key: "p:1", at: 0, count: 20}
    - {key: "p:2", at: 0, count: 5}
    - {key: "p:vip:1", at: 0, count: 49}
    - {key: "p:vip:10", at: 0, count: 5}
    - {key: "p:vip:2", at: 0, count: 4}
  hot:
    "p:1": {reason: rule, peak: 20, rule: wide}
    "p:vip:10": {reason: rule, peak: 5, rule: narrow}

- name: a rule leaves the thresholds for bytes and misses in force
  rules:
    hot: {bytes_per_second: 100KB, misses_per_second: 30}
    rules: [{name: lenient, prefix: "p:", count: 1000, window: 2s}]
  traffic:
    - {key: "p:large", at: 0, count: 10, bytes: 10240}
    - {key: "p:absent", at: 0, count: 30, miss: true}
  hot:
    "p:large": {reason: bandwidth, peak: 102400}
    "p:absent": {reason: misses, peak: 30}

- name: an ignored key is never hot
  rules:
    hot: {qps: 100, bytes_per_second: 100KB, misses_per_second: 30}
    rules: [{name: sale, prefix: "p:", count: 5, window: 2s}]
    ignore: [{prefix: "p:lock:"}, {key: counter}]
  traffic:
    - {key: "p:lock:1", at: 0, count: 200, bytes: 2000}
    - {key: counter, at: 0, count: 200, miss: true}
    - {key: counter2, at: 0, count: 100}
  hot:
    counter2: {reason: qps, peak: 100}

- name: a threshold can be off
  rules: {hot: {qps: "off", misses_per_second: "off", bytes_per_second: 1MB}}
  traffic:
    - {key: absent, at: 0, until: 500, count: 4000, miss: true}
    - {key: large, at: 0, count: 32, bytes: 32768}
  hot:
    large: {reason: bandwidth, peak: 1048576}

- name: names are escaped alike in rules and verdicts
  rules:
    rules:
      - {name: binary, prefix: 'b:\xff', count: 5, window: 2s}
      - {name: backslash, key: 'a\\é', count: 5, window: 2s}
  traffic:
    - {key: 'b:\xff\x00', at: 0, count: 5}
    - {key: 'b:\\xff', at: 0, count: 5}
    - {key: 'a\\é', at: 0, count: 5}
  hot:
    'b:\xff\x00': {reason: rule, peak: 5, rule: binary}
    'a\\é': {reason: rule, peak: 5, rule: backslash}
