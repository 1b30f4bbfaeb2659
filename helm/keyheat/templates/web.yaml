{{- /* A certificate and a password for the agents' port: random at first, and afterwards what the cluster has. */}}
{{- $name := include "keyheat.webSecret" . }}
{{- if and $name (not (.Values.webConfig).existingSecret) -}}
apiVersion: v1
kind: Secret
{{ include "keyheat.metadata" (dict "root" . "suffix" "-web") }}
data:
  {{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- $serverName := (.Values.webConfig).serverName | default "keyheat" }}
  {{- $certificate := genSelfSignedCert $serverName (list "127.0.0.1") (list $serverName "localhost") 3650 }}
  {{- $password := randAlphaNum 48 }}
  {{- $users := dict "prometheus" (htpasswd "prometheus" $password | trimPrefix "prometheus:") }}
  {{- $tls := dict "cert_file" "ca.crt" "key_file" "tls.key" }}
  web-config.yaml: {{ dict "tls_server_config" $tls "basic_auth_users" $users | toYaml | b64enc }}
  ca.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
  username: {{ b64enc "prometheus" }}
  password: {{ b64enc $password }}
  {{- end }}
{{- end }}
