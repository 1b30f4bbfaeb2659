# keyheat's Prometheus rules. Plain Prometheus loads this file, and the chart makes its PrometheusRule of it.
#
# A keyspace is the servers that hold one set of keys: the pods of a workload, an address seen from the client side, or
# the targets that you give one `keyspace` label. A member is one part of a sum over it. A private server, such as a
# cache in each pod of an application, is in no sum unless you give it that label.
# Clients and advice change while an incident lasts, so annotations look them up and no label has them.
groups:
  - name: keyheat-keys
    rules:
      # Each server once, even while a renamed series lingers or two jobs scrape one agent.
      - record: keyheat:server:keyspace
        expr: |
          topk by (instance, server) (1,
            max by (instance, server, side, keyspace, server_namespace, server_workload, server_pod) (
              keyheat_server_info{keyspace!=""}
              or label_join(keyheat_server_info{keyspace="", server_workload!=""}, "keyspace", "/", "server_namespace", "server_workload")
              or label_join(keyheat_server_info{keyspace="", server_workload="", side="client"}, "keyspace", "", "server")
              or label_join(keyheat_server_info{keyspace="", server_workload="", side="server"}, "keyspace", "/", "instance", "server")))
      # With libpcap several nodes see one pod's traffic, so a pod is one member whoever reports it.
      - record: keyheat:server:info
        expr: |
          label_join(keyheat:server:keyspace{side="server", server_pod!=""}, "member", "/", "server_pod", "server")
          or ignoring (member) label_join(keyheat:server:keyspace, "member", "/", "instance", "server")
      - record: keyheat:server:shared
        expr: keyheat:server:info unless on (instance, server) keyheat_server_private{keyspace=""}
      # A hot finding's value is its peak over its threshold.
      - record: keyheat:finding:peak
        expr: |
          topk by (instance, server, key, reason) (1,
            max by (instance, server, key, reason, severity, pattern, advice, first_step) (
              keyheat_finding_info * on (job, instance, server, key, reason) group_left () keyheat_hot_key
              or keyheat_finding_info))
      # A fleet's finding is of no one server, and counts once however many agents report it.
      - record: keyheat:finding:info
        expr: |
          keyheat:finding:peak
          * on (instance, server) group_left (side, keyspace, server_namespace, server_workload, server_pod) keyheat:server:info
          or label_join(
            max without (instance) (topk by (server, key, reason) (1, keyheat:finding:peak unless on (instance, server) keyheat:server:info)),
            "keyspace", "", "server")

      # The agent judges severity: `info` until a rate has lasted 10 s, and always for share.
      - alert: KeyheatHotKey
        expr: max without (pattern, advice, first_step) (keyheat:finding:info{reason=~"qps|share|rule"})
        labels: {kind: hot}
        annotations:
          summary: &summary >-
            Hot key {{ $labels.key }} on {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }}:
            {{ $agent := and $labels.instance (printf "instance=%q," $labels.instance) -}}
            {{ $of := printf "{%s server=%q, key=%q, reason=%q}" $agent $labels.server $labels.key $labels.reason -}}
            {{ range printf "topk(1, keyheat_finding_peak%s)" $of | query -}}
            {{ if eq .Labels.reason "share" }}{{ .Value | humanizePercentage }} of its commands
            {{- else if eq .Labels.reason "bandwidth" }}{{ .Value | humanize1024 }}B/s
            {{- else if eq .Labels.reason "rule" }}{{ .Value | humanize }} accesses in its rule's window
            {{- else }}{{ .Value | humanize }} {{ if eq .Labels.reason "qps" }}accesses{{ else }}misses{{ end }}/s{{ end }}
            {{- else }}{{ $labels.reason }} peaked at {{ printf "%.1f" $value }} times its threshold{{ end }}
            {{- range printf "topk(1, keyheat_finding_client_share%s)" $of | query }}, from
            {{ or .Labels.client_pod .Labels.client_name .Labels.client_program .Labels.client }}{{ end }}
          key: &key "{{ $labels.key }}"
          client: &client >-
            {{ $agent := and $labels.instance (printf "instance=%q," $labels.instance) -}}
            {{ range printf "topk(1, keyheat_finding_client_share{%s server=%q, key=%q, reason=%q})" $agent $labels.server $labels.key $labels.reason | query -}}
            {{ if .Labels.client_pod }}{{ .Labels.client_namespace }}/{{ .Labels.client_pod }}{{ else }}{{ .Labels.client }}{{ end }}
            {{- with or .Labels.client_name .Labels.client_program .Labels.client_library }} ({{ . }}){{ end }}, {{ .Value | humanizePercentage }}{{ else }}unknown{{ end }}
          advice: &advice >-
            {{ range printf "keyheat:finding:info{instance=%q, server=%q, key=%q, reason=%q}" $labels.instance $labels.server $labels.key $labels.reason | query -}}
            {{ .Labels.advice }}{{ end }}
          first_step: &first_step >-
            {{ range printf "keyheat:finding:info{instance=%q, server=%q, key=%q, reason=%q}" $labels.instance $labels.server $labels.key $labels.reason | query -}}
            {{ or .Labels.first_step .Labels.advice }}{{ end }}
          page_url: &page >-
            {{ if $labels.instance }}http://{{ $labels.instance }}/#?on={{ $labels.server | urlquery }}&key={{ or $labels.key $labels.name $labels.script ($labels.command | toUpper) $labels.pattern "the server itself" | urlquery }}&at={{ query "time()" | first | value | printf "%.0f" }}
            {{- else }}{{ $externalURL }}/alerts{{ end }}
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheathotkey
      - alert: KeyheatKeyBandwidth
        expr: max without (pattern, advice, first_step) (keyheat:finding:info{reason="bandwidth"})
        labels: {kind: hot}
        annotations:
          summary: *summary
          key: *key
          client: *client
          advice: *advice
          first_step: *first_step
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatkeybandwidth
      - alert: KeyheatMissStorm
        expr: max without (pattern, advice, first_step) (keyheat:finding:info{reason="misses"})
        labels: {kind: hot}
        annotations:
          summary: *summary
          key: *key
          client: *client
          advice: *advice
          first_step: *first_step
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatmissstorm

      # A slow finding's value is its peak: a share of the server's time, or the seconds of a stall.
      - record: keyheat:slow_finding:peak
        expr: |
          topk by (instance, server, reason, command, script) (1, max by (instance, server, reason, command, script, severity) (keyheat_slow_finding))
          * on (instance, server) group_left (side, keyspace, server_namespace, server_workload, server_pod) keyheat:server:info
      - alert: KeyheatSlowCommand
        expr: keyheat:slow_finding:peak{reason="server_time"}
        labels: {kind: slow}
        annotations:
          summary: >-
            Slow {{ $labels.command | toUpper }}{{ with $labels.script }} {{ . }}{{ end }} on {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }}:
            up to {{ $value | humanizePercentage }} of the server's time
          key: &slow_key >-
            {{ range printf "topk(1, keyheat_slow_finding_info{instance=%q, server=%q, reason=%q, command=%q, script=%q})" $labels.instance $labels.server $labels.reason $labels.command $labels.script | query -}}
            {{ or .Labels.key "no one key" }}{{ end }}
          client: &slow_client >-
            {{ range printf "topk(1, keyheat_slow_finding_info{instance=%q, server=%q, reason=%q, command=%q, script=%q})" $labels.instance $labels.server $labels.reason $labels.command $labels.script | query -}}
            {{ if .Labels.client_pod }}{{ .Labels.client_namespace }}/{{ .Labels.client_pod }}{{ else }}{{ or .Labels.client "none" }}{{ end }}
            {{- with or .Labels.client_name .Labels.client_program .Labels.client_library }} ({{ . }}){{ end }}{{ else }}unknown{{ end }}
          advice: &slow_advice >-
            {{ range printf "topk(1, keyheat_slow_finding_info{instance=%q, server=%q, reason=%q, command=%q, script=%q})" $labels.instance $labels.server $labels.reason $labels.command $labels.script | query -}}
            {{ .Labels.advice }}{{ end }}
          first_step: &slow_step >-
            {{ range printf "topk(1, keyheat_slow_finding_info{instance=%q, server=%q, reason=%q, command=%q, script=%q})" $labels.instance $labels.server $labels.reason $labels.command $labels.script | query -}}
            {{ or .Labels.first_step .Labels.advice }}{{ end }}
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatslowcommand
      - alert: KeyheatStall
        expr: keyheat:slow_finding:peak{reason="stall"}
        labels: {kind: slow}
        annotations:
          summary: >-
            {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }} answered nobody for up to {{ $value | humanizeDuration }},
            {{ with $labels.command }}in {{ . | toUpper }}{{ with $labels.script }} {{ . }}{{ end }}{{ else }}and no command explains it{{ end }}
          key: *slow_key
          client: *slow_client
          advice: *slow_advice
          first_step: *slow_step
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatstall

      # Storms, and load that no one key explains. The value is the peak, in the unit of its threshold.
      - record: keyheat:load_finding:peak
        expr: |
          topk by (instance, server, reason, subject, name, error_class) (1,
            max by (instance, server, reason, subject, name, error_class, severity) (keyheat_load_finding))
          * on (instance, server) group_left (side, keyspace, server_namespace, server_workload, server_pod) keyheat:server:info
      - alert: KeyheatErrorStorm
        expr: keyheat:load_finding:peak{reason="errors"}
        labels: {kind: storm}
        annotations:
          summary: >-
            {{ $labels.name }} gets {{ $value | humanize }} {{ $labels.error_class }} errors/s from
            {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }}
          client: &load_client >-
            {{ range printf "topk(1, keyheat_load_finding_info{instance=%q, server=%q, reason=%q, subject=%q, name=%q, error_class=%q})" $labels.instance $labels.server $labels.reason $labels.subject $labels.name $labels.error_class | query -}}
            {{ if .Labels.client_pod }}{{ .Labels.client_namespace }}/{{ .Labels.client_pod }}{{ else }}{{ or .Labels.client "unknown" }}{{ end }}
            {{- with or .Labels.client_name .Labels.client_program .Labels.client_library }} ({{ . }}){{ end }}{{ else }}unknown{{ end }}
          advice: &load_advice >-
            {{ range printf "topk(1, keyheat_load_finding_info{instance=%q, server=%q, reason=%q, subject=%q, name=%q, error_class=%q})" $labels.instance $labels.server $labels.reason $labels.subject $labels.name $labels.error_class | query -}}
            {{ .Labels.advice }}{{ end }}
          first_step: &load_step >-
            {{ range printf "topk(1, keyheat_load_finding_info{instance=%q, server=%q, reason=%q, subject=%q, name=%q, error_class=%q})" $labels.instance $labels.server $labels.reason $labels.subject $labels.name $labels.error_class | query -}}
            {{ .Labels.first_step }}{{ end }}
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheaterrorstorm
      - alert: KeyheatConnectionStorm
        expr: keyheat:load_finding:peak{reason="connections"}
        labels: {kind: storm}
        annotations:
          summary: >-
            {{ $labels.name }} opens {{ $value | humanize }} connections/s to
            {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }}
          client: *load_client
          advice: *load_advice
          first_step: *load_step
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatconnectionstorm
      - alert: KeyheatPatternMisses
        expr: keyheat:load_finding:peak{subject="pattern"}
        labels: {kind: hot}
        annotations:
          summary: >-
            {{ $value | humanize }} misses/s of {{ $labels.name }} on
            {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }}
          client: *load_client
          advice: *load_advice
          first_step: *load_step
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatpatternmisses
      - alert: KeyheatHotSlot
        expr: keyheat:load_finding:peak{subject="slot"}
        labels: {kind: hot}
        annotations:
          summary: >-
            The hash tag {{ $labels.name }} has {{ $value | humanizePercentage }} of the commands of
            {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }}
          client: *load_client
          advice: *load_advice
          first_step: *load_step
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheathotslot
      - alert: KeyheatHotScript
        expr: keyheat:load_finding:peak{subject="script"}
        labels: {kind: hot}
        annotations:
          summary: >-
            The keys of script {{ $labels.name }} get up to {{ $value | humanize }} accesses/s on
            {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }}
          client: *load_client
          advice: *load_advice
          first_step: *load_step
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheathotscript
      - alert: KeyheatHotChannel
        expr: keyheat:load_finding:peak{subject="channel"}
        labels: {kind: hot}
        annotations:
          summary: >-
            The channel {{ $labels.name }} moves {{ $value | humanize1024 }}B/s on
            {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }}
          client: *load_client
          advice: *load_advice
          first_step: *load_step
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheathotchannel

      # A batch of jobs that is being worked off, or a queue that is long but steady, pages nobody.
      - alert: KeyheatQueueBacklog
        expr: |
          max by (instance, server, key) (
            keyheat_queue_elements_per_second{direction="in"}
            > ignoring (direction) 1.2 * keyheat_queue_elements_per_second{direction="out"}
            and on (instance, server, key) delta(keyheat_big_key_elements[2m]) > 0)
          * on (instance, server) group_left (side, keyspace, server_namespace, server_workload, server_pod) keyheat:server:info
        for: 5m
        labels: {kind: big, severity: warning}
        annotations:
          summary: >-
            The queue {{ $labels.key }} on {{ with $labels.server_pod }}{{ $labels.server_namespace }}/{{ . }}{{ else }}{{ $labels.server }}{{ end }} is backing up:
            {{ $value | humanize }}/s in,
            {{ printf "keyheat_queue_elements_per_second{instance=%q, server=%q, key=%q, direction='out'}" $labels.instance $labels.server $labels.key | query | first | value | humanize }}/s out
          key: *key
          advice: Its consumers are behind. Add some, or find why they are slow or stopped. The page names them.
          first_step: Add consumers
          page_url: *page
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatqueuebacklog

      # Replicas hold the same keys, so the count is that of the server with the most.
      - alert: KeyheatBigKey
        expr: |
          max by (keyspace, side, server_namespace, server_workload, pattern) (
            keyheat_pattern_big_keys
            * on (instance, server) group_left (side, keyspace, server_namespace, server_workload) keyheat:server:info)
        for: 5m
        labels: {kind: big, severity: info}
        annotations:
          summary: "Big keys like {{ $labels.pattern }} in {{ $labels.keyspace }}: at least {{ $value }}"
          key: >-
            {{ with printf "keyheat:finding:info{keyspace=%q, pattern=%q, reason=~'string_bytes|total_bytes|elements'}" $labels.keyspace $labels.pattern | query -}}
            {{ . | sortByLabel "key" | first | label "key" }}{{ else }}{{ $labels.pattern }}{{ end }}
          client: >-
            {{ range printf "topk(1, keyheat_finding_client_share and on (instance, server, key, reason) keyheat:finding:info{keyspace=%q, pattern=%q, reason=~'string_bytes|total_bytes|elements'})" $labels.keyspace $labels.pattern | query -}}
            {{ if .Labels.client_pod }}{{ .Labels.client_namespace }}/{{ .Labels.client_pod }}{{ else }}{{ .Labels.client }}{{ end }}
            {{- with or .Labels.client_name .Labels.client_program .Labels.client_library }} ({{ . }}){{ end }}, {{ .Value | humanizePercentage }}{{ else }}unknown{{ end }}
          advice: >-
            {{ with printf "keyheat:finding:info{keyspace=%q, pattern=%q, reason=~'string_bytes|total_bytes|elements'}" $labels.keyspace $labels.pattern | query -}}
            {{ . | sortByLabel "key" | first | label "advice" }}{{ else }}Split these keys. The report has the advice for each.{{ end }}
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatbigkey

      # `side` stays in every sum, so a command that both of its ends report is never added to itself.
      - record: keyheat:member_key:rate
        expr: |
          max by (keyspace, side, member, key, reason) (
            (
              label_replace(sum without (op) (keyheat_key_ops_per_second), "reason", "qps", "", "")
              or label_replace(sum without (direction) (keyheat_key_bytes_per_second), "reason", "bandwidth", "", "")
              or label_replace(sum without () (keyheat_key_misses_per_second), "reason", "misses", "", "")
            )
            * on (instance, server) group_left (keyspace, side, member) keyheat:server:shared)
      - record: keyheat:keyspace_key:rate
        expr: sum without (member) (keyheat:member_key:rate)
      - {record: "keyheat:summed:threshold", labels: {reason: qps}, expr: vector(3000)}
      - {record: "keyheat:summed:threshold", labels: {reason: bandwidth}, expr: vector(10485760)}
      - {record: "keyheat:summed:threshold", labels: {reason: misses}, expr: vector(500)}
      - alert: KeyheatSummedHotKey
        expr: |
          keyheat:keyspace_key:rate >= on (reason) group_left () max by (reason) (keyheat:summed:threshold)
          and count without (member) (keyheat:member_key:rate > 0) > 1
          unless on (keyspace, side, key)
            keyheat_key_ignored * on (instance, server) group_left (keyspace, side) keyheat:server:shared
        for: 30s
        labels: {kind: hot, severity: warning}
        annotations:
          summary: >-
            Hot key {{ $labels.key }} in {{ $labels.keyspace }}: {{ $labels.reason }} adds up to {{ humanize $value }} a second over its
            {{ if eq $labels.side "client" }}clients{{ else }}servers{{ end }}
          key: *key
          client: >-
            {{ if eq $labels.side "client" }}spread out; most from{{ else }}spread out; most to{{ end }}
            {{ range printf "topk(1, keyheat:member_key:rate{keyspace=%q, side=%q, key=%q, reason=%q})" $labels.keyspace $labels.side $labels.key $labels.reason | query -}}
            {{ .Labels.member }}, {{ humanize .Value }} a second{{ end }}
          advice: >-
            {{ if eq $labels.reason "misses" }}The key is absent. Store the absence for a short time, and let one caller rebuild it.
            {{- else }}If it is a cached value, cache it in the clients too. The runbook has the other cases.{{ end }}
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatsummedhotkey

      # A shard is a server that takes writes. What a replica gets from its primary is not counted, so idle replicas
      # do not make their primary look skewed.
      - record: keyheat:shard_commands:rate5m
        expr: |
          max by (keyspace, member) (
            (
              sum without (command) (rate(keyheat_commands_total[5m]) or rate(keyheat_unseen_commands_total[5m]))
              / on (instance) group_left () max by (instance) (keyheat_sample_ratio)
              and on (instance, server) (
                max_over_time(keyheat_pattern_ops_per_second{op="write"}[15m]) > 0
                or max_over_time(keyheat_key_ops_per_second{op="write"}[15m]) > 0)
            )
            * on (instance, server) group_left (keyspace, member) keyheat:server:shared{side="server"})
      - record: keyheat:shard_commands:over_others
        expr: |
          (keyheat:shard_commands:rate5m * on (keyspace) group_left () (count by (keyspace) (keyheat:shard_commands:rate5m) - 1 > 0))
          / (sum by (keyspace) (keyheat:shard_commands:rate5m) - on (keyspace) group_right () keyheat:shard_commands:rate5m)
      - alert: KeyheatShardSkew
        expr: keyheat:shard_commands:over_others >= 2 and keyheat:shard_commands:rate5m >= 1000
        for: 15m
        labels: {kind: skew, severity: info}
        annotations:
          summary: >-
            {{ $labels.member }} takes {{ printf "%.1f" $value }} times the commands of the other shards of {{ $labels.keyspace }}
          key: >-
            {{ range printf "topk(1, keyheat:member_key:rate{keyspace=%q, member=%q, reason='qps'})" $labels.keyspace $labels.member | query -}}
            {{ .Labels.key }}{{ else }}none stands out{{ end }}
          advice: If one key leads, treat it as a hot key. Otherwise look for a crowded hash tag, or move slots.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatshardskew

  - name: keyheat-agents
    rules:
      # A target is an agent if its job or pod says so, or if it has answered as one.
      - alert: KeyheatAgentDown
        expr: |
          (
            up{job=~".*keyheat.*"}
            or up{app_kubernetes_io_name="keyheat"}
            or up and ignoring (version, source, side) last_over_time(keyheat_agent_info[1d])
          ) == 0
        for: 5m
        labels: {kind: agent, severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} does not answer, so its host is not watched
          advice: The last line of its log names the cause and the fix.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatagentdown
      # Most nodes have no Redis, so only a silence everywhere means something.
      - alert: KeyheatNoServers
        expr: (sum(keyheat_servers) or vector(0)) == 0
        for: 15m
        labels: {kind: agent, severity: warning}
        annotations:
          summary: No agent sees any Redis or Valkey server
          advice: Check that the agents are scraped. A Redis outside these hosts needs --side=client, and TLS needs --tls.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatnoservers
      # The detectors' own limits lose no count.
      - record: keyheat:capture_dropped:rate5m
        expr: sum without (reason) (rate(keyheat_capture_dropped_total{reason!~"tracker_limit|rule_counter_limit"}[5m]))
      - alert: KeyheatLosingTraffic
        expr: keyheat:capture_dropped:rate5m / (keyheat:capture_dropped:rate5m + rate(keyheat_capture_packets_total[5m])) > 0.01
        for: 10m
        labels: {kind: agent, severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its packets, so its counts are low
          advice: Give it more CPU or --workers, or use --sample.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatlosingtraffic
      # What is lost before it reaches the agent is in no count of drops.
      - alert: KeyheatGapsInTraffic
        expr: |
          rate(keyheat_capture_gap_bytes_total[5m]) > rate(keyheat_capture_packets_total[5m])
          unless keyheat:capture_dropped:rate5m > 0
        for: 10m
        labels: {kind: agent, severity: warning}
        annotations:
          summary: Part of the traffic never reaches the agent at {{ $labels.instance }}, so its counts are low
          advice: Look for loss on the mirror port or the capture device.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatgapsintraffic
      - alert: KeyheatNotCapturing
        expr: keyheat_capturing == 0
        for: 5m
        labels: {kind: agent, severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} answers, but its capture has stalled
          advice: Give it more CPU, or restart it.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatnotcapturing
      - alert: KeyheatUnreadableTLS
        expr: rate(keyheat_unreadable_bytes_total[5m]) > 0 unless sum without (program) (keyheat_unreadable_ratio) < 0.01
        for: 15m
        labels: {kind: agent, severity: warning}
        annotations:
          summary: "{{ $labels.server }} has TLS traffic that the agent at {{ $labels.instance }} cannot read"
          advice: keyheat_unreadable_ratio names the programs. Turn on --tls (tls.enabled in the chart), or leave the port out with --exclude-ports.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatunreadabletls
      - alert: KeyheatRulesRefused
        expr: keyheat_rules_file_ok == 0
        labels: {kind: agent, severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} refused a change of its rules file
          advice: Its log has the line and the cause. It keeps the old rules, but it would not start with this file.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatrulesrefused
      - alert: KeyheatNoHistory
        expr: keyheat_history_ok == 0
        for: 15m
        labels: {kind: agent, severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} cannot write its history
          advice: Its log has the cause. Capture and alerts go on.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatnohistory
      - alert: KeyheatNoPodNames
        expr: rate(keyheat_kubernetes_failures_total[5m]) > 0
        for: 15m
        labels: {kind: agent, severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} cannot name pods, so selectors by workload miss new ones
          advice: Its log has the cause.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatnopodnames
      - alert: KeyheatKeyNamesDiffer
        expr: |
          count by (keyspace, side) (count by (keyspace, side, fingerprint) (
            keyheat:server:shared * on (instance) group_left (fingerprint) topk by (instance) (1, keyheat_key_names_info))) > 1
        for: 15m
        labels: {kind: agent, severity: info}
        annotations:
          summary: The agents of {{ $labels.keyspace }} mask names differently, so a masked key does not add up
          advice: Give them one key secret file and one --key-names.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatkeynamesdiffer
      - alert: KeyheatFleetStoreDown
        expr: count(keyheat_fleet_up == 0)
        for: 5m
        labels: {kind: agent, severity: warning}
        annotations:
          summary: "Agents that cannot report to the fleet's store: {{ $value }}"
          advice: Their logs say why. Until it is back, applications hear of no new hot key.
          runbook_url: file:///usr/share/doc/keyheat/runbooks.md#keyheatfleetstoredown
