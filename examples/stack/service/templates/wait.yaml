{{- /* The add-on is often applied alone, with a selector that leaves out the release `wait`. So it waits by itself. */}}
{{- if and (eq .Release.Name "search") (eq (semver .Chart.Version).Major 3) }}
{{ include "upgrade-gate.v1.wait" (dict "context" . "ids" (list "add-tenants") "instance" "acme"
  "receiptNamespace" .Values.receiptNamespace) }}
{{- end }}
