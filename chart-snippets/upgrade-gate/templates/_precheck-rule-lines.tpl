{{/* Each major, or each minor, must be installed in order. One move may pass fewer than `maxSteps` of them. Takes the move. */}}
{{- define "upgrade-gate.v1._precheck-rule-lines" -}}
{{- if and .floor (not .stays) (has .step (list "major" "minor")) -}}
  {{- $maxSteps := .policy.maxSteps | default 1 | toString | atoi -}}
  {{- $kind := ternary "listed" .step (not (empty .policy.lines)) -}}
  {{- with include (printf "upgrade-gate.v1._precheck-first-skipped-%s" $kind) (list . $maxSteps) | fromJson -}}
    {{- $finding := merge (dict "code" (print $.step "-skipped") "summary" (printf "skips %s %s" $.step .name)) . -}}
    {{- include "upgrade-gate.v1._precheck-skipped" (list $ $finding) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Each of the next three takes the move and `maxSteps`, and gives the lowest skipped checkpoint: atLeast, below and name. */}}
{{- define "upgrade-gate.v1._precheck-first-skipped-listed" -}}
{{- $move := first . -}}
{{- $passed := list -}}
{{- range include "upgrade-gate.v1._precheck-listed-lines" $move | fromJsonArray -}}
  {{- if and (lt $move.floor .start) (le .end $move.targetCore) -}}{{- $passed = append $passed . -}}{{- end -}}
{{- end -}}
{{- $skipped := dict -}}
{{- if ge (len $passed) (last .) -}}
  {{- $skipped = dict "atLeast" (first $passed).start "below" (index $passed (sub (last .) 1)).end "name" (first $passed).name -}}
{{- end -}}
{{- toJson $skipped -}}
{{- end -}}

{{- define "upgrade-gate.v1._precheck-first-skipped-major" -}}
{{- $move := first . -}}
{{- $major := include "upgrade-gate.v1._precheck-first-major-above" $move.floor | atoi -}}
{{- $below := include "upgrade-gate.v1._version-of" (list (add $major (last .)) 0 0) -}}
{{- $skipped := dict "atLeast" (include "upgrade-gate.v1._version-of" (list $major 0 0)) "below" $below "name" (toString $major) -}}
{{- ternary $skipped dict (le $below $move.targetCore) | toJson -}}
{{- end -}}

{{- define "upgrade-gate.v1._precheck-first-skipped-minor" -}}
{{- $move := first . -}}
{{- $major := include "upgrade-gate.v1._precheck-first-major-above" $move.floor | atoi -}}
{{- $minor := 0 -}}
{{- /* Nothing says how many minors a major has. So only those of the target's own major count, and the first of each before. */ -}}
{{- $targetMajor := include "upgrade-gate.v1._version-number" (list "major" $move.target) | atoi -}}
{{- if eq $targetMajor (include "upgrade-gate.v1._version-number" (list "major" $move.floor) | atoi) -}}
  {{- $major = $targetMajor -}}
  {{- $minor = include "upgrade-gate.v1._version-number" (list "minor" $move.floor) | atoi -}}
  {{- if ge $move.floor (include "upgrade-gate.v1._version-of" (list $major $minor 0)) -}}{{- $minor = add1 $minor -}}{{- end -}}
{{- end -}}
{{- $below := include "upgrade-gate.v1._version-of" (list $major (add $minor (last .)) 0) -}}
{{- $skipped := dict "atLeast" (include "upgrade-gate.v1._version-of" (list $major $minor 0)) "below" $below "name" (printf "%d.%d" $major $minor) -}}
{{- ternary $skipped dict (le $below $move.targetCore) | toJson -}}
{{- end -}}

{{/* Gives the number of the first major that starts above a key. That is its own for a prerelease such as 2.0.0-rc.1. */}}
{{- define "upgrade-gate.v1._precheck-first-major-above" -}}
{{- $major := include "upgrade-gate.v1._version-number" (list "major" .) | atoi -}}
{{- ternary $major (add1 $major) (lt . (include "upgrade-gate.v1._version-of" (list $major 0 0))) -}}
{{- end -}}

{{/* Gives the policy's `lines`, lowest first, each with start, end and name, as JSON. Takes the move. */}}
{{- define "upgrade-gate.v1._precheck-listed-lines" -}}
{{- $byStart := dict -}}
{{- range .policy.lines -}}
  {{- $start := include "upgrade-gate.v1._version-key" . -}}
  {{- $width := ternary "minor" "major" (and (eq $.step "minor") (contains "." .)) -}}
  {{- $_ := set $byStart $start (dict "start" $start "end" (include "upgrade-gate.v1._version-next" (list $width $start)) "name" (trimPrefix "v" .)) -}}
{{- end -}}
{{- $lines := list -}}
{{- range $byStart -}}{{- $lines = append $lines . -}}{{- end -}}
{{- toJson $lines -}}
{{- end -}}
