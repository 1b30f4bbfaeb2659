{{- /* Who may reach the agents and the fleet store. A rule with no peers would admit everyone, so none is written. */}}
{{- $policy := .Values.networkPolicy }}
{{- /* With source=pcap the agents use the host's network, where no policy applies. */}}
{{- if and $policy.enabled (ne .Values.source "pcap") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "keyheat.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "keyheat.agentSelector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- with $policy.from }}
  ingress:
    - ports: [{port: http}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  {{- with $policy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if and $policy.store .Values.fleet.store.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "keyheat.metadata" (dict "root" . "suffix" "-store") }}
spec:
  podSelector:
    matchLabels:
      {{- include "keyheat.storeSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: redis}]
      from:
        - podSelector:
            matchLabels:
              {{- include "keyheat.agentSelector" . | nindent 14 }}
        {{- with $policy.storeFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
