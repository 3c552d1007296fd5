{{/* Questions about the receipt's keys. */}}

{{/*
Gives the report that counts for a migration, as JSON, with its state in lower case. Takes the receipt's keys and the migration's id.
After the stack went back, only an operator's word counts. A report that makes no sense keeps a state that is none of the four.
*/}}
{{- define "upgrade-gate.v2._report" -}}
{{- $text := dig (print "migration." (last .)) "pending" (first .) | trim -}}
{{- $report := ternary (fromJson $text) (dict "state" $text) (hasPrefix "{" $text) -}}
{{- $_ := set $report "state" (toString $report.state | lower) -}}
{{- $isUndone := dig (last .) "undone" false ((first .).declared | default "{}" | fromJson) -}}
{{- if and $isUndone (not $report.reason) (has $report.state (list "pending" "running" "failed" "complete")) -}}
  {{- $report = dict "state" "pending" -}}
{{- end -}}
{{- toJson $report -}}
{{- end -}}

{{/* Gives nothing unless a migration's task may have touched the data. Takes the same. */}}
{{- define "upgrade-gate.v2._has-started" -}}
{{- $report := include "upgrade-gate.v2._report" . | fromJson -}}
{{- if or (ne $report.state "pending") $report.startedAt -}}true{{- end -}}
{{- end -}}

{{/* Gives nothing unless a migration is complete, and no move back has undone it. Takes the same. */}}
{{- define "upgrade-gate.v2._is-task-done" -}}
{{- $isUndone := dig (last .) "undone" false ((first .).declared | default "{}" | fromJson) -}}
{{- if and (eq (include "upgrade-gate.v2._report" . | fromJson).state "complete") (not $isUndone) -}}true{{- end -}}
{{- end -}}

{{/* Gives a word that changes whenever a move is written into the receipt. Takes the receipt's keys. */}}
{{- define "upgrade-gate.v2._receipt-state" -}}
{{- $state := ternary "unsigned" "none" (hasKey . "version") -}}
{{- range .history | default "[]" | fromJsonArray -}}
  {{- if and (kindIs "map" .) (has .action (list "began" "applied" "adopted" "found")) -}}{{- $state = toString .id -}}{{- end -}}
{{- end -}}
{{- $state -}}
{{- end -}}
