{{- $metadata := include "tidyscale.metadata" (list . "") | fromYaml }}
{{- $_ := merge $metadata.labels (.Values.monitoring.labels | default dict) }}
{{- if .Values.monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tidyscale.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
    {{- if eq .Values.shape "sidecar" }}
    - port: autoscaler
    {{- end }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- $_ := set $metadata "name" (printf "%s-dashboard" $metadata.name) }}
{{- $_ := set $metadata.labels "grafana_dashboard" "1" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  tidyscale.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
