{{/* A move must not jump over a stop. Takes the move. */}}
{{- define "upgrade-gate.v1._precheck-rule-stops" -}}
{{- $move := . -}}
{{- range $stop := and .floor (not .stays) .policy.stops | default list -}}
  {{- $start := include "upgrade-gate.v1._version-key" $stop.version -}}
  {{- $end := include "upgrade-gate.v1._version-next" (list "minor" $start) -}}
  {{- with $stop.through -}}{{- $end = include "upgrade-gate.v1._version-past" . -}}{{- end -}}
  {{- $applies := include "upgrade-gate.v1._precheck-applies" (list $move $stop) -}}
  {{- if and $applies (lt $move.floor $start) (le $end $move.targetCore) -}}
    {{- $name := trimPrefix "v" $stop.version -}}
    {{- include "upgrade-gate.v1._precheck-skipped" (list $move (dict "code" "stop-skipped" "subject" $name
      "summary" (print "skips the required stop " $name) "atLeast" $start "below" $end)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
