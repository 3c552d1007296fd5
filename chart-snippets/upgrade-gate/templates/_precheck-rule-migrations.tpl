{{/* A migration must be complete before the release that requires it. One with `when` is left to the gate. Takes the move. */}}
{{- define "upgrade-gate.v1._precheck-rule-migrations" -}}
{{- $move := . -}}
{{- $receipt := .receipt | default dict -}}
{{- $declared := $receipt.declared | default "{}" | fromJson -}}
{{- range $migration := and .floor .config.bundle.migrations | default list -}}
  {{- $id := $migration.id -}}
  {{- $start := include "upgrade-gate.v1._version-key" $migration.introducedIn -}}
  {{- $end := include "upgrade-gate.v1._version-key" $migration.requiredBefore | default (include "upgrade-gate.v1._version-next" (list "major" $start)) -}}
  {{- $floorCore := include "upgrade-gate.v1._version-core" $move.floor -}}
  {{- if and (not $migration.when) (lt $floorCore $end) (le $end $move.targetCore) -}}
    {{- $text := get $receipt (print "migration." $id) | trim -}}
    {{- $report := ternary (fromJson $text) dict (hasPrefix "{" $text) -}}
    {{- $hasReport := hasKey $receipt (print "migration." $id) -}}
    {{- $state := ternary (include "upgrade-gate.v1._task-state" (list $receipt $id)) "pending" $hasReport -}}
    {{- /* After the stack went back, only an operator's word counts. */ -}}
    {{- if and (dig $id "undone" false $declared) (not $report.reason) -}}{{- $state = "pending" -}}{{- end -}}

    {{- if not (has $state (list "pending" "running" "failed")) -}}
      {{- /* It is complete, or its report makes no sense. */ -}}
    {{- else if lt (ternary $floorCore $move.floor $hasReport) $start -}}
      {{- include "upgrade-gate.v1._precheck-skipped" (list $move (dict "code" "migration-skipped" "subject" $id
        "summary" (print "skips the migration " $id) "atLeast" $start "below" $end)) -}}
    {{- else -}}
      {{- /* The installed release may lack it, if it is older than a backport. */ -}}
      {{- $isLacking := and $receipt.installed (dig $id "undone" (not (or $hasReport (hasKey $declared $id))) $declared) -}}
      {{- include "upgrade-gate.v1._precheck-finding" (dict "code" "migration-incomplete" "subject" $id
        "summary" (print "needs the migration " $id)
        "advice" (include "upgrade-gate.v1._precheck-how-to-finish" (dict "move" $move "id" $id "state" $state "job" $report.job
          "onlyBelow" (and $isLacking (include "upgrade-gate.v1._version-name" $end))))) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Says how to get a migration complete. Takes move, id, state and perhaps job and onlyBelow. It cannot see what became of that Job. */}}
{{- define "upgrade-gate.v1._precheck-how-to-finish" -}}
{{- $config := .move.config -}}
{{- $kubectl := print "kubectl -n " $config.namespace -}}
{{- $receipt := printf "configmap %s-upgrade-receipt" $config.instance -}}
{{- $again := printf "apply %s again" (.move.baseline.lowest | default "the installed version") -}}
{{- if .move.baseline.isAdopted -}}{{- $again = print $again ", with the same adoption" -}}{{- end -}}
{{- with .onlyBelow -}}{{- $again = print "install the latest release below " . -}}{{- end -}}
{{- $job := regexFind `^[-a-z0-9]+/[-.a-z0-9]+$` (toString .job) -}}
{{- if $job -}}
  {{- $again = printf "run `kubectl -n %s delete job %s --ignore-not-found` and %s" (dir $job) (base $job) $again -}}
{{- else if ne .state "pending" -}}
  {{- $again = print "delete its Job and " $again -}}
{{- end -}}

{{- if eq .state "running" -}}
{{ .id }} is running. Wait until `{{ $kubectl }} get {{ $receipt }} -o 'jsonpath={.data.migration\.{{ replace "." `\.` .id }}}'` shows it complete.
If its Job is gone or has failed, {{ $again }}.
{{- else if eq .state "failed" -}}
{{ .id }} has failed. Read its log{{ with $job }} with `kubectl -n {{ dir . }} logs --selector=job-name={{ base . }} --all-containers --ignore-errors --tail=50`{{ end }},
and remove the cause. Unless its Job is trying again, {{ $again }}.
{{- else -}}
{{- $patch := dict "data" (dict (print "migration." .id) (dict "state" "complete" "reason" "YOUR_REASON" | toJson)) | toJson -}}
{{ .id }} {{ ternary "has no report, and may have run or not" "has not started" (empty (.move.receipt | default dict).version) }}. To run it, {{ $again }}. If you are sure that the work is done, say so with
`{{ if not .move.receipt }}{{ $kubectl }} create {{ $receipt }}; {{ end }}{{ $kubectl }} patch {{ $receipt }} --type merge -p '{{ $patch }}'`.
{{- end -}}
{{- end -}}
