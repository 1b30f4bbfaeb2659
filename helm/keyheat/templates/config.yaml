{{- /* The agent's rules file and key secret. Helm reads the `off` of a threshold as false. */ -}}
apiVersion: v1
kind: ConfigMap
{{ include "keyheat.metadata" (dict "root" .) }}
data:
  rules.yaml: |
    {{- regexReplaceAll "(?m)^([ -]*[a-z_]+): false$" (toYaml .Values.rules) "${1}: off" | nindent 4 }}
{{- if not .Values.keySecret.existingSecret }}
---
{{ include "keyheat.lastingSecret" (dict "root" . "suffix" "" "entry" "key-secret") }}
{{- end }}
