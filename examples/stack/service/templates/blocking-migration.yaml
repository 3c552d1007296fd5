{{- /* A schema change that the services of 3.x need. The release `wait` holds them back until it is complete. */}}
{{- if and (eq .Release.Name "schema") (eq (semver .Chart.Version).Major 3) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: add-tenants-{{ list .Values.appImage .Values.schemaChange | toJson | sha256sum | trunc 8 }}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .Release.Name }}
      automountServiceAccountToken: true
      containers:
        - name: task
          image: {{ .Values.appImage }}
          command: [stack-receipt, migration, run, add-tenants, --instance=acme]
          args: [-n, {{ .Values.receiptNamespace }}, --, sh, -c, {{ .Values.schemaChange | quote }}]
{{- end }}
