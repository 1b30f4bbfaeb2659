# An example for Alertmanager that makes one notification of one incident. Put in your own receivers.
route:
  receiver: nobody
  routes:
    - matchers: ['alertname=~"Keyheat.*"', 'severity="info"']
      receiver: nobody
    # keyheat itself is in trouble. However many nodes say so, it is one message, and no emergency.
    - matchers: ['alertname=~"Keyheat.*"', 'kind="agent"']
      receiver: redis-owners
      group_by: [alertname]
      group_wait: 2m
      repeat_interval: 24h
    # Agents that post directly (--alertmanager) know no keyspace.
    - matchers: ['alertname=~"Keyheat.*"', 'keyspace=""']
      receiver: redis-owners
      group_by: [instance, server]
      routes: &at_once
        # A critical alert has a group of its own, or it would wait for the next message about a warning.
        - matchers: ['severity="critical"']
          group_wait: 5s
          group_interval: 30s
    # Every key, reason and replica of one Redis goes into one message for each severity.
    - matchers: ['alertname=~"Keyheat.*"']
      receiver: redis-owners
      group_by: [keyspace]
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 4h
      routes: *at_once

# Alertmanager takes two absent labels for equal, so each source must have those that are compared.
inhibit_rules:
  # The worst news of a key is enough.
  - source_matchers: ['alertname=~"Keyheat.*"', 'severity="critical"', 'keyspace!=""', 'key!=""']
    target_matchers: ['alertname=~"Keyheat.*"', 'severity="warning"']
    equal: [keyspace, key]
  - source_matchers: ['alertname=~"Keyheat.*"', 'severity="critical"', 'keyspace=""', 'key!=""']
    target_matchers: ['alertname=~"Keyheat.*"', 'severity="warning"']
    equal: [instance, server, key]
  # Stalls add nothing once their command is known to take much of the server's time.
  - source_matchers: ['alertname="KeyheatSlowCommand"', 'severity=~"warning|critical"']
    target_matchers: ['alertname="KeyheatStall"', 'severity="warning"']
    equal: [instance, server, command, script]
  # A sum adds nothing once a single agent sees that the key is hot.
  - source_matchers: ['alertname=~"Keyheat(HotKey|KeyBandwidth|MissStorm)"', 'severity=~"warning|critical"']
    target_matchers: ['alertname="KeyheatSummedHotKey"']
    equal: [keyspace, key]
  # Agents beside the clients repeat what the agent beside the server says.
  - source_matchers: ['alertname=~"Keyheat.*"', 'side="server"', 'severity=~"warning|critical"', 'key!=""']
    target_matchers: ['alertname=~"Keyheat.*"', 'side="client"', 'severity="warning"']
    equal: [keyspace, key]
  # An agent that is down may be why no server is seen.
  - source_matchers: ['alertname="KeyheatAgentDown"']
    target_matchers: ['alertname="KeyheatNoServers"']

receivers:
  - name: nobody
  - name: redis-owners
    webhook_configs:
      - url: http://127.0.0.1:5001/
        send_resolved: true
