{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tidyscale.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tidyscale.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would admit everyone, so it is left out. */}}
  ingress:
    {{- with and (eq .Values.shape "standalone") .Values.networkPolicy.grpcFrom }}
    - ports:
        - port: 8086
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports:
        - port: 8087
        {{- if eq $.Values.shape "sidecar" }}
        - port: 8085
        {{- end }}
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
