{{/*
A chart that has only the precheck keeps no receipt. It writes the same keys into two ConfigMaps:

  <release>-upgrade-marker     an ordinary object. It changes when an upgrade begins, and an uninstall deletes it
  <release>-upgrade-finished   a hook that needs no pod. It changes when that upgrade has finished, and it outlives an uninstall

  version, stack, downgrade   of this release
  lowest, highest             what may have been running before it. `lowest` is "unknown" if nothing said
  passed                      what the mode `warn` has let through, each as CODE@VERSION
  precheckedAfter             the state of the receipt at that time. If a gate or a writer changes that, the receipt is newer
*/}}

{{/* Gives the baseline that those two state, as JSON. It is empty if they state none. Takes config and the facts. */}}
{{- define "upgrade-gate.v1._precheck-baseline-alone" -}}
{{- $isUninstalled := and .footprint (not .footprint.workloads) -}}
{{- /* Workloads with no marker are those of an older release, to which someone went back. */ -}}
{{- $record := .marker | default (ternary .finished dict (not (empty $isUninstalled))) | default dict -}}
{{- $baseline := dict -}}
{{- $mayBeCurrent := and $record.precheckedAfter (or .config.isAlone .config.createRoles) (include "upgrade-gate.v1._is-our-stack" (list .config $record.stack)) -}}
{{- if and $mayBeCurrent (eq $record.precheckedAfter (include "upgrade-gate.v1._receipt-state" .)) -}}
  {{- $before := pick $record "lowest" "highest" -}}
  {{- if include "upgrade-gate.v1._precheck-has-finished" (list $record .finished) -}}{{- $before = dict -}}{{- end -}}
  {{- $span := include "upgrade-gate.v1._precheck-span" (without (append (values $before) ($record.version | default "")) "unknown") | fromJson -}}
  {{- $finished := (.finished | default dict).version -}}
  {{- if gt (include "upgrade-gate.v1._version-key" $finished) (include "upgrade-gate.v1._version-key" $span.highest | default "~") -}}
    {{- /* A later move has finished since, and then a restore or a rollback with no hooks brought this marker back. */ -}}
    {{- $before = dict -}}
    {{- $span = dict "lowest" $record.version "highest" $finished -}}
  {{- end -}}
  {{- $adoption := include "upgrade-gate.v1._precheck-adoption" .config | fromJson -}}
  {{- if $span.unreadable -}}
    {{- $baseline = dict "case" "doubt" "why" "the marker holds no version" -}}
  {{- else if ne (toString $before.lowest) "unknown" -}}
    {{- $baseline = merge (dict "case" "known" "downgrade" $record.downgrade "isUninstalled" (empty .marker)) $span -}}
  {{- else if $adoption -}}
    {{- $baseline = merge (include "upgrade-gate.v1._precheck-span" (list $adoption.lowest $span.highest) | fromJson) $adoption -}}
  {{- else -}}
    {{- $baseline = dict "case" "unversioned" "highest" $span.highest "isUnfinished" true -}}
  {{- end -}}
{{- end -}}
{{- toJson $baseline -}}
{{- end -}}

{{/* Gives nothing unless the move that a marker shows has finished. Takes the keys of the two ConfigMaps. */}}
{{- define "upgrade-gate.v1._precheck-has-finished" -}}
{{- $finished := last . | default dict -}}
{{- if deepEqual (pick (first .) "version" "lowest" "highest") (pick $finished "version" "lowest" "highest") -}}true{{- end -}}
{{- end -}}

{{/* Gives a word that changes whenever a move is written into the receipt. Takes the facts. */}}
{{- define "upgrade-gate.v1._receipt-state" -}}
{{- $receipt := .receipt | default dict -}}
{{- $state := ternary "unsigned" "none" (hasKey $receipt "version") -}}
{{- range $receipt.history | default "[]" | fromJsonArray -}}
  {{- if and (kindIs "map" .) (has .action (list "began" "applied" "adopted" "found")) -}}{{- $state = toString .id -}}{{- end -}}
{{- end -}}
{{- $state -}}
{{- end -}}

{{/* Renders the two ConfigMaps. Takes config, the facts, and the refusal that `warn` has let through. */}}
{{- define "upgrade-gate.v1._precheck-records" -}}
{{- $config := .config -}}
{{- $baseline := include "upgrade-gate.v1._precheck-baseline" . | fromJson -}}
{{- $data := dict "precheckedAfter" (include "upgrade-gate.v1._receipt-state" .) -}}
{{- if and .hasCluster (ne $baseline.case "fresh") -}}
  {{- $_ := set $data "lowest" ($baseline.lowest | default "unknown") -}}
  {{- with $baseline.highest -}}{{- $_ := set $data "highest" . -}}{{- end -}}
{{- end -}}
{{- $passed := list (.marker | default dict).passed (.finished | default dict).passed | compact | join " " | splitList " " -}}
{{- range regexFind `\[[-a-z, ]+\]\.` .refusal | trimAll "[]." | splitList ", " | compact -}}
  {{- $passed = append $passed (printf "%s@%s" . (include "upgrade-gate.v1._version" $config)) -}}
{{- end -}}
{{- with compact $passed | uniq -}}{{- $_ := set $data "passed" (join " " .) -}}{{- end -}}
{{- $marker := include "upgrade-gate.v1._marker" $config | fromYaml -}}
{{- $_ := set $marker "data" (merge $data $marker.data) -}}

{{- /* `lint` and our other commands find here what a hook's Job would be given. */ -}}
{{- $settings := merge (dict "vars" $config.vars "valuesKey" $config.valuesKey) (pick $config.values "waivers" "adopt") -}}
{{- $inputs := dict "bundle.yaml" $config.text "settings.json" (toJson $settings) "release" $config.release "namespace" $config.namespace
  "instance" $config.instance "chart" $config.chart "judges" (ternary "app" "chart" $config.isAppVersion) -}}
{{- $hook := dict "helm.sh/hook" "post-install,post-upgrade,post-rollback" "helm.sh/hook-weight" "10000" "helm.sh/hook-delete-policy" "before-hook-creation" }}
---
{{ toYaml $marker }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "upgrade-gate.v1._metadata" (dict "config" $config "name" $config.finished "annotations" $hook) | nindent 2 }}
data: {{- merge $inputs $data | toYaml | nindent 2 }}
{{- end -}}

{{/* Deletes the second ConfigMap once a gate has taken its version into the receipt. Takes config. */}}
{{- define "upgrade-gate.v1._precheck-records-removal" -}}
{{- $hook := dict "helm.sh/hook" "post-install,post-upgrade" "helm.sh/hook-weight" "10001" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "upgrade-gate.v1._metadata" (dict "config" . "name" .finished "annotations" $hook) | nindent 2 }}
{{- end -}}

{{/* Fails on what only the hooks could honour, and on what they would report as a mistake. Takes config. */}}
{{- define "upgrade-gate.v1._precheck-check-inputs" -}}
{{- $needsHooks := list -}}
{{- range $field := list "migrations" "components" "requires" "health" "releases" -}}
  {{- if get $.bundle $field -}}{{- $needsHooks = append $needsHooks (print "the bundle's " $field) -}}{{- end -}}
{{- end -}}
{{- with include "upgrade-gate.v1._precheck-bundle-problems" . -}}
  {{- fail (printf "upgrade-gate: in the bundle, %s" (splitList "\n" . | first)) -}}
{{- end -}}
{{- with include "upgrade-gate.v1._precheck-repeated-key" . -}}
  {{- fail (printf "upgrade-gate: in the bundle, the key %s is given twice in one place, and Helm would read only the last. Merge the two." .) -}}
{{- end -}}
{{- range include "upgrade-gate.v1._legacy-markers" . | fromJsonArray -}}
  {{- range pick . "objectName" "helm" | keys -}}{{- $needsHooks = append $needsHooks (print "the bundle's legacyMarker." .) -}}{{- end -}}
{{- end -}}
{{- if include "upgrade-gate.v1._has-custom-footprint" . -}}{{- $needsHooks = append $needsHooks "a footprint with a resource" -}}{{- end -}}
{{- if .args.ofStack -}}{{- $needsHooks = append $needsHooks `"ofStack"` -}}{{- end -}}
{{- if .args.rollback -}}{{- $needsHooks = append $needsHooks `"rollback"` -}}{{- end -}}
{{- if or .args.lock (.values.lock | default dict).enabled -}}{{- $needsHooks = append $needsHooks "the lock" -}}{{- end -}}
{{- range $key := list "windows" "reporters" -}}
  {{- if get $.values $key -}}{{- $needsHooks = append $needsHooks (printf "%s.%s" $.valuesKey $key) -}}{{- end -}}
{{- end -}}
{{- with $needsHooks -}}
  {{- fail (printf "upgrade-gate: only the hooks can honour %s, and this chart has only the precheck. Remove that, or include upgrade-gate.v1.guard." (join " and " .)) -}}
{{- end -}}
{{- if not .bundle.footprint -}}
  {{- fail "upgrade-gate: the bundle has no footprint, so a fresh cluster cannot be told from an old one. Add one, such as footprint: [{selector: \"app.kubernetes.io/instance=${release}\"}]." -}}
{{- end -}}

{{- $codes := list "major-skipped" "minor-skipped" "stop-skipped" "barrier-crossed" "version-blocked" "downgrade"
  "receipt-missing" "receipt-stale" "adoption-mismatch" -}}
{{- range $index, $waiver := .values.waivers -}}
  {{- if not (and .code .reason (include "upgrade-gate.v1._version-key" .to)) -}}
    {{- fail (printf "upgrade-gate: %s.waivers[%d] needs a code, a reason, and a version in `to`. Correct it." $.valuesKey $index) -}}
  {{- else if not (has (toString .code | trim) $codes) -}}
    {{- fail (printf "upgrade-gate: %s.waivers[%d] has the code %s, which the precheck never gives. Use one of: %s."
      $.valuesKey $index .code (join ", " $codes)) -}}
  {{- end -}}
{{- end -}}
{{- include "upgrade-gate.v1._check-adoption" . -}}
{{- end -}}
