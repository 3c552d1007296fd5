{{- /* A real chart has one of these includes and no conditions. Here they spare us a copy for each release. */}}
{{- if semverCompare ">=2.0.0-0" .Chart.Version }}
{{ include "upgrade-gate.v1.guard" . }}
{{- else if semverCompare ">=1.1.0-0" .Chart.Version }}
{{ include "upgrade-gate.v1.writer" . }}
{{- end }}
