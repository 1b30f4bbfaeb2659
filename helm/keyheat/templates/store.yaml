{{- /* The fleet's store: one Valkey with bounded memory and no disk. */}}
{{- $store := .Values.fleet.store }}
{{- $named := dict "root" . "suffix" "-store" "entry" "password" "labels" (include "keyheat.storeSelector" . | fromYaml) }}
{{- if $store.enabled -}}
apiVersion: apps/v1
kind: Deployment
{{ include "keyheat.metadata" $named }}
spec:
  replicas: 1
  # Two at once would each count a part of the fleet.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "keyheat.storeSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "keyheat.storeSelector" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      {{- range $field := list "imagePullSecrets" "priorityClassName" }}
      {{- if get $.Values $field }}
      {{- pick $.Values $field | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: store
          image: {{ quote $store.image }}
          command: [{{ quote $store.command }}]
          # The server overwrites its arguments as it starts, so the password does not stay in the process list.
          args: [--requirepass, $(KEYHEAT_FLEET_PASSWORD), --save, "", --maxmemory, {{ $store.maxMemory }}]
          env:
            {{- include "keyheat.fleetPassword" . | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 5
          resources:
            {{- toYaml $store.resources | nindent 12 }}
          securityContext:
            {{- $context := dict "runAsNonRoot" true "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "seccompProfile" (dict "type" "RuntimeDefault") "capabilities" (dict "drop" (list "ALL")) }}
            {{- /* OpenShift picks a user from the namespace's range. */}}
            {{- if not (.Values.openshift).enabled }}
            {{- $_ := merge $context (dict "runAsUser" 999 "runAsGroup" 999) }}
            {{- end }}
            {{- include "keyheat.overridden" (list $context $store.securityContext) | nindent 12 }}
---
apiVersion: v1
kind: Service
{{ include "keyheat.metadata" $named }}
spec:
  selector:
    {{- include "keyheat.storeSelector" . | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- if not .Values.fleet.existingSecret }}
---
{{ include "keyheat.lastingSecret" $named }}
{{- end }}
{{- end }}
