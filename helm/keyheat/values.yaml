# Every setting of the chart, with its default. docs/install.md explains the choices.

# No image is published: build the Dockerfile and name your copy here.
image:
  repository: keyheat
  tag: ""                   # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

source: ebpf                # or pcap, for kernels before 5.10: the host's network and NET_RAW, and no eBPF privilege
side: server                # or client, for a Redis outside the cluster
cgroupRoot: /sys/fs/cgroup  # the nodes' cgroup v2 mount; /sys/fs/cgroup/unified where v1 is mounted beside it
interface: any              # for pcap
ports: ""                   # such as "6379,7000-7005"; by default they are found from traffic
sample: ""                  # the share of the time to watch, such as 0.1; by default all of it, and 0.04 of TLS
keyNames: masked            # or hashed, or full
alertmanager: ""            # URLs to send findings to, with commas between, in place of the Prometheus rules
extraArgs: []
extraEnv: []

# The agent's rules file (docs/rules.md). A change reaches running pods with no restart.
rules: {}

keySecret:
  # A Secret with the entry `key-secret`. By default the chart makes one and keeps it through upgrades. Tools that
  # render with `helm template`, such as Argo CD, cannot read that one back, so give them your own.
  existingSecret: ""

# Findings and each minute's leading keys (docs/investigating.md). They outlast a container's restart.
history:
  keepFor: 7d
  size: 256MB               # of disk; "0" keeps none
  hostPath: ""              # a folder on the node, such as /var/lib/keyheat-history, to outlast the pod too

podNames:
  enabled: true             # needs `list` on pods, which the chart grants

tls:
  enabled: false            # read Redis traffic behind TLS; needs Linux 6.6, and lets the agent read every process

fleet:
  url: ""                   # your own store, as redis://HOST:PORT
  servers: ""               # the servers that share one keyspace, such as "shop/redis-*"
  name: default
  existingSecret: ""        # a Secret whose entry `password` is the store's
  store:
    enabled: false          # run a small Valkey as the store, in place of `url`
    image: docker.io/valkey/valkey:8.1-alpine
    command: valkey-server
    maxMemory: 128mb
    securityContext: {}     # as the agents' below
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 256Mi}

listen:
  host: 0.0.0.0             # "[::]" in an IPv6 cluster
  port: 9479

# TLS and a password for that port.
webConfig:
  enabled: auto             # true, false, or auto: on with source=pcap, where no NetworkPolicy can guard the port
  # By default the chart makes a Secret and keeps it through upgrades. Yours needs web-config.yaml and the files that
  # it names; for the PodMonitor also ca.crt, username and password.
  existingSecret: ""
  serverName: keyheat       # the name in its certificate

# For the Prometheus Operator. Without it the pods have prometheus.io/scrape annotations.
podMonitor:
  enabled: false
  labels: {}                # what your Prometheus selects, such as {release: kube-prometheus-stack}
  interval: 15s
  relabelings: []
  metricRelabelings: []

prometheusRule:
  enabled: false
  labels: {}
  alertLabels: {}           # added to every alert
  disabled: []              # names of alerts to leave out
  runbookUrl: ""            # where you publish docs/runbooks.md
  summed:                   # thresholds, a second, for one key over all replicas or all client-side agents
    qps: 3000
    bandwidth: 10485760
    misses: 500

# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  namespace: ""             # the release's
  labels: {grafana_dashboard: "1"}
  annotations: {}

networkPolicy:
  enabled: true             # the agents' policy; with source=pcap there is none
  from:                     # who may read the agents' port
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  store: false              # the fleet store's policy; list the applications in storeFrom first
  storeFrom: []             # who may then reach the store besides the agents: the applications that subscribe
  egress: []                # if not empty, all that the agents may reach: DNS, the API server, the store

# docs/performance.md has the measurements that these come from.
resources:
  requests: {cpu: 50m, memory: 96Mi}
  limits: {cpu: "1", memory: 256Mi}

# Each field replaces the chart's own in the agent's container, and null removes it. Under container-selinux, set
# {seLinuxOptions: {type: spc_t}}.
securityContext: {}
podSecurityContext: {}
extraCapabilities: []       # [SYS_RESOURCE] on Linux 5.10, where eBPF maps count against the locked-memory limit

openshift:
  enabled: false            # adds a SecurityContextConstraints for the agents alone, and runs them as spc_t

# Redis often has tainted nodes to itself.
tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate: {maxUnavailable: 10%}
