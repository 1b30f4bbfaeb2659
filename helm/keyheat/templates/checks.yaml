{{- /* Refuses values that contradict each other. It renders nothing. */}}
{{- $fleet := .Values.fleet }}
{{- if and $fleet.url $fleet.store.enabled }}
{{- fail "fleet.url names your own store and fleet.store.enabled brings another; set only one" }}
{{- end }}
{{- if and (include "keyheat.fleetUrl" .) (not $fleet.servers) }}
{{- fail "a fleet needs fleet.servers, the servers that share one keyspace, such as shop/redis-*" }}
{{- end }}
{{- if regexMatch "://[^/]*:[^/]*@" $fleet.url }}
{{- fail "a password in fleet.url would show in the pod's arguments; put it in a Secret and name that in fleet.existingSecret" }}
{{- end }}
{{- if regexMatch "://[^/]*:[^/]*@" .Values.alertmanager }}
{{- fail "a password in alertmanager would show in the pod's arguments; leave only the user there, and set KEYHEAT_ALERTMANAGER_PASSWORD from a Secret with extraEnv" }}
{{- end }}
{{- if eq .Values.source "pcap" }}
{{- if .Values.tls.enabled }}
{{- fail "tls.enabled needs eBPF; use source=ebpf" }}
{{- end }}
{{- if .Values.networkPolicy.store }}
{{- fail "source=pcap uses the host's network, so the store's NetworkPolicy cannot admit the agents; turn networkPolicy.store off and use the nodes' firewall" }}
{{- end }}
{{- end }}
