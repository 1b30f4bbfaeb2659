{{- /* The agent's identity, and its one permission. The namespace in the names lets releases of one name coexist. */}}
{{- $clusterWide := dict "root" . "namespace" false "suffix" (print "." .Release.Namespace) -}}
apiVersion: v1
kind: ServiceAccount
{{ include "keyheat.metadata" (dict "root" .) }}
automountServiceAccountToken: false
{{- if .Values.podNames.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "keyheat.metadata" $clusterWide }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "keyheat.metadata" $clusterWide }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "keyheat.name" . }}{{ $clusterWide.suffix }}
subjects:
  - {kind: ServiceAccount, name: {{ include "keyheat.name" . }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
