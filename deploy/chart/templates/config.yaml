{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tidyscale.metadata" (list $ "") | nindent 2 }}
data:
  {{- /* One quoted line keeps every byte, whatever the indentation and line ends. */}}
  tidyscale.yaml: {{ quote . }}
{{- end }}
{{- if ne .Values.shape "cleanup-only" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tidyscale.metadata" (list . "-externalgrpc") | nindent 2 }}
data:
  cloud-config.yaml: |
    {{- if eq .Values.shape "sidecar" }}
    address: 127.0.0.1:8086
    {{- else }}
    address: {{ include "tidyscale.host" . }}:8086
    cert: /etc/externalgrpc-tls/tls.crt
    key: /etc/externalgrpc-tls/tls.key
    cacert: /etc/externalgrpc-tls/ca.crt
    {{- end }}
{{- end }}
