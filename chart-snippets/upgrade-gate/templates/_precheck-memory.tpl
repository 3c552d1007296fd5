{{/*
Gives what the receipt and the records remember of earlier releases, as JSON. Takes config and the baseline.

  ran            the last version that is known to have run
  switchedOn     the vars that have ever been true
  recalls        what bundles have blocked, in the receipt's form
  spentWaivers   the fingerprints of the waivers that have served
*/}}
{{- define "upgrade-gate.v2._memory" -}}
{{- $config := first . -}}
{{- $cluster := $config.cluster -}}
{{- $receipt := $cluster.receipt -}}
{{- $ran := list $cluster.marker.ran $receipt.ran -}}
{{- if (last .).isOfRecords -}}{{- $ran = list ($cluster.marker | default $cluster.finished).ran -}}{{- end -}}
{{- $switchedOn := list -}}
{{- range $name, $wasOn := ($receipt.installed | default "{}" | fromJson).switches -}}
  {{- if $wasOn -}}{{- $switchedOn = append $switchedOn $name -}}{{- end -}}
{{- end -}}

{{- $recalls := dict -}}
{{- $spent := list -}}
{{- /* The oldest comes first. */ -}}
{{- range list $receipt $cluster.finished $cluster.marker -}}
  {{- $switchedOn = concat $switchedOn (splitList " " (.switchedOn | default "")) -}}
  {{- $spent = concat $spent (regexFindAll `[0-9a-f]{16}` (.spentWaivers | default "") -1) -}}
  {{- with .recalls -}}{{- $recalls = include "upgrade-gate.v2._later-recalls" (list $recalls (fromJson .)) | fromJson -}}{{- end -}}
{{- end -}}
{{- dict "ran" (include "upgrade-gate.v2._span" (compact $ran) | fromJson).highest "switchedOn" (compact $switchedOn | uniq) "recalls" $recalls
  "spentWaivers" (uniq $spent) | toJson -}}
{{- end -}}

{{/* Gives the recalls that hold, as JSON. Takes stored ones and new ones. An older bundle can add a recall, and lifts none. */}}
{{- define "upgrade-gate.v2._later-recalls" -}}
{{- $stored := first . -}}
{{- $new := last . -}}
{{- if lt (include "upgrade-gate.v2._version-key" $new.by) (include "upgrade-gate.v2._version-key" $stored.by) -}}
  {{- dict "by" $stored.by "entries" (concat ($stored.entries | default list) ($new.entries | default list) | uniq) | toJson -}}
{{- else -}}
  {{- pick $new "by" "entries" | toJson -}}
{{- end -}}
{{- end -}}

{{/* Gives the hash by which the receipt knows a waiver that has served. Takes the waiver. */}}
{{- define "upgrade-gate.v2._fingerprint" -}}
{{- $to := include "upgrade-gate.v2._versions-as-written" (trim .to) | trimPrefix "v" | trimPrefix "V" | splitList "+" | first -}}
{{- $numbers := splitList "-" $to | first -}}
{{- $to = print $numbers (repeat (sub 3 (include "upgrade-gate.v2._count-numbers" $to) | int) ".0") (trimPrefix $numbers $to) -}}
{{- list .code .subject $to (toString .reason | trim) | compact | join " " | sha256sum | trunc 16 -}}
{{- end -}}
