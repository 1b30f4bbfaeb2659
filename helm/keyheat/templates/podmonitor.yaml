{{- /* Has the Prometheus Operator scrape the agents. */}}
{{- with .Values.podMonitor }}
{{- if .enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "keyheat.metadata" (dict "root" $ "labels" .labels) }}
spec:
  selector:
    matchLabels:
      {{- include "keyheat.agentSelector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ .interval }}
      {{- with include "keyheat.webSecret" $ }}
      scheme: https
      tlsConfig:
        serverName: {{ ($.Values.webConfig).serverName | default "keyheat" | quote }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      basicAuth:
        username: {name: {{ quote . }}, key: username}
        password: {name: {{ quote . }}, key: password}
      {{- end }}
      relabelings:
        {{- $node := dict "action" "replace" "sourceLabels" (list "__meta_kubernetes_pod_node_name") "targetLabel" "node" }}
        {{- prepend .relabelings $node | toYaml | nindent 8 }}
      metricRelabelings:
        {{- toYaml .metricRelabelings | nindent 8 }}
{{- end }}
{{- end }}
