{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- if and $.Values.trustedProxies (not .clientsFrom) }}
{{- fail "Name the ingress controller in networkPolicy.clientsFrom. Otherwise any pod within trustedProxies can claim a client's address, and pass rate limits and blocks." }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "meridian.metadata" (list $ "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "meridian.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{ port: 7447 }]
      from: {{ toJson .clientsFrom }}
    {{- /* An empty list would let everyone in. */}}
    {{- with .metricsFrom }}
    - ports: [{ port: 9464 }]
      from: {{ toJson . }}
    {{- end }}
  {{- with .egress }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
