{{- /* What OpenShift must allow the agents, and no more than their pods ask for. */}}
{{- if (.Values.openshift).enabled }}
{{- $context := include "keyheat.securityContext" . | fromYaml }}
{{- $isEbpf := eq .Values.source "ebpf" }}
{{- $hasHostPath := or $isEbpf (not (empty (.Values.history).hostPath)) -}}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
{{ include "keyheat.metadata" (dict "root" . "namespace" false "suffix" (print "." .Release.Namespace)) }}
users: [{{ printf "system:serviceaccount:%s:%s" .Release.Namespace (include "keyheat.name" .) | quote }}]
allowPrivilegedContainer: {{ $context.privileged | default false }}
allowPrivilegeEscalation: {{ dig "allowPrivilegeEscalation" true $context }}
allowedCapabilities: {{ dig "capabilities" "add" list $context | toJson }}
allowHostDirVolumePlugin: {{ $hasHostPath }}
allowHostNetwork: {{ not $isEbpf }}
allowHostPorts: {{ not $isEbpf }}
allowHostPID: {{ .Values.tls.enabled }}
allowHostIPC: false
readOnlyRootFilesystem: {{ $context.readOnlyRootFilesystem | default false }}
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [{{ eq (dig "seccompProfile" "type" "" $context) "RuntimeDefault" | ternary "runtime/default" "*" | quote }}]
volumes: [configMap, projected, secret{{ if not (.Values.history).hostPath }}, emptyDir{{ end }}{{ if $hasHostPath }}, hostPath{{ end }}]
{{- end }}
