{{- /* The agent, on every node, with only the privileges that its source needs. */}}
{{- $name := include "keyheat.name" . }}
{{- $isEbpf := eq .Values.source "ebpf" }}
{{- $fleetUrl := include "keyheat.fleetUrl" . }}
{{- $webSecret := include "keyheat.webSecret" . }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $webSecret) }}
{{- /* `helm upgrade --reuse-values` leaves out the settings that the older chart lacked. */}}
{{- $history := merge (dict) (.Values.history | default dict) (dict "keepFor" "7d" "size" "256MB") }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- if not .Values.podMonitor.enabled }}
{{- $_ := merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString .Values.listen.port)) }}
{{- if $webSecret }}
{{- $_ := merge $annotations (dict "prometheus.io/scheme" "https") }}
{{- end }}
{{- end }}
{{- if and .Values.tls.enabled (semverCompare "<1.30-0" .Capabilities.KubeVersion.Version) }}
{{- $_ := merge $annotations (dict "container.apparmor.security.beta.kubernetes.io/keyheat" "unconfined") }}
{{- end }}
{{- if (.Values.openshift).enabled }}
{{- $_ := merge $annotations (dict "openshift.io/required-scc" (print $name "." .Release.Namespace)) }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
{{ include "keyheat.metadata" (dict "root" .) }}
spec:
  selector:
    matchLabels:
      {{- include "keyheat.agentSelector" . | nindent 6 }}
  updateStrategy:
    {{- toYaml .Values.updateStrategy | nindent 4 }}
  template:
    metadata:
      labels:
        {{- merge (include "keyheat.agentSelector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ .Values.podNames.enabled }}
      enableServiceLinks: false
      {{- if not $isEbpf }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- if .Values.tls.enabled }}
      hostPID: true
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- if get $.Values $field }}
      {{- pick $.Values $field | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: keyheat
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --source={{ .Values.source }}
            - {{ ternary "--cgroup=/host/cgroup" (print "--interface=" .Values.interface) $isEbpf | quote }}
            - --side={{ .Values.side }}
            - {{ print "--listen=" .Values.listen.host ":" .Values.listen.port | quote }}
            - --rules=/etc/keyheat/rules/rules.yaml
            - --key-names={{ .Values.keyNames }}
            - --key-secret-file=/var/lib/keyheat/key-secret
            - {{ print "--history-for=" $history.keepFor | quote }}
            - {{ print "--history-size=" $history.size | quote }}
            {{- if $webSecret }}
            - --web-config=/etc/keyheat/web/web-config.yaml
            {{- end }}
            {{- with .Values.sample }}
            - --sample={{ . }}
            {{- end }}
            {{- with .Values.ports }}
            - {{ print "--ports=" . | quote }}
            {{- end }}
            {{- with .Values.alertmanager }}
            - {{ print "--alertmanager=" . | quote }}
            {{- end }}
            {{- if .Values.podNames.enabled }}
            - --node-name=$(NODE_NAME)
            {{- end }}
            {{- if .Values.tls.enabled }}
            - --tls
            {{- end }}
            {{- if $fleetUrl }}
            - {{ print "--fleet=" $fleetUrl | quote }}
            - {{ print "--fleet-servers=" .Values.fleet.servers | quote }}
            - {{ print "--fleet-name=" .Values.fleet.name | quote }}
            {{- end }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- if or .Values.fleet.store.enabled .Values.fleet.existingSecret }}
            {{- include "keyheat.fleetPassword" . | nindent 12 }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.listen.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- include "keyheat.securityContext" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: rules, mountPath: /etc/keyheat/rules, readOnly: true}
            - {name: history, mountPath: /var/lib/keyheat}
            - {name: key-secret, mountPath: /var/lib/keyheat/key-secret, subPath: key-secret, readOnly: true}
            {{- if $webSecret }}
            - {name: web, mountPath: /etc/keyheat/web, readOnly: true}
            {{- end }}
            {{- if $isEbpf }}
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
            {{- end }}
      volumes:
        - name: rules
          configMap: {name: {{ $name }}}
        - name: history
          {{- with $history.hostPath }}
          hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: key-secret
          secret:
            secretName: {{ .Values.keySecret.existingSecret | default $name | quote }}
            defaultMode: 256  # 0400
            items:
              - {key: key-secret, path: key-secret}
        {{- if $webSecret }}
        - name: web
          secret: {secretName: {{ quote $webSecret }}, defaultMode: 256}
        {{- end }}
        {{- if $isEbpf }}
        - name: cgroup
          hostPath: {path: {{ quote .Values.cgroupRoot }}, type: Directory}
        {{- end }}
