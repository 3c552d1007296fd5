{{/*
A takeover is a first install over a product that runs already. If its gate fails, an uninstall of the failed release
would delete that product, and --atomic, Flux and Terraform each run one by themselves.

So a takeover's gate has a twin: a pre-delete Job with the same name and no work to do. A failed gate stays, so Helm
cannot create the twin, and the uninstall stops. A gate that passed is gone, and the twin completes without a pod.
*/}}

{{/* Not the usual gate's name, or a later refusal would block the uninstall of a takeover that succeeded. */}}
{{- define "upgrade-gate.v1._takeover-name" -}}
{{- include "upgrade-gate.v1._name" (list .prefix "takeover-gate") -}}
{{- end -}}

{{/* Takes g and the chart's context as root. Empty unless this may be a takeover, and always under `helm template`. */}}
{{- define "upgrade-gate.v1._is-takeover" -}}
{{- $g := .g -}}
{{- if not .root.Release.IsInstall -}}
  {{- /* Helm runs the retry of a failed install as an upgrade. */ -}}
  {{- $failed := lookup "batch/v1" "Job" $g.namespace (include "upgrade-gate.v1._takeover-name" $g) -}}
  {{- $revision := dig "metadata" "annotations" "upgrade-gate/revision" "" $failed -}}
  {{- if eq $revision (toString (sub .root.Release.Revision 1)) -}}retry{{- end -}}
{{- else if and $g.createRoles $g.bundle.footprint -}}
  {{- /* Whoever grants the gate its lists may list too. */ -}}
  {{- include "upgrade-gate.v1._running-workloads" $g -}}
{{- else if lookup "batch/v1" "Job" $g.namespace "" -}}
  {{- /* A forbidden lookup would fail the install, so assume the worst. Every installer lists Jobs, to wait for hooks. */ -}}
  unknown
{{- end -}}
{{- end -}}

{{/* The names of the workloads that the footprint selects, or that are labelled as this release's. */}}
{{- define "upgrade-gate.v1._running-workloads" -}}
{{- $g := . -}}
{{- range $entry := $g.bundle.footprint -}}
  {{- if include "upgrade-gate.v1._applies" (list $g $entry) -}}
    {{- $namespace := include "upgrade-gate.v1._namespace-of" (list $g $entry) -}}
    {{- $selector := include "upgrade-gate.v1._with-vars" (list $g $entry.selector) -}}
    {{- range $kind := list "Deployment" "StatefulSet" "DaemonSet" -}}
      {{- range $workload := (lookup "apps/v1" $kind $namespace "").items -}}
        {{- $labels := $workload.metadata.labels | default dict -}}
        {{- $selected := not (include "upgrade-gate.v1._unmet-terms" (list $selector $labels)) -}}
        {{- if or $selected (eq (get $labels "app.kubernetes.io/instance") $g.release) -}}
          {{- println $workload.metadata.name -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes a label selector and labels. Only terms that ask for a label are judged, so it errs towards a match. */}}
{{- define "upgrade-gate.v1._unmet-terms" -}}
{{- $labels := last . -}}
{{- range $term := regexFindAll `[^,(]+(\([^)]*\))?` (first .) -1 -}}
  {{- $words := regexFindAll `[^\s=(),]+` $term -1 -}}
  {{- $negative := regexMatch `[!<>]|\snotin[\s(]` $term -}}
  {{- if and $words (not $negative) -}}
    {{- $key := first $words -}}
    {{- $accepted := rest $words -}}
    {{- if not (hasKey $labels $key) -}}
      {{- $term -}}
    {{- else if and $accepted (not (has (get $labels $key) $accepted)) -}}
      {{- $term -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes the arguments of _hook-job for the usual gate, and renders a takeover's gate and its twin. */}}
{{- define "upgrade-gate.v1._takeover-jobs" -}}
{{- $g := .g -}}
{{- $name := include "upgrade-gate.v1._takeover-name" $g -}}
{{- $advise := `"$@" || { status=$?; echo; cat /etc/upgrade-gate/takeover.txt; exit $status; }` -}}
{{- $job := merge (dict "name" $name "wrapper" (list "sh" "-c" $advise "sh")
  "files" (dict "takeover.txt" (include "upgrade-gate.v1._takeover-advice" $g))) (omit . "g") -}}
{{- $gate := include "upgrade-gate.v1._hook-job" (set $job "g" $g) | fromYaml -}}
{{- $_ := set $gate.metadata.annotations "upgrade-gate/revision" $g.revision -}}

{{- /* Helm 4 applies where Helm 3 creates, and fails because a Job's completions cannot change. */ -}}
{{- $twin := deepCopy $gate -}}
{{- $_ := set $twin.spec "completions" 0 -}}
{{- $_ := set $twin.metadata "annotations" (dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "hook-succeeded") -}}
{{- /* Helm fills it in. Helm 4 gives hooks to post-renderers, and Kustomize rejects two objects with one name and namespace. */ -}}
{{- $_ := unset $twin.metadata "namespace" }}
---
{{ toYaml $gate }}
---
{{ toYaml $twin }}
{{- end -}}

{{- define "upgrade-gate.v1._takeover-advice" -}}
{{- $job := include "upgrade-gate.v1._takeover-name" . -}}
{{- $kubectl := printf "kubectl -n %s delete" .namespace -}}
Do not uninstall {{ .release }}: Helm would delete the objects that were there before this install.
The failed Job {{ $job }} blocks that, so Helm may also report a failed uninstall.
Make Helm forget the failed install, which changes no workload. Then fix the problem and install again:
    {{ $kubectl }} secret -l 'owner=helm,name={{ .release }},status in (failed,uninstalling)' && {{ $kubectl }} job {{ $job }}
{{ end -}}
