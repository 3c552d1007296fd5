{{/*
The modes. Under `warn` the precheck and the gate let every move through. Under `off` there is only the marker.
The marker states the mode, and a rollback's gate obeys the one that it finds.
*/}}

{{/* For a chart's NOTES.txt. It is empty under `enforce`. It prints what the gate's template has noted. */}}
{{- define "upgrade-gate.v1.notes" -}}
{{- $root := .context | default . -}}
{{- $_ := set $root.Release (print "upgrade-gate/printed/" $root.Template.BasePath) true -}}
{{- range $key, $note := $root.Release -}}
  {{- if hasPrefix "upgrade-gate/notes/" $key -}}{{- println $note -}}{{- end -}}
{{- end -}}
{{- end -}}

{{/* Adds a line to the notes. Takes config, the chart's context and the line. All charts of a release share .Release. */}}
{{- define "upgrade-gate.v1._note" -}}
{{- $release := (index . 1).Release -}}
{{- $key := print "upgrade-gate/notes/" (first .).prefix -}}
{{- $_ := set $release $key (list (get $release $key) (last .) | compact | join "\n") -}}
{{- end -}}

{{/* Says in the notes that nothing is refused. Takes config and the chart's context. */}}
{{- define "upgrade-gate.v1._note-mode" -}}
{{- $config := first . -}}
{{- if hasKey (last .).Release (print "upgrade-gate/printed/" (last .).Template.BasePath) -}}
  {{- /* Helm renders a chart's files in the reverse order of their names. */ -}}
  {{- fail (printf "upgrade-gate.v1.notes: Helm renders it before %s, so it would print nothing. Give that file a name that starts with a lower-case letter." (last .).Template.Name) -}}
{{- end -}}
{{- $line := printf "The upgrade gate of %s is in the mode %s, so it refuses nothing. To turn it on, add %s.mode=enforce to your other values."
  $config.bundle.stack $config.mode $config.valuesKey -}}
{{- if and (eq $config.mode "warn") (not $config.isAlone) -}}
  {{- $line = printf "%s\nThis shows what the gate would have refused:\n  kubectl -n %s get events --field-selector reason=UpgradeWouldBeRefused" $line $config.namespace -}}
{{- end -}}
{{- if ne $config.mode "enforce" -}}{{- include "upgrade-gate.v1._note" (append . $line) -}}{{- end -}}
{{- end -}}

{{/* Fails if the lock is wanted or in force under another mode than `enforce`. Takes config, with the receipt. */}}
{{- define "upgrade-gate.v1._check-mode-allows-lock" -}}
{{- if and (ne .mode "enforce") .receipt.lock -}}
  {{- $policy := printf "kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy upgrade-gate.%s.%s --ignore-not-found" .namespace .instance -}}
  {{- $record := printf `kubectl -n %s patch configmap %s-upgrade-receipt --type merge -p '{"data":{"lock":null}}'` .namespace .instance -}}
  {{- fail (printf "upgrade-gate: the lock is on, and it needs the mode enforce. Lift it with `%s && %s`. Then upgrade with `--set %s.mode=%s,%s.lock.enabled=false`."
    $policy $record .valuesKey .mode .valuesKey) -}}
{{- else if and (ne .mode "enforce") (eq .lock "on") -}}
  {{- fail (printf "upgrade-gate: the lock needs the mode enforce, and the mode is %s. Set %s.lock.enabled=false too." .mode .valuesKey) -}}
{{- end -}}
{{- end -}}
