{{/*
A ClusterRole and a Role, both bound to the ServiceAccount. Takes the root, a
suffix for the names, and the templates of the two lists of rules.
*/}}
{{- define "tidyscale.grant" -}}
{{- $root := .root -}}
{{- $account := include "tidyscale.name" $root -}}
{{- $metadata := include "tidyscale.metadata" (list $root .suffix) | fromYaml -}}
{{- range $kind, $rules := dict "ClusterRole" .cluster "Role" .namespaced }}
{{- $metadata := eq $kind "Role" | ternary $metadata (omit $metadata "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include $rules $root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}
{{- end }}
