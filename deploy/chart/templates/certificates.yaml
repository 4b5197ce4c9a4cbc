{{- /* The CA is this release's own, because every certificate that it signs may delete machines. */}}
{{- if .Values.tls.certManager }}
{{- $name := include "tidyscale.name" . }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "tidyscale.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "tidyscale.metadata" (list . "-ca") | nindent 2 }}
spec:
  secretName: {{ $name }}-ca
  issuerRef: {name: {{ $name }}-self-signed}
  isCA: true
  commonName: {{ $name }}-ca
  duration: 87600h
  {{- /* With the same key, what the CA signed before a renewal stays valid. */}}
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "tidyscale.metadata" (list . "-ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "tidyscale.metadata" (list . "-server") | nindent 2 }}
spec:
  secretName: {{ $name }}-server-tls
  issuerRef: {name: {{ $name }}-ca}
  dnsNames: [{{ include "tidyscale.host" . }}]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "tidyscale.metadata" (list . "-client") | nindent 2 }}
spec:
  secretName: {{ $name }}-client-tls
  issuerRef: {name: {{ $name }}-ca}
  commonName: cluster-autoscaler
  usages: [digital signature, client auth]
  {{- /* The autoscaler reads it only at start, and so always starts with a year left. */}}
  duration: 17520h
  renewBefore: 8760h
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
{{- end }}
