{{/*
A gate that fails leaves a failed release, and some tools answer that with an uninstall, which would delete the product.

So the gate has a hold: a pre-delete hook that creates a twin of the gate's Job, with the same name and no work to do.
A failed gate stays, so Helm cannot create the twin, and the uninstall stops. A gate that passed is gone, and the twin
completes without a pod.
*/}}

{{/* Renders a gate's Job with its hold. Takes the arguments of _hook-job, and advice to print if the gate fails. */}}
{{- define "upgrade-gate.v1._held-gate" -}}
{{- $config := .config -}}
{{- /* In a restored copy, the advice would name the namespace of the original. */ -}}
{{- $advise := printf `"$@" || { status=$?; [ "$UPGRADE_GATE_POD_NAMESPACE" != %s ] || { echo; cat /etc/upgrade-gate/advice.txt; }; exit $status; }` $config.namespace -}}
{{- $job := merge (dict "wrapper" (list "sh" "-c" $advise "sh") "files" (dict "advice.txt" .advice)) (omit . "config") -}}
{{- $gate := include "upgrade-gate.v1._hook-job" (set $job "config" $config) | fromYaml -}}
{{- $_ := set $gate.metadata.annotations "upgrade-gate/revision" $config.revision -}}
{{- range list $gate $gate.spec.template -}}
  {{- $_ := set .metadata.labels "upgrade-gate/gate" (include "upgrade-gate.v1._gate-label" $config) -}}
{{- end -}}

{{- /* The lowest weight, so that no clean-up hook of the vendor's runs first. */ -}}
{{- $hold := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-weight" "-2147483648" "helm.sh/hook-delete-policy" "hook-succeeded" }}
---
{{ toYaml $gate }}
{{- include "upgrade-gate.v1._twins" (dict "config" $config "suffix" "upgrade-hold" "annotations" $hold "gate" $gate "names" (list .name)) }}

{{- with .earlierGates -}}
  {{- /* Helm deletes these before it creates their twins. The new gate holds an uninstall from here on. */ -}}
  {{- $sweep := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-weight" (toString (sub $.weight 1))
    "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
  {{- include "upgrade-gate.v1._twins" (dict "config" $config "suffix" "upgrade-sweep" "annotations" $sweep "gate" $gate "names" .) }}
{{- end -}}
{{- end -}}

{{/*
Renders one hook that stands for twins of a gate's Job. Takes config, suffix, annotations, gate and the twins' names.
Helm creates the `items` of any object in its place. Kustomize leaves them alone, and so sees no two Jobs of one name.
*/}}
{{- define "upgrade-gate.v1._twins" -}}
{{- $twins := list -}}
{{- range .names -}}
  {{- $twin := deepCopy $.gate -}}
  {{- $_ := set $twin.metadata "name" . -}}
  {{- $_ := set $twin.metadata "annotations" ($.config.values.annotations | default dict) -}}
  {{- /* Helm 4 applies where Helm 3 creates, and fails because a Job's completions cannot change. */ -}}
  {{- $_ := set $twin.spec "completions" 0 -}}
  {{- /* Helm 3.14 deletes no hook once a later one has failed, and a twin that stayed would hold the next uninstall. */ -}}
  {{- $_ := set $twin.spec "ttlSecondsAfterFinished" 30 -}}
  {{- /* Helm stores each revision's hooks, so the twin goes without the bundle. */ -}}
  {{- $_ := set $twin.spec.template.metadata "annotations" (omit $twin.spec.template.metadata.annotations
    "upgrade-gate/bundle.yaml" "upgrade-gate/settings.json" "upgrade-gate/advice.txt") -}}
  {{- $twins = append $twins $twin -}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "upgrade-gate.v1._metadata" (set . "name" (include "upgrade-gate.v1._name" (list .config.prefix .suffix))) | nindent 2 }}
items: {{ toJson $twins }}
{{- end -}}

{{/* Gives the value of the label by which a release's held gates are found. Takes config. */}}
{{- define "upgrade-gate.v1._gate-label" -}}
{{- include "upgrade-gate.v1._name" (list .prefix "gate") | trimSuffix "-gate" -}}
{{- end -}}

{{/*
Gives the name and the advice of a held gate under `guard`, and the earlier gates that still stand, as JSON. Takes config
and the namespace's Jobs. No two revisions share a name, or a refusal would hold the uninstall of a healthy one.
*/}}
{{- define "upgrade-gate.v1._guards-hold" -}}
{{- $config := first . -}}
{{- $earlier := list -}}
{{- $seed := $config.revision -}}
{{- range (last .).items -}}
  {{- if eq (dig "metadata" "labels" "upgrade-gate/gate" "" .) (include "upgrade-gate.v1._gate-label" $config) -}}
    {{- $earlier = append $earlier .metadata.name -}}
    {{- /* Helm uses a revision's number again once its record is deleted. */ -}}
    {{- $seed = print $seed .metadata.uid -}}
  {{- end -}}
{{- end -}}
{{- $version := regexReplaceAll `[^a-z0-9]+` (include "upgrade-gate.v1._version" $config | splitList "+" | first | lower) "-" | trunc 16 | trimAll "-" -}}
{{- $name := include "upgrade-gate.v1._name" (list $config.prefix (printf "gate-%s-%s" $version (sha256sum $seed | trunc 6))) -}}
{{- dict "name" $name "earlierGates" $earlier "advice" (include "upgrade-gate.v1._guards-advice" (list $config $name)) | toJson -}}
{{- end -}}

{{- define "upgrade-gate.v1._guards-advice" -}}
{{- $config := first . -}}
Do not uninstall {{ $config.release }}. Fix the problem, then upgrade again.
The failed Job {{ last . }} blocks an uninstall, so a tool that tries one reports that this Job already exists.
In that case, first stop the tool from trying: under k3s and RKE2, set `failurePolicy: abort` in the HelmChart.
Then make Helm forget the failed revisions, which changes no workload:
    kubectl -n {{ $config.namespace }} delete secret -l 'owner=helm,name={{ $config.release }},status in (failed,uninstalling)'
Delete that Job only if you want the next uninstall to delete {{ $config.release }} and its volume claims.
{{ end -}}
