{{- if eq .Values.shape "standalone" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "tidyscale.metadata" (list . "") | nindent 2 }}
spec:
  selector:
    {{- include "tidyscale.labels" . | nindent 4 }}
  ports:
    - name: grpc
      port: 8086
      targetPort: grpc
      appProtocol: tls
{{- end }}
