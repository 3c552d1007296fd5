{{/*
A hook that fails leaves a failed release, and some tools answer that with an uninstall, which would delete the product.

So each of our Jobs has a hold: a pre-delete hook that creates a twin of that Job, with the same name and no work to do.
A failed Job stays, so Helm cannot create the twin, and the uninstall stops. A Job that passed is gone, and the twin
completes without a pod. This file decides whether there is a hold, and _held-job.tpl renders it.
*/}}

{{/*
Gives the hold as JSON, which is empty if there is nothing to protect. Takes config.
It has the held Jobs of earlier revisions that still stand. With no cluster to ask there is no hold, because Argo CD
would merge two Jobs of one name.
*/}}
{{- define "upgrade-gate.v2._hold" -}}
{{- $config := . -}}
{{- $jobs := lookup "batch/v1" "Job" $config.namespace "" -}}
{{- $earlier := list -}}
{{- range $jobs.items -}}
  {{- $labels := .metadata.labels | default dict -}}
  {{- if eq (get $labels "upgrade-gate/gate") (include "upgrade-gate.v2._gate-label" $config) -}}
    {{- $earlier = append $earlier (dict "name" .metadata.name "uid" .metadata.uid "hook" (get $labels "upgrade-gate/hook" | default "gate")) -}}
  {{- end -}}
{{- end -}}
{{- $followsAHeldFailure := and $config.isUpgrade $earlier -}}
{{- if and $jobs (or $followsAHeldFailure (include "upgrade-gate.v2._has-product" $config)) -}}
  {{- toJson (dict "earlier" $earlier) -}}
{{- else -}}
  {}
{{- end -}}
{{- end -}}

{{/*
Gives nothing if this is a fresh install, or the retry of one, which Helm runs as an upgrade. Takes config.
A first install over workloads or volume claims that are there already is a takeover, and has a product to protect.
*/}}
{{- define "upgrade-gate.v2._has-product" -}}
{{- $receipt := ternary .cluster.receipt dict .isUpgrade -}}
{{- if and .isUpgrade (or $receipt.version (dig "traces" "deployed" "" .cluster) (include "upgrade-gate.v2._deployed-record" .)) -}}
  deployed
{{- else if ($receipt.attempt | default "{}" | fromJson).fresh -}}
  {{- /* The gate of the first try found nothing, so all that is there now comes from that try. */ -}}
{{- else if or (not .createRoles) (include "upgrade-gate.v2._has-custom-footprint" .) -}}
  {{- /* A forbidden lookup would fail the install, so assume the worst. */ -}}
  unknown
{{- else -}}
  {{- include "upgrade-gate.v2._what-may-be-taken-over" . -}}
{{- end -}}
{{- end -}}

{{/* Names the workloads and claims that may be this release's. Takes config. A template cannot see the names of the chart's own claims. */}}
{{- define "upgrade-gate.v2._what-may-be-taken-over" -}}
{{- $config := . -}}
{{- $objects := $config.cluster.objects -}}
{{- if not $objects -}}
  {{- $usual := list (dict "selector" "app.kubernetes.io/instance=${release}") -}}
  {{- $objects = include "upgrade-gate.v2._list-objects" (dict "config" $config "footprint" ($config.bundle.footprint | default $usual) "withClaims" true) | fromJson -}}
{{- end -}}
{{- range $objects.items -}}
  {{- $instance := get .labels "app.kubernetes.io/instance" -}}
  {{- $isOurs := or .isSelected (has $config.release (list $instance .podInstance)) (eq (base .release) $config.release) -}}
  {{- $isNobodys := and (not $instance) (eq .release "/") -}}
  {{- if or $isOurs (and $isNobodys (eq .group "claims")) -}}{{- println .name -}}{{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives the value of the label by which a release's held Jobs are found. Takes config. */}}
{{- define "upgrade-gate.v2._gate-label" -}}
{{- include "upgrade-gate.v2._name" (list .prefix "gate") | trimSuffix "-gate" -}}
{{- end -}}
