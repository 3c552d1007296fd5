{{/* A move must not jump over a stop. Takes the move. */}}
{{- define "upgrade-gate.v1._precheck-rule-stops" -}}
{{- $move := . -}}
{{- range $stop := and .floor (not .stays) .policy.stops | default list -}}
  {{- $start := include "upgrade-gate.v1._version-key" $stop.version -}}
  {{- $end := include "upgrade-gate.v1._version-next" (list "minor" $start) -}}
  {{- with $stop.through -}}
    {{- /* "3" ends with that major, "3.1" with that minor, and "3.1.4" with that patch. */ -}}
    {{- $width := index (list "major" "minor" "patch") (min 2 (sub (splitList "." . | len) 1)) -}}
    {{- $end = include "upgrade-gate.v1._version-next" (list $width (include "upgrade-gate.v1._version-key" .)) -}}
  {{- end -}}

  {{- /* If the receipt shows that the stop's var has never been true here, there is no data that needs the stop. */ -}}
  {{- $wasNeverOn := eq (get ($move.baseline.switches | default dict) ($stop.when | default "") | toString) "false" -}}
  {{- $applies := and (include "upgrade-gate.v1._applies" (list $move.config $stop)) (not $wasNeverOn) -}}
  {{- if and $applies (lt $move.floor $start) (le $end $move.targetCore) -}}
    {{- $name := trimPrefix "v" $stop.version -}}
    {{- include "upgrade-gate.v1._precheck-skipped" (list $move (dict "code" "stop-skipped" "subject" $name
      "summary" (print "skips the required stop " $name) "atLeast" $start "below" $end)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
