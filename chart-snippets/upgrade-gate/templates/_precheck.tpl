{{/*
The precheck refuses while Helm renders the chart, so Helm stores no revision and starts no pod. It is a copy of a few of
the gate's rules, and the only place where a template holds one. tests/precheck compares the two. Read it in this order:

  _precheck-bundle     whether a template can read the bundle
  _precheck-facts      what the cluster shows
  _precheck-baseline   what is installed, according to those facts
  _precheck-rule-*     one file for each rule
  _precheck-message    the refusal
  _precheck-versions   how versions are compared
  _precheck-alone      what a chart with no hooks keeps in place of a receipt
*/}}

{{/*
Fails the rendering if the precheck refuses. Under `warn` it puts the refusal into the notes, and gives it. Takes a list: config
with the facts, and the chart's context. With no cluster to ask, it says nothing.
*/}}
{{- define "upgrade-gate.v1._precheck" -}}
{{- $facts := first . -}}
{{- $config := $facts.config -}}
{{- /* `stack-preflight upgrade` sets this in its dry runs, to get the gate's whole report. It holds for one revision. */ -}}
{{- $isSilenced := eq (toString $config.values.dryRunOfRevision) $config.revision -}}
{{- if and $facts.hasCluster (not $isSilenced) -}}
  {{- $refusal := include "upgrade-gate.v1._precheck-refusal" $facts -}}
  {{- if and $refusal (eq $config.mode "warn") -}}
    {{- include "upgrade-gate.v1._note" (list $config (last .) (print "Under enforce: " (replace " No workload was changed." "" $refusal))) -}}
    {{- $refusal -}}
  {{- else if $refusal -}}
    {{- /* A mistyped adoption would otherwise only bring the same refusal again. */ -}}
    {{- include "upgrade-gate.v1._check-adoption" $config -}}
    {{- fail $refusal -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives the refusal as one line, or nothing. Takes config and the facts, and reads nothing else. */}}
{{- define "upgrade-gate.v1._precheck-refusal" -}}
{{- if not (include "upgrade-gate.v1._precheck-bundle-problems" .config) -}}
  {{- $baseline := include "upgrade-gate.v1._precheck-baseline" . | fromJson -}}
  {{- if or .config.isAlone (ne $baseline.case "doubt") -}}
    {{- $move := merge (include "upgrade-gate.v1._precheck-move" (list .config $baseline) | fromJson) . -}}
    {{- $findings := list -}}
    {{- range $rule := list "receipt" "barriers" "lines" "stops" "migrations" "downgrade" "blocked" -}}
      {{- $findings = concat $findings (include (print "upgrade-gate.v1._precheck-rule-" $rule) $move | fromYamlArray) -}}
    {{- end -}}
    {{- with include "upgrade-gate.v1._precheck-not-waived" (list $move $findings) | fromJsonArray -}}
      {{- include "upgrade-gate.v1._precheck-message" (list $move .) | include "upgrade-gate.v1._versions-as-written" -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives what every rule needs beside the facts, as JSON. Takes config and the baseline. Versions are keys. */}}
{{- define "upgrade-gate.v1._precheck-move" -}}
{{- $config := first . -}}
{{- $baseline := last . -}}
{{- $policy := $config.bundle.policy | default dict -}}
{{- $targetName := include "upgrade-gate.v1._version" $config | include "upgrade-gate.v1._versions-as-written" | trim | trimPrefix "v" | splitList "+" | first -}}
{{- $target := include "upgrade-gate.v1._version-key" $targetName -}}
{{- $lowest := include "upgrade-gate.v1._version-key" $baseline.lowest -}}
{{- $ignoresSuffixes := eq (toString $policy.suffixes) "ignore" -}}

{{- /* Checkpoints are judged from the floor. */ -}}
{{- $floor := $lowest -}}
{{- if and $lowest $ignoresSuffixes -}}
  {{- $floor = include "upgrade-gate.v1._version-core" $lowest -}}
{{- else if and (eq $baseline.case "unversioned") $policy.receiptsSince -}}
  {{- $since := include "upgrade-gate.v1._version-key" $policy.receiptsSince -}}
  {{- if $ignoresSuffixes -}}{{- $since = include "upgrade-gate.v1._version-core" $since -}}{{- end -}}
  {{- $floor = include "upgrade-gate.v1._version-just-below" $since -}}
{{- end -}}
{{- dict
  "baseline" $baseline
  "policy" $policy
  "step" ($policy.step | default "major")
  "ignoresSuffixes" $ignoresSuffixes
  "targetName" $targetName
  "target" $target
  "targetCore" (include "upgrade-gate.v1._version-core" $target)
  "floor" $floor
  "highest" (include "upgrade-gate.v1._version-key" $baseline.highest)
  "stays" (eq $target $lowest)
  | toJson -}}
{{- end -}}

{{/* Gives nothing unless a stop or a barrier holds here. If its var has never been true, no data needs it. Takes the move and that. */}}
{{- define "upgrade-gate.v1._precheck-applies" -}}
{{- if ne (get ((first .).baseline.switches | default dict) ((last .).when | default "") | toString) "false" -}}
  {{- include "upgrade-gate.v1._applies" (list (first .).config (last .)) -}}
{{- end -}}
{{- end -}}

{{/*
Writes one finding of a rule, as an entry of a YAML list. Takes these:

  code, subject   as the gate gives them
  summary         what the move does wrong
  advice          what to do next. A finding with none is followed by the advice to waive it
  below           the end of the checkpoint that the move skips, if it skips one
  comesFirst      true if no other advice helps until this is followed
  hidesRoute      true if the gate reports no skipped checkpoint beside it
*/}}
{{- define "upgrade-gate.v1._precheck-finding" }}
- {{ toJson . }}
{{ end -}}

{{/* Gives the findings that no waiver lifts, as JSON. Takes the move and its findings. */}}
{{- define "upgrade-gate.v1._precheck-not-waived" -}}
{{- $move := first . -}}
{{- $waivers := $move.config.values.waivers | default list -}}
{{- range $key, $text := $move.receipt -}}
  {{- if hasPrefix "waiver." $key -}}{{- $waivers = append $waivers (fromJson $text) -}}{{- end -}}
{{- end -}}
{{- $waived := list -}}
{{- range $waivers -}}
  {{- if eq (include "upgrade-gate.v1._version-key" .to) $move.target -}}
    {{- $waived = append $waived (include "upgrade-gate.v1._precheck-finding-name" .) -}}
  {{- end -}}
{{- end -}}
{{- /* A move that the mode `warn` has let through, and that has changed the marker, may be finished. */ -}}
{{- $marker := $move.marker | default dict -}}
{{- $passed := list -}}
{{- if eq (include "upgrade-gate.v1._version-key" $marker.version) $move.target -}}
  {{- $passed = $marker.passed | default "" | splitList " " -}}
{{- end -}}
{{- $standing := list -}}
{{- range last . -}}
  {{- $hasPassed := and (not (hasPrefix "receipt-" .code)) (has (printf "%s@%s" .code $marker.version) $passed) -}}
  {{- if not (or $hasPassed (has (include "upgrade-gate.v1._precheck-finding-name" .) $waived)) -}}
    {{- $standing = append $standing . -}}
  {{- end -}}
{{- end -}}
{{- toJson $standing -}}
{{- end -}}

{{/* Gives the code and the subject of a finding or a waiver. */}}
{{- define "upgrade-gate.v1._precheck-finding-name" -}}
{{- toString .code | trim }} {{ .subject | default "" | toString | trim -}}
{{- end -}}
