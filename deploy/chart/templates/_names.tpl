{{/* The name of most objects, short enough for a suffix. */}}
{{- define "tidyscale.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (hasPrefix "tidyscale" $name) }}{{ $name = printf "tidyscale-%s" $name }}{{ end -}}
{{- $name | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "tidyscale.labels" -}}
app.kubernetes.io/name: tidyscale
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Takes the root and a suffix for the name. */}}
{{- define "tidyscale.metadata" -}}
{{- $root := first . -}}
name: {{ include "tidyscale.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "tidyscale.labels" $root | nindent 2 }}
{{- end }}

{{- define "tidyscale.host" -}}
{{ include "tidyscale.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}
