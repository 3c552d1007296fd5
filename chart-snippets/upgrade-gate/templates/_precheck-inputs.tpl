{{/* For the precheck alone: fails on what only the hooks could honour, and on what they would report as a mistake. Takes config. */}}
{{- define "upgrade-gate.v2._check-inputs-alone" -}}
{{- $needsHooks := list -}}
{{- range $field := list "migrations" "chartBarriers" "components" "requires" "health" "releases" -}}
  {{- if get $.bundle $field -}}{{- $needsHooks = append $needsHooks (print "the bundle's " $field) -}}{{- end -}}
{{- end -}}
{{- with include "upgrade-gate.v2._bundle-problems" . -}}
  {{- fail (printf "upgrade-gate: in the bundle, %s" (splitList "\n" . | first)) -}}
{{- end -}}
{{- with include "upgrade-gate.v2._repeated-key" . -}}
  {{- fail (printf "upgrade-gate: in the bundle, the key %s is given twice in one place, and Helm would read only the last. Merge the two." .) -}}
{{- end -}}
{{- range include "upgrade-gate.v2._legacy-markers" . | fromJsonArray -}}
  {{- range pick . "objectName" "helm" | keys -}}{{- $needsHooks = append $needsHooks (print "the bundle's legacyMarker." .) -}}{{- end -}}
{{- end -}}
{{- if include "upgrade-gate.v2._has-custom-footprint" . -}}{{- $needsHooks = append $needsHooks "a footprint with a resource" -}}{{- end -}}
{{- if .args.ofStack -}}{{- $needsHooks = append $needsHooks `"ofStack"` -}}{{- end -}}
{{- if .args.rollback -}}{{- $needsHooks = append $needsHooks `"rollback"` -}}{{- end -}}
{{- if or .args.lock (.values.lock | default dict).enabled -}}{{- $needsHooks = append $needsHooks "the lock" -}}{{- end -}}
{{- range $key := list "windows" "reporters" "components" -}}
  {{- if get $.values $key -}}{{- $needsHooks = append $needsHooks (printf "%s.%s" $.valuesKey $key) -}}{{- end -}}
{{- end -}}
{{- with $needsHooks -}}
  {{- fail (printf "upgrade-gate: only the hooks can honour %s, and this chart has only the precheck. Remove that, or include upgrade-gate.v1.guard." (join " and " .)) -}}
{{- end -}}
{{- if not .bundle.footprint -}}
  {{- fail "upgrade-gate: the bundle has no footprint, so a fresh cluster cannot be told from an old one. Add one, such as footprint: [{selector: \"app.kubernetes.io/instance=${release}\"}]." -}}
{{- end -}}

{{- $codes := list "major-skipped" "minor-skipped" "stop-skipped" "barrier-crossed" "version-blocked" "downgrade"
  "receipt-missing" "receipt-stale" "adoption-mismatch" "rollout-unfinished" "migration-irreversible" -}}
{{- range $index, $waiver := .values.waivers -}}
  {{- if not (and .code .reason (include "upgrade-gate.v2._version-key" .to)) -}}
    {{- fail (printf "upgrade-gate: %s.waivers[%d] needs a code, a reason, and a version in `to`. Correct it." $.valuesKey $index) -}}
  {{- else if not (has (toString .code | trim) $codes) -}}
    {{- fail (printf "upgrade-gate: %s.waivers[%d] has the code %s, which the precheck never gives. Use one of: %s."
      $.valuesKey $index .code (join ", " $codes)) -}}
  {{- end -}}
{{- end -}}
{{- include "upgrade-gate.v2._check-adoption" . -}}
{{- include "upgrade-gate.v2._check-points" (.bundle.policy | default dict) -}}
{{- end -}}

{{/* Fails on a stop, a barrier or a block that could never hold. Takes the policy. */}}
{{- define "upgrade-gate.v2._check-points" -}}
{{- range $field, $entries := pick . "stops" "barriers" "blocked" -}}
  {{- range $index, $entry := $entries -}}
    {{- $start := include "upgrade-gate.v2._version-key" .version -}}
    {{- $hasSuffix := contains "-" (print $start (include "upgrade-gate.v2._version-key" .through)) -}}
    {{- if and $hasSuffix (ne $field "blocked") (eq (toString $.suffixes) "ignore") -}}
      {{- fail (printf "upgrade-gate: in the bundle, policy.%s[%d] has a suffix, which 'suffixes: ignore' does not count. Leave it out." $field $index) -}}
    {{- else if and .through (le (include "upgrade-gate.v2._version-past" .through) $start) -}}
      {{- fail (printf "upgrade-gate: in the bundle, policy.%s[%d].through is below its version, %s. Swap them." $field $index .version) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
