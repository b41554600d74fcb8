{{- if .Values.certManager.enabled }}
{{- $namespace := .Values.settings.namespace -}}
# A CA of Allot's own: the extender trusts its clients by their issuer.
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "allot.metadata" (list "allot-root" $namespace) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "allot.metadata" (list "allot-ca" $namespace) }}
spec:
  secretName: allot-ca
  issuerRef: {name: allot-root}
  isCA: true
  commonName: allot-ca
  duration: 87600h
  # kube-scheduler reads the CA only at start.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "allot.metadata" (list "allot" $namespace) }}
spec:
  ca: {secretName: allot-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "allot.metadata" (list "allot-tls" $namespace) }}
spec:
  secretName: allot-tls
  issuerRef: {name: allot}
  {{- $names := list "allot" (print "allot." $namespace) (print "allot." $namespace ".svc") }}
  {{- $addresses := list }}
  {{- range .Values.settings.tls.extraHosts }}
  {{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $names = append $names . }}{{ end }}
  {{- end }}
  dnsNames: {{ toJson $names }}
  {{- with $addresses }}
  ipAddresses: {{ toJson . }}
  {{- end }}
  duration: {{ .Values.settings.tls.lifetime }}
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "allot.metadata" (list "allot-scheduler-tls" $namespace) }}
spec:
  secretName: allot-scheduler-tls
  issuerRef: {name: allot}
  commonName: allot-scheduler
  duration: {{ .Values.settings.tls.lifetime }}
  usages: [digital signature, client auth]
  privateKey: {algorithm: ECDSA}
{{- end }}
