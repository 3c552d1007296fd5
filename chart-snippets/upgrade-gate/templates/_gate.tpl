{{/* The gate of an install or an upgrade, that of a rollback, and their rights. Takes g, and perhaps takeover. */}}
{{- define "upgrade-gate.v1._gate" -}}
{{- $g := .g -}}
{{- $name := include "upgrade-gate.v1._name" (list $g.prefix "upgrade-gate") -}}
{{- $weight := -10000 -}}
{{- if not (kindIs "invalid" $g.args.hookWeight) -}}{{- $weight = int $g.args.hookWeight -}}{{- end -}}
{{- $events := list "pre-install" "pre-upgrade" -}}
{{- if $g.idle -}}{{- $events = list "pre-install" -}}{{- end -}}
{{- include "upgrade-gate.v1._gate-rights" (dict "g" $g "name" $name "events" $events "weight" $weight "takeover" .takeover) }}

{{- $flags := list "--begin" "--termination-log=/dev/termination-log" "--event-for=$(JOB)/$(JOB_UID)" -}}
{{- /* Only the rollback gate needs the revision, and it makes every rendering differ from the last. */ -}}
{{- if $g.rollback -}}{{- $flags = append $flags (print "--revision=" $g.revision) -}}{{- end -}}
{{- if eq $g.lock "on" -}}{{- $flags = concat $flags $g.lockFlags -}}{{- end -}}
{{- $common := dict "g" $g "account" $name "weight" $weight "program" (list "stack-preflight" "check") -}}

{{- $settings := set (pick $g.values "waivers" "adopt" "windows") "valuesKey" $g.valuesKey -}}
{{- $job := merge (dict "name" $name "events" (join "," $events) "flags" $flags "settings" $settings) $common -}}
{{- if eq $g.lock "remove" -}}{{- $_ := set $job "flags" (append $flags "--lock=remove") -}}{{- end -}}
{{- if .takeover -}}
  {{- include "upgrade-gate.v1._takeover-jobs" $job }}
{{- else -}}
  {{- include "upgrade-gate.v1._hook-job" $job }}
{{- end -}}

{{- if $g.rollback -}}
  {{- /* No waivers from values: a rollback would replay those of the old revision. */ -}}
  {{- $rollbackName := include "upgrade-gate.v1._name" (list $g.prefix "rollback-gate") -}}
  {{- include "upgrade-gate.v1._hook-job" (merge (dict "name" $rollbackName "events" "pre-rollback" "flags" (append $flags "--rollback")) $common) }}
{{- end -}}
{{- end -}}

{{/* Hooks too, since a pre-install hook can use nothing else of the chart. Takes g, takeover, and the gate's name, events and weight. */}}
{{- define "upgrade-gate.v1._gate-rights" -}}
{{- $g := .g -}}
{{- $gateEvents := .events -}}
{{- if $g.rollback -}}{{- $gateEvents = append $gateEvents "pre-rollback" -}}{{- end -}}

{{- $events := $gateEvents -}}
{{- /* If these cannot be created there is no failed gate to stop the uninstall, so they must stop it themselves. */ -}}
{{- if .takeover -}}{{- $events = append $events "pre-delete" -}}{{- end -}}
{{- $annotations := include "upgrade-gate.v1._for-one-hook" (list (join "," $events) .weight) | fromJson -}}
{{- $rules := list (include "upgrade-gate.v1._receipt-rule" $g | fromJson) (include "upgrade-gate.v1._event-rule" . | fromJson) -}}
{{- $reads := concat (include "upgrade-gate.v1._gate-reads" $g | fromJsonArray) (include "upgrade-gate.v1._member-reads" $g | fromJsonArray) -}}
{{- include "upgrade-gate.v1._account" (dict "g" $g "name" .name "rules" $rules "reads" $reads "annotations" $annotations) }}

{{- if $g.lock -}}
  {{- /* Stored for a rollback, the right to remove a lock would be needed long after it is gone. */ -}}
  {{- $lockEvents := ternary $gateEvents .events (eq $g.lock "on") -}}
  {{- $annotations = include "upgrade-gate.v1._for-one-hook" (list (join "," $lockEvents) .weight) | fromJson -}}
  {{- include "upgrade-gate.v1._lock-rights" (dict "g" $g "account" .name "annotations" $annotations) }}
{{- end -}}
{{- end -}}
