{{- /* Application code that reports with one request and no library of ours. */}}
{{- if and (eq .Release.Name "web") (eq (semver .Chart.Version).Major 2) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: rehash-{{ list .Values.appImage (.Files.Get "report.py") | toJson | sha256sum | trunc 8 }}
spec:
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .Release.Name }}
      automountServiceAccountToken: true
      containers:
        - name: task
          image: {{ .Values.appImage }}
          command: [python, -c, {{ .Files.Get "report.py" | quote }}]
          args: [{{ .Values.receiptNamespace }}, acme-upgrade-receipt, rehash-sessions]
{{- end }}
