{{- define "tidyscale.clusterRules" -}}
{{- $guard := include "tidyscale.mode" (list . "guard.mode" "report") -}}
{{- $sweep := include "tidyscale.mode" (list . "sweep.mode" "report") -}}
{{- $node := include "tidyscale.mode" (list . "cleanup.modes.node" "off") -}}
{{- $watch := and (ne $guard "off") (not .Values.withoutGuardWatches) -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch{{ if ne .Values.shape "cleanup-only" }}, get, patch{{ end }}{{ if eq $node "enforce" }}, delete{{ end }}]
{{- if or (ne $guard "off") (ne $sweep "off") }}
- apiGroups: [""]
  resources: [services]
  verbs: [get, list{{ if $watch }}, watch{{ end }}{{ if eq $guard "enforce" }}, patch{{ end }}]
{{- end }}
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch{{ if $watch }}, list, watch{{ end }}]
{{- end -}}

{{- define "tidyscale.namespacedRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "tidyscale.name" . }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, update]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tidyscale.metadata" (list . "") | nindent 2 }}
{{- include "tidyscale.grant" (dict "root" . "suffix" "" "cluster" "tidyscale.clusterRules" "namespaced" "tidyscale.namespacedRules") }}
