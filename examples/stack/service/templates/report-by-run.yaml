{{- /* A background backfill under `stack-receipt migration run`. */}}
{{- if and (eq .Release.Name "api") (eq (semver .Chart.Version).Major 2) }}
apiVersion: batch/v1
kind: Job
metadata:
  # A Job's template cannot change, so the name follows what goes into it.
  name: backfill-{{ list .Values.appImage .Values.backfill | toJson | sha256sum | trunc 8 }}
spec:
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .Release.Name }}
      automountServiceAccountToken: true
      containers:
        - name: task
          image: {{ .Values.appImage }}
          command: [stack-receipt, migration, run, backfill-owners, --instance=acme]
          args: [-n, {{ .Values.receiptNamespace }}, --, sh, -c, {{ .Values.backfill | quote }}]
{{- end }}
