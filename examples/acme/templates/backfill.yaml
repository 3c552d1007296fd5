{{- if eq (semver .Chart.Version).Major 2 }}
{{- $container := set (include "acme.container" . | fromYaml) "command" (list "sh" "-c" .Values.backfill) }}
{{ include "upgrade-gate.v1.migration" (dict "context" . "id" "backfill-owners" "detach" true "container" $container) }}
{{- end }}
