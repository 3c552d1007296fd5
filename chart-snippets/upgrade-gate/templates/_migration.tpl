{{/*
A Job that runs a container of any image and reports its start and its completion.
The task is an init container between two of ours, so its image needs no shell and no client.
*/}}
{{- define "upgrade-gate.v1.migration" -}}
{{- $g := include "upgrade-gate.v1._context-of" (list "migration" .) | fromJson -}}
{{- $args := $g.args -}}
{{- $id := required "upgrade-gate.v1.migration: pass the migration's \"id\"" $args.id -}}
{{- $task := merge (dict) (required "upgrade-gate.v1.migration: pass the task's \"container\"" $args.container) (dict "name" "task") -}}
{{- $prefix := printf "%s-%s" $g.prefix (regexReplaceAll "[^a-z0-9]+" (lower $id) "-") -}}
{{- $receiptNamespace := $args.receiptNamespace | default $g.namespace -}}

{{- $jobHook := dict -}}
{{- $accountHook := dict -}}
{{- with $args.hook -}}
  {{- include "upgrade-gate.v1._check-events" (list "migration" .) -}}
  {{- $weight := $args.hookWeight | default 0 | int -}}
  {{- $common := dict "helm.sh/hook" . "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
  {{- $jobHook = merge (dict "helm.sh/hook-weight" (toString $weight)) $common -}}
  {{- $accountHook = merge (dict "helm.sh/hook-weight" (toString (sub $weight 1))) $common -}}
{{- end -}}

{{- /* Never the gate's account: every upgrade re-creates that one, which voids the tokens of running pods. */ -}}
{{- $account := $args.serviceAccountName -}}
{{- if not $account -}}
  {{- if ne $receiptNamespace $g.namespace -}}
    {{- fail "upgrade-gate.v1.migration: to report to another namespace, pass a \"serviceAccountName\" that is listed in upgradeGate.reporters there." -}}
  {{- end -}}
  {{- $name := include "upgrade-gate.v1._name" (list $prefix "task") -}}
  {{- $account = $g.values.serviceAccountName | default $name -}}
  {{- include "upgrade-gate.v1._account" (dict "g" $g "name" $name "annotations" $accountHook
    "rules" (list (include "upgrade-gate.v1._receipt-rule" $g | fromJson))) }}
{{- end -}}

{{- $flags := list $id (print "--instance=" $g.instance) (print "--namespace=" $receiptNamespace) "--timeout=5m" -}}
{{- $start := include "upgrade-gate.v1._container" (dict "g" $g "name" "report-start"
  "env" (include "upgrade-gate.v1._job-env" . | fromYamlArray)
  "command" (concat (list "stack-receipt" "migration" "start") $flags
    (list (print "--deadline=" ($args.deadline | default "24h")) (printf "--job=%s/$(JOB)" $g.namespace)))) | fromJson -}}
{{- $complete := include "upgrade-gate.v1._container" (dict "g" $g "name" "report-complete"
  "command" (concat (list "stack-receipt" "migration" "complete") $flags)) | fromJson -}}
{{- $pod := $args.pod | default dict -}}
{{- if or $pod.containers ($args.job | default dict).template -}}
  {{- fail "upgrade-gate.v1.migration: the library writes pod.containers and job.template. Pass the task as \"container\", and the pod's other fields as \"pod\"." -}}
{{- end -}}
{{- $_ := set $pod "initContainers" (concat ($pod.initContainers | default list) (list $start $task)) -}}
{{- $_ := set $pod "containers" (list $complete) -}}
{{- $template := include "upgrade-gate.v1._pod" (dict "g" $g "account" $account "spec" $pod) -}}
{{- $spec := $args.job | default dict -}}
{{- /* A Job's spec cannot change, so a changed one needs a new name. */ -}}
{{- $suffix := ternary (print $template (toJson $spec) | sha256sum | trunc 8) "task" (empty $args.hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "upgrade-gate.v1._metadata" (dict "g" $g "name" (include "upgrade-gate.v1._name" (list $prefix $suffix)) "annotations" $jobHook) | nindent 2 }}
spec:
  {{- with $spec }}{{ toYaml . | nindent 2 }}{{ end }}
  template: {{- $template | nindent 4 }}
{{- end -}}
