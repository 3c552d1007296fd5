{{/*
A takeover is a first install over workloads or volume claims that are there already. If its gate fails, an uninstall of
the failed release would delete them, and --atomic, Flux and Terraform each run one by themselves. So that gate has a hold.
*/}}

{{/* Gives the name of a takeover's gate. It differs from the usual one, so that a later refusal does not block an uninstall. */}}
{{- define "upgrade-gate.v1._takeover-name" -}}
{{- include "upgrade-gate.v1._name" (list .prefix "takeover-gate") -}}
{{- end -}}

{{/* Gives nothing unless this may be a takeover, and always under `helm template`. Takes config and the chart's context as root. */}}
{{- define "upgrade-gate.v1._is-takeover" -}}
{{- $config := .config -}}
{{- if not .root.Release.IsInstall -}}
  {{- /* Helm runs the retry of a failed install as an upgrade. */ -}}
  {{- $failed := lookup "batch/v1" "Job" $config.namespace (include "upgrade-gate.v1._takeover-name" $config) -}}
  {{- $revision := dig "metadata" "annotations" "upgrade-gate/revision" "" $failed -}}
  {{- if eq $revision (toString (sub .root.Release.Revision 1)) -}}retry{{- end -}}
{{- else if and $config.createRoles $config.bundle.footprint (not (include "upgrade-gate.v1._has-custom-footprint" $config)) -}}
  {{- /* Whoever grants the gate its lists may list too. */ -}}
  {{- include "upgrade-gate.v1._what-may-be-taken-over" $config -}}
{{- else if lookup "batch/v1" "Job" $config.namespace "" -}}
  {{- /* A forbidden lookup would fail the install, so assume the worst. Every installer lists Jobs, to wait for hooks. */ -}}
  unknown
{{- end -}}
{{- end -}}

{{/* Names the workloads and claims that may be this release's. A template cannot see the names of the chart's own claims. */}}
{{- define "upgrade-gate.v1._what-may-be-taken-over" -}}
{{- $config := . -}}
{{- range (include "upgrade-gate.v1._footprint-candidates" $config | fromJson).items -}}
  {{- $instance := get .labels "app.kubernetes.io/instance" -}}
  {{- $isOurs := or .isSelected (has $config.release (list $instance .podInstance)) (eq (base .release) $config.release) -}}
  {{- $isNobodys := and (not $instance) (eq .release "/") -}}
  {{- if or $isOurs (and $isNobodys (eq .group "claims")) -}}{{- println .name -}}{{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives the name and the advice of a takeover's gate, as JSON. Takes config. */}}
{{- define "upgrade-gate.v1._takeover-hold" -}}
{{- dict "name" (include "upgrade-gate.v1._takeover-name" .) "advice" (include "upgrade-gate.v1._takeover-advice" .) | toJson -}}
{{- end -}}

{{- define "upgrade-gate.v1._takeover-advice" -}}
{{- $job := include "upgrade-gate.v1._takeover-name" . -}}
{{- $kubectl := printf "kubectl -n %s delete" .namespace -}}
Do not uninstall {{ .release }}: Helm would delete the objects that were there before this install.
The failed Job {{ $job }} blocks that, so Helm may also report a failed uninstall.
Make Helm forget the failed install, which changes no workload. Then fix the problem and install again:
    {{ $kubectl }} secret -l 'owner=helm,name={{ .release }},status in (failed,uninstalling)' && {{ $kubectl }} job {{ $job }}
{{ end -}}
