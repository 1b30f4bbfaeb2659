{{/* Names, labels and the few values that several templates share. */}}

{{- define "keyheat.name" -}}
{{ ternary .Release.Name (printf "%s-keyheat" .Release.Name) (contains "keyheat" .Release.Name) | trunc 57 | trimSuffix "-" }}
{{- end }}

{{- define "keyheat.agentSelector" -}}
app.kubernetes.io/name: keyheat
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "keyheat.storeSelector" -}}
app.kubernetes.io/name: keyheat-store
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* Takes the root as `root`, and optionally `suffix`, `namespace` (false for none) and `labels`. */}}
{{- define "keyheat.metadata" -}}
metadata:
  name: {{ include "keyheat.name" .root }}{{ .suffix }}
  {{- if not (kindIs "bool" .namespace) }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- $own := dict "app.kubernetes.io/version" .root.Chart.AppVersion "app.kubernetes.io/managed-by" .root.Release.Service }}
    {{- merge $own (.labels | default dict) (include "keyheat.agentSelector" .root | fromYaml) | toYaml | nindent 4 }}
{{- end }}

{{/* A Secret whose one `entry` is random at first, and afterwards what the cluster has. A tool that cannot read it
     back is refused when it tries to replace it. */}}
{{- define "keyheat.lastingSecret" -}}
{{- $found := lookup "v1" "Secret" .root.Release.Namespace (print (include "keyheat.name" .root) .suffix) -}}
apiVersion: v1
kind: Secret
{{ include "keyheat.metadata" . }}
immutable: true
data:
  {{ .entry }}: {{ dig "data" .entry (randAlphaNum 48 | b64enc) $found | quote }}
{{- end }}

{{- define "keyheat.fleetUrl" -}}
{{- if .Values.fleet.store.enabled -}}
redis://{{ include "keyheat.name" . }}-store.{{ .Release.Namespace }}.svc:6379
{{- else -}}
{{ .Values.fleet.url }}
{{- end -}}
{{- end }}

{{- define "keyheat.fleetPassword" -}}
- name: KEYHEAT_FLEET_PASSWORD
  valueFrom:
    secretKeyRef:
      name: {{ .Values.fleet.existingSecret | default (print (include "keyheat.name" .) "-store") | quote }}
      key: password
{{- end }}

{{/* The name of the Secret with the agents' web configuration; empty if they have none. An upgrade with
     --reuse-values may lack newer values, so those are read with defaults. */}}
{{- define "keyheat.webSecret" -}}
{{- $web := .Values.webConfig | default dict }}
{{- $enabled := toString (dig "enabled" "auto" $web) }}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") (or (eq .Values.source "pcap") $web.existingSecret)) -}}
{{ $web.existingSecret | default (print (include "keyheat.name" .) "-web") }}
{{- end -}}
{{- end }}

{{/* Takes a list of two mappings. Each field of the second replaces that of the first, and null removes it. */}}
{{- define "keyheat.overridden" -}}
{{- $result := first . }}
{{- range $field, $value := last . | default dict }}
{{- $result = ternary (omit $result $field) (set $result $field $value) (kindIs "invalid" $value) }}
{{- end }}
{{- toYaml $result }}
{{- end }}

{{/* The agent's container's. Runtimes give capabilities only to root; the agent drops them once it is capturing. */}}
{{- define "keyheat.securityContext" -}}
{{- $capabilities := ternary (list "BPF" "NET_ADMIN" "PERFMON") (list "NET_RAW") (eq .Values.source "ebpf") }}
{{- $context := dict "runAsUser" 0 "privileged" false "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- if .Values.tls.enabled }}
{{- $capabilities = concat $capabilities (list "DAC_READ_SEARCH" "SYS_PTRACE") }}
{{- /* The runtimes' default profile lets a container look only into processes of that same profile. */}}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
{{- $_ := set $context "appArmorProfile" (dict "type" "Unconfined") }}
{{- end }}
{{- end }}
{{- if (.Values.openshift).enabled }}
{{- $_ := set $context "seLinuxOptions" (dict "type" "spc_t") }}
{{- end }}
{{- $_ := set $context "capabilities" (dict "drop" (list "ALL") "add" (concat $capabilities (.Values.extraCapabilities | default list))) }}
{{- include "keyheat.overridden" (list $context .Values.securityContext) }}
{{- end }}
