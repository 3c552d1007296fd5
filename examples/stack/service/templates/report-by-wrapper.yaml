{{- /* A migration hook of any image, wrapped by the library. */}}
{{- if and (eq .Release.Name "db") (semverCompare "^1.1.0-0" .Chart.Version) }}
{{ include "upgrade-gate.v1.migration" (dict "context" . "id" "split-tables" "hook" "pre-install,pre-upgrade"
  "instance" "acme" "receiptNamespace" .Values.receiptNamespace "serviceAccountName" .Release.Name
  "container" (dict "image" .Values.image "command" (list "echo" "tables split"))) }}
{{- end }}
