{{- /* The dashboards, where Grafana's sidecar finds them. */}}
{{- with .Values.dashboards }}
{{- if .enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "keyheat.metadata" (dict "root" $ "suffix" "-dashboards" "namespace" .namespace "labels" .labels) }}
  annotations:
    {{- toYaml .annotations | nindent 4 }}
data:
  {{- ($.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
