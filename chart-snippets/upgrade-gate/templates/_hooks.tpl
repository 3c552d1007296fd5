{{/* The release, with what only the running Helm knows. Takes what the public templates take. */}}
{{- define "upgrade-gate.v1._hook-context" -}}
{{- $g := include "upgrade-gate.v1._release" . | fromJson -}}
{{- $root := .context | default . -}}
{{- $_ := set $g "chart" $root.Chart.Name -}}
{{- /* A stack has no marker: its members are what is observed. */ -}}
{{- $_ := set $g "marker" (ternary "" (print $g.prefix "-upgrade-marker") (not (empty $g.args.ofStack))) -}}
{{- $_ := set $g "records" (include "upgrade-gate.v1._helm-records" $g | fromJson) -}}
{{- $_ := set $g "receipt" (include "upgrade-gate.v1._receipt-data" (list $g.namespace $g.instance) | fromJson) -}}
{{- $_ := set $g "lock" (include "upgrade-gate.v1._lock-wish" (dict "g" $g "root" $root)) -}}
{{- $_ := set $g "lockFlags" (include "upgrade-gate.v1._lock-flags" (dict "g" $g "root" $root) | fromJsonArray) -}}
{{- $_ := set $g "inputs" (include "upgrade-gate.v1._inputs" $g) -}}
{{- $_ := set $g "idle" (include "upgrade-gate.v1._hooks-are-idle" (dict "g" $g "root" $root)) -}}
{{- toJson (omit $g "receipt") -}}
{{- end -}}

{{/* Takes g, and perhaps takeover. */}}
{{- define "upgrade-gate.v1._gate" -}}
{{- $g := .g -}}
{{- $name := include "upgrade-gate.v1._name" (list $g.prefix "upgrade-gate") -}}
{{- $reads := concat (include "upgrade-gate.v1._gate-reads" $g | fromJsonArray) (include "upgrade-gate.v1._member-reads" $g | fromJsonArray) -}}
{{- $rules := list (include "upgrade-gate.v1._receipt-rule" $g | fromJson) (include "upgrade-gate.v1._event-rule" . | fromJson) -}}
{{- $weight := ternary -10000 $g.args.hookWeight (kindIs "invalid" $g.args.hookWeight) | int -}}
{{- $gateEvents := ternary (list "pre-install" "pre-upgrade") (list "pre-install") (empty $g.idle) -}}
{{- $events := $gateEvents -}}
{{- if $g.rollback -}}{{- $events = append $events "pre-rollback" -}}{{- end -}}
{{- /* If these cannot be created there is no failed gate to stop the uninstall, so they must stop it themselves. */ -}}
{{- if .takeover -}}{{- $events = append $events "pre-delete" -}}{{- end -}}
{{- /* Hooks too, since a pre-install hook can use nothing else of the chart. */ -}}
{{- $forOneHook := include "upgrade-gate.v1._for-one-hook" (list (join "," $events) $weight) | fromJson -}}
{{- include "upgrade-gate.v1._account" (dict "g" $g "name" $name "rules" $rules "reads" $reads "annotations" $forOneHook) }}
{{- if $g.lock }}
{{- /* Stored for a rollback, the right to remove a lock would be needed long after it is gone. */ -}}
{{- $lockEvents := ternary $events (without $events "pre-rollback") (eq $g.lock "on") }}
{{- include "upgrade-gate.v1._lock-rights" (dict "g" $g "account" $name
  "annotations" (include "upgrade-gate.v1._for-one-hook" (list (join "," (without $lockEvents "pre-delete")) $weight) | fromJson)) }}
{{- end }}

{{- $flags := list "--begin" "--termination-log=/dev/termination-log" "--event-for=$(JOB)/$(JOB_UID)" -}}
{{- /* Only the rollback gate needs the revision, and it makes every rendering differ from the last. */ -}}
{{- if $g.rollback -}}{{- $flags = append $flags (print "--revision=" $g.revision) -}}{{- end -}}
{{- if eq $g.lock "on" -}}{{- $flags = concat $flags $g.lockFlags -}}{{- end -}}
{{- $upgradeFlags := ternary (append $flags "--lock=remove") $flags (eq $g.lock "remove") -}}
{{- $job := dict "g" $g "account" $name "weight" $weight "program" (list "stack-preflight" "check") -}}
{{- $template := ternary "upgrade-gate.v1._hook-job" "upgrade-gate.v1._takeover-jobs" (empty .takeover) -}}
{{- include $template (merge (dict "name" $name "events" (join "," $gateEvents) "flags" $upgradeFlags
  "settings" (include "upgrade-gate.v1._operator-settings" $g | fromJson)) $job) }}
{{- if $g.rollback }}
{{- /* No waivers from values: a rollback would replay those of the old revision. */ -}}
{{- include "upgrade-gate.v1._hook-job" (merge (dict "name" (include "upgrade-gate.v1._name" (list $g.prefix "rollback-gate"))
  "events" "pre-rollback" "flags" (append $flags "--rollback")) $job) }}
{{- end }}
{{- end -}}

{{- define "upgrade-gate.v1._writer" -}}
{{- $g := . -}}
{{- $name := include "upgrade-gate.v1._name" (list $g.prefix "upgrade-writer") -}}
{{- $events := ternary "post-install,post-upgrade,post-rollback" "post-install,post-upgrade" $g.rollback -}}
{{- if $g.idle -}}{{- $events = replace ",post-upgrade" "" $events -}}{{- end -}}
{{- $rules := list (include "upgrade-gate.v1._receipt-rule" $g | fromJson) -}}
{{- $mayLag := $g.bundle.releases -}}
{{- range $g.bundle.migrations -}}{{- $mayLag = or $mayLag (and (kindIs "map" .) .blocking) -}}{{- end -}}
{{- if or $g.args.ofStack $mayLag $g.lock -}}{{- $rules = append $rules (include "upgrade-gate.v1._event-rule" . | fromJson) -}}{{- end -}}
{{- include "upgrade-gate.v1._account" (dict "g" $g "name" $name "rules" $rules) }}
{{- $forOneHook := include "upgrade-gate.v1._for-one-hook" (list $events 10000) | fromJson }}
{{- if $g.bundle.releases }}
{{- $reads := concat (include "upgrade-gate.v1._member-reads" $g | fromJsonArray) (include "upgrade-gate.v1._component-reads" $g | fromJsonArray) }}
{{- include "upgrade-gate.v1._rights" (dict "g" $g "name" (print $name "-reads") "account" $name "reads" $reads "annotations" $forOneHook) }}
{{- end }}
{{- $flags := ternary (list "--best-effort") list (empty $g.values.strictWriter) }}
{{- /* A stack's gate has run by now, so a lock that is still there is one that it wants. */ -}}
{{- if or (eq $g.lock "on") (and $g.lock $g.args.ofStack) }}
{{- $flags = concat $flags $g.lockFlags }}
{{- include "upgrade-gate.v1._lock-rights" (dict "g" $g "account" $name "annotations" $forOneHook) }}
{{- end }}
{{- include "upgrade-gate.v1._hook-job" (dict "g" $g "name" $name "account" $name "weight" "10000" "events" $events
  "program" (list "stack-receipt" "write") "flags" $flags "settings" (ternary dict (pick $g "valuesKey") (eq $g.valuesKey "upgradeGate"))) }}
{{- if $g.marker }}{{ include "upgrade-gate.v1._marker" $g }}{{ end }}
{{- end -}}

{{/* An ordinary object, so that it is applied on every path, even one that runs no hook. */}}
{{- define "upgrade-gate.v1._marker" -}}
{{- $irreversible := list -}}
{{- range .bundle.migrations -}}
  {{- if and (kindIs "map" .) (eq (toString .irreversible) "true") -}}{{- $irreversible = append $irreversible (toString .id) -}}{{- end -}}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "upgrade-gate.v1._metadata" (dict "g" . "name" .marker) | nindent 2 }}
data:
  version: {{ include "upgrade-gate.v1._version" . | quote }}
  {{- with dig "downgrade" "" (.bundle.policy | default dict) }}
  downgrade: {{ quote . }}
  {{- end }}
  {{- with $irreversible }}
  irreversible: {{ join " " . | quote }}
  {{- end }}
{{- end -}}

{{- define "upgrade-gate.v1._operator-settings" -}}
{{- toJson (set (pick .values "waivers" "adopt" "windows") "valuesKey" .valuesKey) -}}
{{- end -}}
