{{- with .Values.ingress }}
{{- if .enabled }}
{{- if not $.Values.trustedProxies }}
{{- fail "Set trustedProxies to the ingress controller's addresses. Without it all clients share one address, and tokens for https:// URLs are refused." }}
{{- end }}
{{- if not (or .tlsSecret .tlsEndsEarlier) }}
{{- fail "Set ingress.tlsSecret, or messages and tokens travel in the clear. If TLS ends before the controller, set ingress.tlsEndsEarlier." }}
{{- end }}
{{- $domain := .domain }}
{{- $named := .hosts }}
{{- range $.Values.communities }}
{{- $named = append $named .host }}
{{- end }}
{{- $hosts := empty $domain | ternary list (list (print "*." $domain)) }}
{{- range uniq $named }}
{{- if or (not $domain) (ne (splitList "." . | rest | join ".") $domain) }}
{{- $hosts = append $hosts . }}
{{- end }}
{{- end }}
{{- if not $hosts }}
{{- fail "The Ingress has no host. Set ingress.domain, ingress.hosts or communities." }}
{{- end }}
{{- /* A little above the relay's limits, so that it is the relay that refuses, and says why. */}}
{{- $nginx := dict
  "nginx.ingress.kubernetes.io/proxy-body-size" (printf "%dm" (add 8 (max $.Values.uploads.maxBlobMb $.Values.uploads.maxPushMb)))
  "nginx.ingress.kubernetes.io/proxy-request-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-read-timeout" "600" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "meridian.metadata" (list $ "") | nindent 2 }}
  annotations:
    {{- mergeOverwrite $nginx .annotations | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - secretName: {{ quote . }}
      hosts: {{ toJson $hosts }}
  {{- end }}
  rules:
    {{- range $hosts }}
    - host: {{ quote . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "meridian.name" $ }}
                port: { name: http }
    {{- end }}
{{- end }}
{{- end }}
