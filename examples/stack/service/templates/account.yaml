# Listed in upgradeGate.reporters of the gate's release.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  # `helmfile apply` skips a release whose objects are the same, even if its chart is newer.
  labels: {app.kubernetes.io/version: {{ .Chart.Version | replace "+" "_" | quote }}}
  {{- if eq .Release.Name "db" }}
  # Its task is a hook, which can use no ordinary object of the chart. A background task must never have such an account.
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-1"}
  {{- end }}
automountServiceAccountToken: false
