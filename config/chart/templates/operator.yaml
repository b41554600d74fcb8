{{- $namespace := .Values.settings.namespace }}
{{- $listen := .Values.settings.listen -}}
apiVersion: v1
kind: ConfigMap
{{ include "allot.metadata" (list "allot" $namespace) }}
data:
  # The setting reservation.image, where kustomize's `images` can reach it.
  allot-reservation-image: {{ .Values.settings.reservation.image | default .Values.image | quote }}
  settings.yaml: |
    {{- include "allot.settings" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "allot.metadata" (list "allot" $namespace) }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}  # A node has room for the ports only once.
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: allot}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allot, app.kubernetes.io/part-of: allot}
      annotations:
        checksum/settings: {{ include "allot.settings" . | sha256sum | quote }}
    spec:
      {{- include "allot.pod" (list $ "allot") | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
        - name: allot
          image: {{ .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [run, --settings, /etc/allot/settings.yaml, --set, reservation.image=$(RESERVATION_IMAGE)]
          env:
            - name: RESERVATION_IMAGE
              valueFrom: {configMapKeyRef: {name: allot, key: allot-reservation-image}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Replies are handled in batches, and with the default of 7 a batch's blocks are not kept for the next.
            - name: GLIBC_TUNABLES
              value: glibc.malloc.tcache_count=256
          ports:
            - {name: webhook, containerPort: {{ include "allot.port" $listen.webhook }}}
            - {name: extender, containerPort: {{ include "allot.port" $listen.extender }}}
            - {name: health, containerPort: {{ include "allot.port" $listen.health }}}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- include "allot.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/allot, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: allot}
---
apiVersion: v1
kind: Service
{{ include "allot.metadata" (list "allot" $namespace) }}
    app.kubernetes.io/name: allot
spec:
  selector: {app.kubernetes.io/name: allot}
  ports:
    - {name: webhook, port: 9443, targetPort: webhook}
    - {name: extender, port: 9444, targetPort: extender}
---
{{ include "allot.disruptionBudget" (list "allot" $namespace) }}
