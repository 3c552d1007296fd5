{{/*
Gives what is installed, as JSON. Takes config and the facts. Its `case` is one of these:

  fresh         nothing is installed
  known         anything from `lowest` to `highest` may be running
  unversioned   something is installed, and nothing says how old it may be
  doubt         only the gate can tell. `why` completes the words "cannot be checked, because"
*/}}
{{- define "upgrade-gate.v1._precheck-baseline" -}}
{{- $receipt := .receipt | default dict -}}
{{- $damage := include "upgrade-gate.v1._precheck-receipt-damage" . -}}
{{- $baseline := include "upgrade-gate.v1._precheck-baseline-alone" . | fromJson -}}
{{- if and $damage (not (and .config.isAlone $baseline)) -}}
  {{- $baseline = dict "case" "doubt" "why" $damage -}}
{{- else if $baseline -}}
  {{- /* Only the precheck has judged the moves since the receipt was written. */ -}}
{{- else if $receipt.attempt -}}
  {{- $baseline = dict "case" "doubt" "why" "the receipt has a move that did not finish" -}}
{{- else if $receipt.version -}}
  {{- $baseline = include "upgrade-gate.v1._precheck-baseline-of-receipt" . | fromJson -}}
{{- else -}}
  {{- $baseline = include "upgrade-gate.v1._precheck-baseline-with-no-receipt" . | fromJson -}}
{{- end -}}

{{- $isSpan := and $baseline.lowest (ne $baseline.lowest $baseline.highest) -}}
{{- if and (not .config.isAlone) (or $isSpan $baseline.isUnfinished) -}}
  {{- $baseline = dict "case" "doubt" "why" "several versions may be running" -}}
{{- else if and .config.isAlone (eq $baseline.case "doubt") -}}
  {{- /* With no gate to ask, an adoption settles any doubt. */ -}}
  {{- $baseline = include "upgrade-gate.v1._precheck-adoption" .config | fromJson | default $baseline -}}
{{- end -}}
{{- toJson $baseline -}}
{{- end -}}

{{/* Says why the receipt or the marker cannot be used, if that is so. */}}
{{- define "upgrade-gate.v1._precheck-receipt-damage" -}}
{{- $receipt := .receipt | default dict -}}
{{- $isReadable := eq ($receipt.format | default "1" | trim) "1" -}}
{{- range pick $receipt "installed" "declared" -}}{{- $isReadable = and $isReadable (not (fromJson .).Error) -}}{{- end -}}
{{- range pick $receipt "version" -}}{{- $isReadable = and $isReadable (include "upgrade-gate.v1._version-key" .) -}}{{- end -}}
{{- if not $isReadable -}}
  the receipt cannot be understood
{{- else if and $receipt.stack (not (include "upgrade-gate.v1._is-our-stack" (list .config $receipt.stack))) -}}
  the receipt is that of another stack
{{- else if and .marker (not (include "upgrade-gate.v1._version-key" .marker.version)) -}}
  the marker holds no version
{{- end -}}
{{- end -}}

{{/* The baseline where the receipt has a version. The marker must agree with it. */}}
{{- define "upgrade-gate.v1._precheck-baseline-of-receipt" -}}
{{- $version := trim .receipt.version -}}
{{- $key := include "upgrade-gate.v1._version-key" $version -}}
{{- $installed := .receipt.installed | default "{}" | fromJson -}}
{{- /* An older writer leaves `installed` as it was. */ -}}
{{- if or (ne (include "upgrade-gate.v1._version-key" $installed.version) $key) (ne (toString $installed.digest) (toString .receipt.digest | trim)) -}}
  {{- $installed = dict -}}
{{- end -}}
{{- $isUninstalled := and .footprint (not .footprint.workloads) -}}
{{- if and .marker (ne (include "upgrade-gate.v1._version-key" .marker.version) $key) -}}
  {{- dict "case" "doubt" "why" (printf "the receipt says %s and the marker %s" $version .marker.version) | toJson -}}
{{- else if and .config.marker $installed.marker (not .marker) (not $isUninstalled) -}}
  {{- dict "case" "doubt" "why" (printf "the marker of %s is gone" $version) | toJson -}}
{{- else if and .config.marker (not .footprint) (or (not .marker) (eq (toString .marker.precheckedAfter) (include "upgrade-gate.v1._receipt-state" .))) -}}
  {{- dict "case" "doubt" "why" "a release with only the precheck may have come after the receipt" | toJson -}}
{{- else -}}
  {{- dict "case" "known" "lowest" $version "highest" $version "downgrade" $installed.downgrade "switches" $installed.switches | toJson -}}
{{- end -}}
{{- end -}}

{{/* The baseline where no receipt has a version: from an adoption, the marker, the legacy marker or the footprint. */}}
{{- define "upgrade-gate.v1._precheck-baseline-with-no-receipt" -}}
{{- $adoption := include "upgrade-gate.v1._precheck-adoption" .config | fromJson -}}
{{- $shown := include "upgrade-gate.v1._precheck-legacy-span" . | fromJson -}}
{{- if .marker -}}{{- $shown = dict "lowest" (trim .marker.version) "highest" (trim .marker.version) -}}{{- end -}}
{{- $footprint := .footprint | default dict -}}
{{- $found := concat ($footprint.workloads | default list) ($footprint.claims | default list) -}}

{{- if and (not .footprint) (or (not .marker) (and .marker.precheckedAfter (not .config.isAlone))) -}}
  {{- dict "case" "doubt" "why" "the footprint was not read" | toJson -}}
{{- else if .config.bundle.releases -}}
  {{- dict "case" "doubt" "why" "only the gate reads what a stack's members show" | toJson -}}
{{- else if $shown.why -}}
  {{- dict "case" "doubt" "why" $shown.why | toJson -}}
{{- else if $adoption -}}
  {{- set $adoption "shown" $shown | toJson -}}
{{- else if .marker -}}
  {{- dict "case" "unversioned" "highest" $shown.highest | toJson -}}
{{- else if $shown -}}
  {{- set $shown "case" "known" | toJson -}}
{{- else if $found -}}
  {{- dict "case" "unversioned" "found" (first $found).name | toJson -}}
{{- else -}}
  {{- /* An operator who adopts says that something is installed, even if the adoption is for another move. */ -}}
  {{- dict "case" (ternary "fresh" "unversioned" (empty .config.values.adopt)) | toJson -}}
{{- end -}}
{{- end -}}

{{/* Fails the rendering if the adoption in values is incomplete or holds no version. Takes config. */}}
{{- define "upgrade-gate.v1._check-adoption" -}}
{{- with .values.adopt -}}
  {{- if not (and .reason (include "upgrade-gate.v1._version-key" .version) (include "upgrade-gate.v1._version-key" .to)) -}}
    {{- fail (printf "upgrade-gate: %s.adopt needs a reason, and a version such as 1.4.0 in both `version` and `to`. Correct it." $.valuesKey) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives the baseline that the adoption in values states, if that is for this target or for one beyond it. Takes config. */}}
{{- define "upgrade-gate.v1._precheck-adoption" -}}
{{- $adopt := .values.adopt | default dict -}}
{{- $target := include "upgrade-gate.v1._version-key" (include "upgrade-gate.v1._version" .) -}}
{{- $from := include "upgrade-gate.v1._version-key" $adopt.version -}}
{{- $to := include "upgrade-gate.v1._version-key" $adopt.to -}}
{{- if and $from (or (eq $to $target) (and (le $from $target) (le $target $to))) -}}
  {{- dict "case" "known" "lowest" $adopt.version "highest" $adopt.version "isAdopted" true | toJson -}}
{{- else -}}
  {}
{{- end -}}
{{- end -}}

{{/* Gives the lowest and the highest version of the first legacy marker that has any, or why it cannot be read, as JSON. */}}
{{- define "upgrade-gate.v1._precheck-legacy-span" -}}
{{- $texts := .config.underOtherNames | default "" | splitList " " | compact -}}
{{- $why := ternary "the last move under its old name was never recorded as finished" "" (has "unfinished" $texts) -}}
{{- range $index, $legacy := include "upgrade-gate.v1._legacy-markers" .config | fromJsonArray -}}
  {{- if or $texts $why (not $.footprint) -}}
    {{- /* An earlier one has settled it. */ -}}
  {{- else if $legacy.label -}}
    {{- $texts = include "upgrade-gate.v1._precheck-label-versions" (list $.config $.footprint.workloads $legacy.label) | fromJsonArray -}}
  {{- else if and $legacy.image (regexMatch (print $legacy.image "|") "") -}}
    {{- /* That matches only if Go can read the pattern too. */ -}}
    {{- $texts = include "upgrade-gate.v1._precheck-image-versions" (list $.footprint.workloads $legacy.image) | fromJsonArray -}}
  {{- else if $legacy.configMap -}}
    {{- if kindIs "string" (index $.legacyValues $index) -}}{{- $texts = list (index $.legacyValues $index) -}}{{- end -}}
  {{- else if or $legacy.objectName $.footprint.workloads -}}
    {{- $why = "a template cannot read this legacy marker" -}}
  {{- end -}}
{{- end -}}
{{- $span := include "upgrade-gate.v1._precheck-span" $texts | fromJson -}}
{{- if $span.unreadable -}}{{- $why = $why | default "the legacy marker holds no version" -}}{{- end -}}
{{- ternary $span (dict "why" $why) (empty $why) | toJson -}}
{{- end -}}

{{/* Gives the version in one label of each of this chart's workloads, as a JSON list. Takes config, workloads and the label. */}}
{{- define "upgrade-gate.v1._precheck-label-versions" -}}
{{- $config := first . -}}
{{- $label := last . -}}
{{- $texts := list -}}
{{- range index . 1 -}}
  {{- if and (hasKey .labels $label) (not (include "upgrade-gate.v1._names-another-chart" (list $config .labels))) -}}
    {{- $parts := include "upgrade-gate.v1._label-parts" (get .labels $label) | fromJson -}}
    {{- $texts = append $texts (ternary "" $parts.version (empty (include "upgrade-gate.v1._is-our-chart" (list $config $parts.chart)))) -}}
  {{- end -}}
{{- end -}}
{{- toJson $texts -}}
{{- end -}}

{{/* Gives the version in each image that matches a pattern, as a JSON list. Takes workloads and the pattern. */}}
{{- define "upgrade-gate.v1._precheck-image-versions" -}}
{{- $pattern := printf "^.*?(?:%s).*$" (last .) -}}
{{- $texts := list -}}
{{- range first . -}}
  {{- range .images -}}
    {{- if regexMatch $pattern . -}}
      {{- $texts = append $texts (regexReplaceAll $pattern . "${1}" | regexFind `^[vV]?[0-9]+(\.[0-9]+){1,3}`) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- compact $texts | toJson -}}
{{- end -}}

{{/* Gives the lowest and the highest of some versions, as JSON. It has the key `unreadable` if one of them is no version. */}}
{{- define "upgrade-gate.v1._precheck-span" -}}
{{- $byKey := dict -}}
{{- range . -}}{{- $_ := set $byKey (include "upgrade-gate.v1._version-key" .) (trim .) -}}{{- end -}}
{{- $keys := keys $byKey | sortAlpha -}}
{{- if hasKey $byKey "" -}}
  {{- dict "unreadable" true | toJson -}}
{{- else if $keys -}}
  {{- dict "lowest" (get $byKey (first $keys)) "highest" (get $byKey (last $keys)) | toJson -}}
{{- else -}}
  {}
{{- end -}}
{{- end -}}

{{/* Gives the chart and the version in a label's value, as JSON. Either may be empty. A label spells a version's + as _. */}}
{{- define "upgrade-gate.v1._label-parts" -}}
{{- $pattern := `^(?:(.*?)-)??([vV]?[0-9]+\.[0-9][^_]*).*$` -}}
{{- if regexMatch $pattern . -}}
  {{- dict "chart" (regexReplaceAll $pattern . "${1}") "version" (regexReplaceAll $pattern . "${2}") | toJson -}}
{{- else -}}
  {{- dict "chart" . "version" "" | toJson -}}
{{- end -}}
{{- end -}}
