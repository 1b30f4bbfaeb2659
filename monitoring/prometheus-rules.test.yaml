# Unit tests of every rule: promtool test rules monitoring/prometheus-rules.test.yaml
rule_files: [../helm/keyheat/files/prometheus-rules.yaml]
evaluation_interval: 1m
tests:
  - name: a hot key names its pod, its client and the advice, and is one alert while those change
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="a", server="s:1", side="server", server_namespace="shop", server_workload="redis", server_pod="redis-0"}', values: 1x5}
      - {series: 'keyheat_hot_key{instance="a", server="s:1", key="p\"}{{ 1 }}\\xff", reason="qps"}', values: 2x5}
      - {series: 'keyheat_finding_peak{instance="a", server="s:1", key="p\"}{{ 1 }}\\xff", reason="qps"}', values: 6000x5}
      - {series: 'keyheat_finding_info{instance="a", server="s:1", key="p\"}{{ 1 }}\\xff", reason="qps", severity="warning", advice="Cache it.", first_step="Cache"}', values: 1 1 stale}
      - {series: 'keyheat_finding_info{instance="a", server="s:1", key="p\"}{{ 1 }}\\xff", reason="qps", severity="warning", advice="Shard it."}', values: _ _ 1 1 stale}
      - {series: 'keyheat_finding_client_share{instance="a", server="s:1", key="p\"}{{ 1 }}\\xff", reason="qps", client="10.0.0.7", client_namespace="shop", client_pod="web-1", client_name="checkout"}', values: 0.9 0.9 stale}
      - {series: 'keyheat_finding_client_share{instance="a", server="s:1", key="p\"}{{ 1 }}\\xff", reason="qps", client="10.0.0.8"}', values: _ _ 0.5 0.5 stale}
    alert_rule_test:
      - eval_time: 1m
        alertname: KeyheatHotKey
        exp_alerts:
          - exp_labels: &hot
              {instance: a, server: "s:1", side: server, keyspace: shop/redis, server_namespace: shop, server_workload: redis,
               server_pod: redis-0, key: 'p"}{{ 1 }}\xff', reason: qps, severity: warning, kind: hot}
            exp_annotations:
              summary: 'Hot key p"}{{ 1 }}\xff on shop/redis-0: 6k accesses/s, from web-1'
              key: 'p"}{{ 1 }}\xff'
              client: shop/web-1 (checkout), 90%
              advice: Cache it.
              first_step: Cache
              page_url: http://a/#?on=s%3A1&key=p%22%7D%7B%7B+1+%7D%7D%5Cxff&at=60
              runbook_url: &hot_runbook file:///usr/share/doc/keyheat/runbooks.md#keyheathotkey
      - eval_time: 3m
        alertname: KeyheatHotKey
        exp_alerts:
          - exp_labels: *hot
            exp_annotations: {summary: 'Hot key p"}{{ 1 }}\xff on shop/redis-0: 6k accesses/s, from 10.0.0.8', key: 'p"}{{ 1 }}\xff', client: "10.0.0.8, 50%", advice: Shard it.,
                              first_step: Shard it., page_url: "http://a/#?on=s%3A1&key=p%22%7D%7B%7B+1+%7D%7D%5Cxff&at=180", runbook_url: *hot_runbook}
      - {eval_time: 4m, alertname: KeyheatHotKey}

  - name: each reason has its own alert, and share pages nobody
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="a", server="s:1", side="server"}', values: "1"}
      - {series: 'keyheat_hot_key{instance="a", server="s:1", key="k", reason="share"}', values: "3"}
      - {series: 'keyheat_hot_key{instance="a", server="s:1", key="k", reason="bandwidth"}', values: "4"}
      - {series: 'keyheat_hot_key{instance="a", server="s:1", key="k", reason="misses"}', values: "5"}
      - {series: 'keyheat_finding_peak{instance="a", server="s:1", key="k", reason="share"}', values: "0.9"}
      - {series: 'keyheat_finding_peak{instance="a", server="s:1", key="k", reason="bandwidth"}', values: "41943040"}
      - {series: 'keyheat_finding_peak{instance="a", server="s:1", key="k", reason="misses"}', values: "2500"}
      - {series: 'keyheat_finding_info{instance="a", server="s:1", key="k", reason="share", severity="info", advice="A"}', values: "1"}
      - {series: 'keyheat_finding_info{instance="a", server="s:1", key="k", reason="bandwidth", severity="critical", advice="B"}', values: "1"}
      - {series: 'keyheat_finding_info{instance="a", server="s:1", key="k", reason="misses", severity="warning", advice="C"}', values: "1"}
      - {series: 'keyheat_finding_client_share{instance="a", server="s:1", key="k", reason="misses", client="10.0.0.9", client_library="jedis"}', values: "1"}
      - {series: 'keyheat_finding_client_share{instance="other", server="s:1", key="k", reason="share", client="10.9.9.9"}', values: "1"}
    alert_rule_test:
      - alertname: KeyheatHotKey
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", key: k, kind: hot, reason: share, severity: info}
            exp_annotations: {summary: "Hot key k on s:1: 90% of its commands", key: k, client: unknown, advice: A, first_step: A,
                              page_url: &page_k "http://a/#?on=s%3A1&key=k&at=0", runbook_url: *hot_runbook}
      - alertname: KeyheatKeyBandwidth
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", key: k, kind: hot, reason: bandwidth, severity: critical}
            exp_annotations: {summary: "Hot key k on s:1: 40MiB/s", key: k, client: unknown, advice: B, first_step: B, page_url: *page_k,
                              runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheatkeybandwidth"}
      - alertname: KeyheatMissStorm
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", key: k, kind: hot, reason: misses, severity: warning}
            exp_annotations: {summary: "Hot key k on s:1: 2.5k misses/s, from 10.0.0.9", key: k, client: "10.0.0.9 (jedis), 100%", advice: C, first_step: C, page_url: *page_k,
                              runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheatmissstorm"}

  - name: a slow command names its key and client, and a stall of the server names nobody
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="a", server="s:1", side="server"}', values: "1"}
      - {series: 'keyheat_slow_finding{instance="a", server="s:1", reason="server_time", command="sort", severity="critical"}', values: "0.32"}
      - {series: 'keyheat_slow_finding_info{instance="a", server="s:1", reason="server_time", command="sort", key="feed:all", client="10.0.0.9", client_name="report-cron", advice="A"}', values: "1"}
      - {series: 'keyheat_slow_finding{instance="a", server="s:1", reason="stall", severity="warning"}', values: "1.5"}
      - {series: 'keyheat_slow_finding_info{instance="a", server="s:1", reason="stall", advice="B"}', values: "1"}
    alert_rule_test:
      - alertname: KeyheatSlowCommand
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", kind: slow, reason: server_time, command: sort, severity: critical}
            exp_annotations: {summary: "Slow SORT on s:1: up to 32% of the server's time", key: "feed:all", client: 10.0.0.9 (report-cron), advice: A,
                              first_step: A, page_url: "http://a/#?on=s%3A1&key=SORT&at=0",
                              runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheatslowcommand"}
      - alertname: KeyheatStall
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", kind: slow, reason: stall, severity: warning}
            exp_annotations: {summary: "s:1 answered nobody for up to 1.5s, and no command explains it", key: no one key, client: none, advice: B,
                              first_step: B, page_url: "http://a/#?on=s%3A1&key=the+server+itself&at=0",
                              runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheatstall"}

  - name: each storm and each load that no key explains has its alert, with its real rate
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="a", server="s:1", side="server"}', values: "1"}
      - {series: 'keyheat_load_finding{instance="a", server="s:1", reason="errors", subject="client", name="10.0.0.9 (web)", error_class="READONLY", severity="warning"}', values: "1200"}
      - {series: 'keyheat_load_finding_info{instance="a", server="s:1", reason="errors", subject="client", name="10.0.0.9 (web)", error_class="READONLY", client="10.0.0.9", client_name="web", advice="A", first_step="S"}', values: "1"}
      - {series: 'keyheat_load_finding{instance="a", server="s:1", reason="connections", subject="client", name="10.0.0.9", severity="warning"}', values: "900"}
      - {series: 'keyheat_load_finding_info{instance="a", server="s:1", reason="connections", subject="client", name="10.0.0.9", client="10.0.0.9", client_name="web", advice="A", first_step="S"}', values: "1"}
      - {series: 'keyheat_load_finding{instance="a", server="s:1", reason="misses", subject="pattern", name="item:*", severity="warning"}', values: "3000"}
      - {series: 'keyheat_load_finding_info{instance="a", server="s:1", reason="misses", subject="pattern", name="item:*", client="10.0.0.9", client_name="web", advice="A", first_step="S"}', values: "1"}
      - {series: 'keyheat_load_finding{instance="a", server="s:1", reason="share", subject="slot", name="shop", severity="warning"}', values: "0.85"}
      - {series: 'keyheat_load_finding_info{instance="a", server="s:1", reason="share", subject="slot", name="shop", client="10.0.0.9", client_name="web", advice="A", first_step="S"}', values: "1"}
      - {series: 'keyheat_load_finding{instance="a", server="s:1", reason="qps", subject="script", name="5f3c", severity="warning"}', values: "3400"}
      - {series: 'keyheat_load_finding_info{instance="a", server="s:1", reason="qps", subject="script", name="5f3c", client="10.0.0.9", client_name="web", advice="A", first_step="S"}', values: "1"}
      - {series: 'keyheat_load_finding{instance="a", server="s:1", reason="bandwidth", subject="channel", name="news", severity="warning"}', values: "24117248"}
      - {series: 'keyheat_load_finding_info{instance="a", server="s:1", reason="bandwidth", subject="channel", name="news", client="10.0.0.9", client_name="web", advice="A", first_step="S"}', values: "1"}
    alert_rule_test:
      - alertname: KeyheatErrorStorm
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", kind: storm, reason: errors, subject: client, name: "10.0.0.9 (web)", error_class: READONLY, severity: warning}
            exp_annotations: {summary: "10.0.0.9 (web) gets 1.2k READONLY errors/s from s:1", client: 10.0.0.9 (web), advice: A, first_step: S,
                              page_url: "http://a/#?on=s%3A1&key=10.0.0.9+%28web%29&at=0", runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheaterrorstorm"}
      - alertname: KeyheatConnectionStorm
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", kind: storm, reason: connections, subject: client, name: "10.0.0.9", severity: warning}
            exp_annotations: {summary: "10.0.0.9 opens 900 connections/s to s:1", client: 10.0.0.9 (web), advice: A, first_step: S,
                              page_url: "http://a/#?on=s%3A1&key=10.0.0.9&at=0", runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheatconnectionstorm"}
      - alertname: KeyheatPatternMisses
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", kind: hot, reason: misses, subject: pattern, name: "item:*", severity: warning}
            exp_annotations: {summary: "3k misses/s of item:* on s:1", client: 10.0.0.9 (web), advice: A, first_step: S,
                              page_url: "http://a/#?on=s%3A1&key=item%3A%2A&at=0", runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheatpatternmisses"}
      - alertname: KeyheatHotSlot
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", kind: hot, reason: share, subject: slot, name: "shop", severity: warning}
            exp_annotations: {summary: "The hash tag shop has 85% of the commands of s:1", client: 10.0.0.9 (web), advice: A, first_step: S,
                              page_url: "http://a/#?on=s%3A1&key=shop&at=0", runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheathotslot"}
      - alertname: KeyheatHotScript
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", kind: hot, reason: qps, subject: script, name: "5f3c", severity: warning}
            exp_annotations: {summary: "The keys of script 5f3c get up to 3.4k accesses/s on s:1", client: 10.0.0.9 (web), advice: A, first_step: S,
                              page_url: "http://a/#?on=s%3A1&key=5f3c&at=0", runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheathotscript"}
      - alertname: KeyheatHotChannel
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", kind: hot, reason: bandwidth, subject: channel, name: "news", severity: warning}
            exp_annotations: {summary: "The channel news moves 23MiB/s on s:1", client: 10.0.0.9 (web), advice: A, first_step: S,
                              page_url: "http://a/#?on=s%3A1&key=news&at=0", runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheathotchannel"}

  - name: a queue that keeps backing up fires; one that is worked off, or whose producers have stopped, does not
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="a", server="s:1", side="server"}', values: 1x9}
      - {series: 'keyheat_queue_elements_per_second{instance="a", server="s:1", key="jobs", direction="in"}', values: 400x9}
      - {series: 'keyheat_queue_elements_per_second{instance="a", server="s:1", key="jobs", direction="out"}', values: 100x9}
      - {series: 'keyheat_big_key_elements{instance="a", server="s:1", key="jobs", type="list"}', values: 4000+18000x9}
      - {series: 'keyheat_queue_elements_per_second{instance="a", server="s:1", key="batch", direction="in"}', values: 0x9}
      - {series: 'keyheat_queue_elements_per_second{instance="a", server="s:1", key="batch", direction="out"}', values: 100x9}
      - {series: 'keyheat_big_key_elements{instance="a", server="s:1", key="batch", type="list"}', values: 90000-6000x9}
      - {series: 'keyheat_queue_elements_per_second{instance="a", server="s:1", key="idle", direction="in"}', values: 400x9}
      - {series: 'keyheat_queue_elements_per_second{instance="a", server="s:1", key="idle", direction="out"}', values: 100x9}
      - {series: 'keyheat_big_key_elements{instance="a", server="s:1", key="idle", type="list"}', values: 4000x9}
    alert_rule_test:
      - {eval_time: 4m, alertname: KeyheatQueueBacklog}
      - eval_time: 7m
        alertname: KeyheatQueueBacklog
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", side: server, keyspace: "a/s:1", kind: big, key: jobs, severity: warning}
            exp_annotations: {summary: "The queue jobs on s:1 is backing up: 400/s in, 100/s out", key: jobs, first_step: Add consumers,
                              advice: "Its consumers are behind. Add some, or find why they are slow or stopped. The page names them.",
                              page_url: "http://a/#?on=s%3A1&key=jobs&at=420", runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheatqueuebacklog"}

  - name: a fleet's finding is one alert
    interval: 1m
    input_series:
      - {series: 'keyheat_hot_key{instance="a", server="fleet", key="k", reason="rule"}', values: "2"}
      - {series: 'keyheat_hot_key{instance="b", server="fleet", key="k", reason="rule"}', values: "2"}
      - {series: 'keyheat_finding_info{instance="a", server="fleet", key="k", reason="rule", severity="warning", advice="A"}', values: "1"}
      - {series: 'keyheat_finding_info{instance="b", server="fleet", key="k", reason="rule", severity="warning", advice="A"}', values: "1"}
      - {series: 'keyheat_finding_client_share{instance="b", server="fleet", key="k", reason="rule", client="10.0.0.9"}', values: "0.5"}
    alert_rule_test:
      - alertname: KeyheatHotKey
        exp_alerts:
          - exp_labels: {server: fleet, keyspace: fleet, key: k, kind: hot, reason: rule, severity: warning}
            exp_annotations: {summary: "Hot key k on fleet: rule peaked at 2.0 times its threshold, from 10.0.0.9", key: k, client: "10.0.0.9, 50%", advice: A,
                              first_step: A, page_url: /alerts, runbook_url: *hot_runbook}

  - name: big keys are one alert for each pattern over all replicas, and page nobody
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="a", server="s:1", side="server", keyspace="carts"}', values: 1x9}
      - {series: 'keyheat_server_info{instance="b", server="s:2", side="server", keyspace="carts"}', values: 1x9}
      - {series: 'keyheat_pattern_big_keys{instance="a", server="s:1", pattern="cart:*"}', values: 50x9}
      - {series: 'keyheat_pattern_big_keys{instance="b", server="s:2", pattern="cart:*"}', values: 40x9}
      - {series: 'keyheat_finding_info{instance="a", server="s:1", key="cart:7", pattern="cart:*", reason="elements", severity="info", advice="Trim it."}', values: 1x9}
      - {series: 'keyheat_finding_info{instance="a", server="s:1", key="blob:1", pattern="blob:*", reason="elements", severity="info", advice="No."}', values: 1x9}
      - {series: 'keyheat_finding_client_share{instance="a", server="s:1", key="cart:7", reason="elements", client="10.0.0.7"}', values: 1x9}
    alert_rule_test:
      - {eval_time: 4m, alertname: KeyheatBigKey}
      - eval_time: 5m
        alertname: KeyheatBigKey
        exp_alerts:
          - exp_labels: {keyspace: carts, side: server, pattern: "cart:*", kind: big, severity: info}
            exp_annotations: {summary: "Big keys like cart:* in carts: at least 50", key: "cart:7", client: "10.0.0.7, 100%", advice: Trim it.,
                              runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheatbigkey"}

  - name: replicas add up; unrelated servers, the two sides, and two views of one pod do not
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="a", server="s:1", side="server", server_namespace="shop", server_workload="redis", server_pod="redis-0"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="b", server="s:2", side="server", server_namespace="shop", server_workload="redis", server_pod="redis-1"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="pcap", server="s:1", side="server", server_namespace="shop", server_workload="redis", server_pod="redis-0"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="c", server="s:1", side="client", server_namespace="shop", server_workload="redis", server_pod="redis-0"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="d", server="127.0.0.1:6379", side="server"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="e", server="127.0.0.1:6379", side="server"}', values: 1x3}
      - {series: 'keyheat_key_ops_per_second{instance="a", server="s:1", key="spread", op="read"}', values: 1900x3}
      - {series: 'keyheat_key_ops_per_second{instance="a", server="s:1", key="spread", op="write"}', values: 100x3}
      - {series: 'keyheat_key_ops_per_second{instance="b", server="s:2", key="spread", op="read"}', values: 1500x3}
      - {series: 'keyheat_key_ops_per_second{instance="a", server="s:1", key="echoed", op="read"}', values: 2000x3}
      - {series: 'keyheat_key_ops_per_second{instance="b", server="s:2", key="echoed", op="read"}', values: 400x3}
      - {series: 'keyheat_key_ops_per_second{instance="pcap", server="s:1", key="echoed", op="read"}', values: 2000x3}
      - {series: 'keyheat_key_ops_per_second{instance="c", server="s:1", key="echoed", op="read"}', values: 2000x3}
      - {series: 'keyheat_key_ops_per_second{instance="d", server="127.0.0.1:6379", key="local", op="read"}', values: 2000x3}
      - {series: 'keyheat_key_ops_per_second{instance="e", server="127.0.0.1:6379", key="local", op="read"}', values: 2000x3}
      - {series: 'keyheat_key_ops_per_second{instance="a", server="s:1", key="alone", op="read"}', values: 9000x3}
      - {series: 'keyheat_key_misses_per_second{instance="a", server="s:1", key="gone"}', values: 300x3}
      - {series: 'keyheat_key_misses_per_second{instance="b", server="s:2", key="gone"}', values: 250x3}
      - {series: 'keyheat_key_bytes_per_second{instance="a", server="s:1", key="wide", direction="out"}', values: 5000000x3}
      - {series: 'keyheat_key_bytes_per_second{instance="b", server="s:2", key="wide", direction="out"}', values: 6000000x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: KeyheatSummedHotKey
        exp_alerts:
          - exp_labels: {keyspace: shop/redis, side: server, key: spread, reason: qps, kind: hot, severity: warning}
            exp_annotations:
              summary: "Hot key spread in shop/redis: qps adds up to 3.5k a second over its servers"
              key: spread
              client: spread out; most to redis-0/s:1, 2k a second
              advice: &spread If it is a cached value, cache it in the clients too. The runbook has the other cases.
              runbook_url: &summed_runbook file:///usr/share/doc/keyheat/runbooks.md#keyheatsummedhotkey
          - exp_labels: {keyspace: shop/redis, side: server, key: wide, reason: bandwidth, kind: hot, severity: warning}
            exp_annotations: {summary: "Hot key wide in shop/redis: bandwidth adds up to 11M a second over its servers", key: wide,
                              client: "spread out; most to redis-1/s:2, 6M a second", advice: *spread, runbook_url: *summed_runbook}
          - exp_labels: {keyspace: shop/redis, side: server, key: gone, reason: misses, kind: hot, severity: warning}
            exp_annotations: {summary: "Hot key gone in shop/redis: misses adds up to 550 a second over its servers", key: gone,
                              client: "spread out; most to redis-0/s:1, 300 a second", runbook_url: *summed_runbook,
                              advice: "The key is absent. Store the absence for a short time, and let one caller rebuild it."}

  - name: private servers and ignored keys are in no sum; replicas that go by a loopback address are
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="sown1", server="127.0.0.1:6379", side="server", server_namespace="shop", server_workload="web"}', values: 1x3}
      - {series: 'keyheat_key_ops_per_second{instance="sown1", server="127.0.0.1:6379", key="own"}', values: 2000x3}
      - {series: 'keyheat_server_private{instance="sown1", server="127.0.0.1:6379"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="sown2", server="127.0.0.1:6379", side="server", server_namespace="shop", server_workload="web"}', values: 1x3}
      - {series: 'keyheat_key_ops_per_second{instance="sown2", server="127.0.0.1:6379", key="own"}', values: 2000x3}
      - {series: 'keyheat_server_private{instance="sown2", server="127.0.0.1:6379"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="cown1", server="127.0.0.1:6379", side="client"}', values: 1x3}
      - {series: 'keyheat_key_ops_per_second{instance="cown1", server="127.0.0.1:6379", key="own"}', values: 2000x3}
      - {series: 'keyheat_server_private{instance="cown1", server="127.0.0.1:6379"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="cown2", server="127.0.0.1:6379", side="client"}', values: 1x3}
      - {series: 'keyheat_key_ops_per_second{instance="cown2", server="127.0.0.1:6379", key="own"}', values: 2000x3}
      - {series: 'keyheat_server_private{instance="cown2", server="127.0.0.1:6379"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="slock1", server="127.0.0.1:6379", side="server", server_namespace="shop", server_workload="redis"}', values: 1x3}
      - {series: 'keyheat_key_ops_per_second{instance="slock1", server="127.0.0.1:6379", key="lock"}', values: 2000x3}
      - {series: 'keyheat_key_ignored{instance="slock1", server="127.0.0.1:6379", key="lock"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="slock2", server="127.0.0.1:6379", side="server", server_namespace="shop", server_workload="redis"}', values: 1x3}
      - {series: 'keyheat_key_ops_per_second{instance="slock2", server="127.0.0.1:6379", key="lock"}', values: 2000x3}
      - {series: 'keyheat_key_ignored{instance="slock2", server="127.0.0.1:6379", key="lock"}', values: 1x3}
      - {series: 'keyheat_server_info{instance="sk1", server="127.0.0.1:6379", side="server", server_namespace="shop", server_workload="redis"}', values: 1x3}
      - {series: 'keyheat_key_ops_per_second{instance="sk1", server="127.0.0.1:6379", key="k"}', values: 2000x3}
      - {series: 'keyheat_server_info{instance="sk2", server="127.0.0.1:6379", side="server", server_namespace="shop", server_workload="redis"}', values: 1x3}
      - {series: 'keyheat_key_ops_per_second{instance="sk2", server="127.0.0.1:6379", key="k"}', values: 2000x3}
    promql_expr_test:
      - expr: count by (key) (ALERTS{alertname="KeyheatSummedHotKey"})
        eval_time: 2m
        exp_samples: [{labels: '{key="k"}', value: 1}]

  - name: a shard with twice the others' load is skewed, also when sampled; a primary beside idle replicas is not
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="a", server="s:1", side="server", keyspace="cluster"}', values: 1x20}
      - {series: 'keyheat_server_info{instance="a", server="s:2", side="server", keyspace="cluster"}', values: 1x20}
      - {series: 'keyheat_server_info{instance="a", server="s:3", side="server", keyspace="cluster"}', values: 1x20}
      - {series: 'keyheat_server_info{instance="a", server="s:4", side="server", keyspace="replicated"}', values: 1x20}
      - {series: 'keyheat_server_info{instance="a", server="s:5", side="server", keyspace="replicated"}', values: 1x20}
      - {series: 'keyheat_sample_ratio{instance="a"}', values: 0.1x20}
      - {series: 'keyheat_commands_total{instance="a", server="s:1", command="get"}', values: 0+36000x20}
      - {series: 'keyheat_commands_total{instance="a", server="s:2", command="get"}', values: 0+12000x20}
      - {series: 'keyheat_commands_total{instance="a", server="s:3", command="get"}', values: 0+1200x20}
      - {series: 'keyheat_unseen_commands_total{instance="a", server="s:3"}', values: 0+10800x20}
      - {series: 'keyheat_commands_total{instance="a", server="s:4", command="get"}', values: 0+360000x20}
      - {series: 'keyheat_commands_total{instance="a", server="s:5", command="ping"}', values: 0+60x20}
      - {series: 'keyheat_pattern_ops_per_second{instance="a", server="s:1", pattern="u:*", op="write"}', values: 9x20}
      - {series: 'keyheat_pattern_ops_per_second{instance="a", server="s:2", pattern="u:*", op="write"}', values: 9x20}
      - {series: 'keyheat_pattern_ops_per_second{instance="a", server="s:3", pattern="u:*", op="write"}', values: 9x20}
      - {series: 'keyheat_pattern_ops_per_second{instance="a", server="s:4", pattern="u:*", op="write"}', values: 9x20}
      - {series: 'keyheat_pattern_ops_per_second{instance="a", server="s:5", pattern="u:*", op="write"}', values: 0x20}
      - {series: 'keyheat_key_ops_per_second{instance="a", server="s:1", key="u:1", op="read"}', values: 2500x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: KeyheatShardSkew}
      - eval_time: 20m
        alertname: KeyheatShardSkew
        exp_alerts:
          - exp_labels: {keyspace: cluster, member: "a/s:1", kind: skew, severity: info}
            exp_annotations:
              summary: a/s:1 takes 3.0 times the commands of the other shards of cluster
              key: "u:1"
              advice: If one key leads, treat it as a hot key. Otherwise look for a crowded hash tag, or move slots.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatshardskew

  - name: an agent is down under any job's name; another target that took its address is not one
    interval: 1m
    input_series:
      - {series: 'up{job="pods", instance="a", pod="agent"}', values: 1 0x9}
      - {series: 'keyheat_agent_info{job="pods", instance="a", pod="agent", version="1", source="ebpf", side="server"}', values: 1 stale}
      - {series: 'up{job="pods", instance="a", pod="stranger"}', values: 0x9}
      - {series: 'up{job="keyheat", instance="never"}', values: 0x9}
      - {series: 'up{job="keyheat", instance="restarted"}', values: 1 0 0 1x9}
    alert_rule_test:
      - {eval_time: 4m, alertname: KeyheatAgentDown}
      - eval_time: 8m
        alertname: KeyheatAgentDown
        exp_alerts:
          - exp_labels: {job: pods, instance: a, pod: agent, kind: agent, severity: warning}
            exp_annotations:
              summary: The agent at a does not answer, so its host is not watched
              advice: &read_log The last line of its log names the cause and the fix.
              runbook_url: &down_runbook file:///usr/share/doc/keyheat/runbooks.md#keyheatagentdown
          - exp_labels: {job: keyheat, instance: never, kind: agent, severity: warning}
            exp_annotations: {summary: "The agent at never does not answer, so its host is not watched", advice: *read_log, runbook_url: *down_runbook}

  - name: no server anywhere, or no agent at all; one server is enough
    interval: 1m
    input_series:
      - {series: 'keyheat_servers{instance="a"}', values: 0x40 stale}
      - {series: 'keyheat_servers{instance="b"}', values: 0x19 1x20 stale}
    alert_rule_test:
      - eval_time: 16m
        alertname: KeyheatNoServers
        exp_alerts: &blind
          - exp_labels: {kind: agent, severity: warning}
            exp_annotations:
              summary: No agent sees any Redis or Valkey server
              advice: Check that the agents are scraped. A Redis outside these hosts needs --side=client, and TLS needs --tls.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatnoservers
      - {eval_time: 39m, alertname: KeyheatNoServers}
      - {eval_time: 60m, alertname: KeyheatNoServers, exp_alerts: *blind}

  - name: losing a tenth of the packets fires; a thousandth, or a detector's limit, does not
    interval: 1m
    input_series:
      - {series: 'keyheat_capture_packets_total{instance="a"}', values: 0+9000x15}
      - {series: 'keyheat_capture_dropped_total{instance="a", reason="kernel_buffer"}', values: 0+1000x15}
      - {series: 'keyheat_capture_packets_total{instance="b"}', values: 0+9000x15}
      - {series: 'keyheat_capture_dropped_total{instance="b", reason="kernel_buffer"}', values: 0+9x15}
      - {series: 'keyheat_capture_dropped_total{instance="b", reason="tracker_limit"}', values: 0+9000x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: KeyheatLosingTraffic}
      - eval_time: 15m
        alertname: KeyheatLosingTraffic
        exp_alerts:
          - exp_labels: {instance: a, kind: agent, severity: warning}
            exp_annotations:
              summary: The agent at a loses 10% of its packets, so its counts are low
              advice: Give it more CPU or --workers, or use --sample.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatlosingtraffic

  - name: gaps fire unless they are few, or drops explain them
    interval: 1m
    input_series:
      - {series: 'keyheat_capture_packets_total{instance="a"}', values: 0+9000x15}
      - {series: 'keyheat_capture_gap_bytes_total{instance="a"}', values: 0+20000x15}
      - {series: 'keyheat_capture_packets_total{instance="b"}', values: 0+9000x15}
      - {series: 'keyheat_capture_gap_bytes_total{instance="b"}', values: 0+100x15}
      - {series: 'keyheat_capture_packets_total{instance="c"}', values: 0+9000x15}
      - {series: 'keyheat_capture_gap_bytes_total{instance="c"}', values: 0+20000x15}
      - {series: 'keyheat_capture_dropped_total{instance="c", reason="device"}', values: 0+200x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: KeyheatGapsInTraffic
        exp_alerts:
          - exp_labels: {instance: a, kind: agent, severity: warning}
            exp_annotations:
              summary: Part of the traffic never reaches the agent at a, so its counts are low
              advice: Look for loss on the mirror port or the capture device.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatgapsintraffic

  - name: a stalled capture and a failing API fire; a slow start and one failure do not
    interval: 1m
    input_series:
      - {series: 'keyheat_capturing{instance="a"}', values: 0x20}
      - {series: 'keyheat_capturing{instance="b"}', values: 0 1x20}
      - {series: 'keyheat_kubernetes_failures_total{instance="a"}', values: 0+1x20}
      - {series: 'keyheat_kubernetes_failures_total{instance="b"}', values: 0 1x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: KeyheatNotCapturing
        exp_alerts:
          - exp_labels: {instance: a, kind: agent, severity: warning}
            exp_annotations:
              summary: The agent at a answers, but its capture has stalled
              advice: Give it more CPU, or restart it.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatnotcapturing
      - eval_time: 20m
        alertname: KeyheatNoPodNames
        exp_alerts:
          - exp_labels: {instance: a, kind: agent, severity: warning}
            exp_annotations:
              summary: The agent at a cannot name pods, so selectors by workload miss new ones
              advice: Its log has the cause.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatnopodnames

  - name: two secrets in one keyspace are told; in two keyspaces they are not
    interval: 1m
    input_series:
      - {series: 'keyheat_server_info{instance="a", server="s:1", side="server", keyspace="one"}', values: 1x20}
      - {series: 'keyheat_key_names_info{instance="a", fingerprint="1"}', values: 1x20}
      - {series: 'keyheat_server_info{instance="b", server="s:1", side="server", keyspace="one"}', values: 1x20}
      - {series: 'keyheat_key_names_info{instance="b", fingerprint="2"}', values: 1x20}
      - {series: 'keyheat_server_info{instance="c", server="s:1", side="server", keyspace="two"}', values: 1x20}
      - {series: 'keyheat_key_names_info{instance="c", fingerprint="3"}', values: 1x20}
      - {series: 'keyheat_server_info{instance="d", server="s:1", side="server", keyspace="two"}', values: 1x20}
      - {series: 'keyheat_key_names_info{instance="d", fingerprint="3"}', values: 1x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: KeyheatKeyNamesDiffer
        exp_alerts:
          - exp_labels: {keyspace: one, side: server, kind: agent, severity: info}
            exp_annotations:
              summary: The agents of one mask names differently, so a masked key does not add up
              advice: Give them one key secret file and one --key-names.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatkeynamesdiffer

  - name: TLS fires unless next to all of it is read
    interval: 1m
    input_series:
      - {series: 'keyheat_unreadable_bytes_total{instance="a", server="s:1"}', values: 0+999x20}
      - {series: 'keyheat_unreadable_bytes_total{instance="a", server="s:2"}', values: 0+999x20}
      - {series: 'keyheat_commands_total{instance="a", server="s:1", command="get"}', values: 0+9x20}
      - {series: 'keyheat_unreadable_ratio{instance="a", server="s:1", program="java"}', values: 0.3x20}
      - {series: 'keyheat_unreadable_ratio{instance="a", server="s:2", program="php"}', values: 0.001x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: KeyheatUnreadableTLS
        exp_alerts:
          - exp_labels: {instance: a, server: "s:1", kind: agent, severity: warning}
            exp_annotations:
              summary: s:1 has TLS traffic that the agent at a cannot read
              advice: keyheat_unreadable_ratio names the programs. Turn on --tls (tls.enabled in the chart), or leave the port out with --exclude-ports.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatunreadabletls

  - name: a disk that stays bad fires; one that recovers does not
    interval: 1m
    input_series:
      - {series: 'keyheat_history_ok{instance="a"}', values: 0x20}
      - {series: 'keyheat_history_ok{instance="b"}', values: 0x5 1x15}
    alert_rule_test:
      - eval_time: 16m
        alertname: KeyheatNoHistory
        exp_alerts:
          - exp_labels: {instance: a, kind: agent, severity: warning}
            exp_annotations: {summary: The agent at a cannot write its history, advice: Its log has the cause. Capture and alerts go on.,
                              runbook_url: "file:///usr/share/doc/keyheat/runbooks.md#keyheatnohistory"}

  - name: a refused rules file fires until it is repaired
    interval: 1m
    input_series:
      - {series: 'keyheat_rules_file_ok{instance="a"}', values: 1 1 0x40 1}
    alert_rule_test:
      - {eval_time: 1m, alertname: KeyheatRulesRefused}
      - eval_time: 40m
        alertname: KeyheatRulesRefused
        exp_alerts:
          - exp_labels: {instance: a, kind: agent, severity: warning}
            exp_annotations:
              summary: The agent at a refused a change of its rules file
              advice: Its log has the line and the cause. It keeps the old rules, but it would not start with this file.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatrulesrefused
      - {eval_time: 43m, alertname: KeyheatRulesRefused}

  - name: a store that stays away is one alert; a restart of it is none
    interval: 1m
    input_series:
      - {series: 'keyheat_fleet_up{instance="a"}', values: 1 0 0 1 0x9}
      - {series: 'keyheat_fleet_up{instance="b"}', values: 1 0 0 1 0x9}
    alert_rule_test:
      - {eval_time: 7m, alertname: KeyheatFleetStoreDown}
      - eval_time: 10m
        alertname: KeyheatFleetStoreDown
        exp_alerts:
          - exp_labels: {kind: agent, severity: warning}
            exp_annotations:
              summary: "Agents that cannot report to the fleet's store: 2"
              advice: Their logs say why. Until it is back, applications hear of no new hot key.
              runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatfleetstoredown
