{{- if .Values.workload }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels:
    app.kubernetes.io/part-of: acme
    {{- if .Values.chartLabel }}
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
    {{- end }}
spec:
  # The example needs no running service.
  replicas: 0
  selector: {matchLabels: {app.kubernetes.io/name: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app.kubernetes.io/name: {{ .Release.Name }}}}
    spec:
      containers:
        - {name: main, image: {{ .Values.image | quote }}, command: [sleep, infinity]}
{{- end }}
