{{/* What a template can see of the receipt and the marker. With no cluster to ask, it sees neither. */}}

{{/* Takes a namespace and an instance. Gives the receipt's keys, as JSON. */}}
{{- define "upgrade-gate.v1._receipt-data" -}}
{{- (lookup "v1" "ConfigMap" (first .) (print (last .) "-upgrade-receipt")).data | default dict | toJson -}}
{{- end -}}

{{/* Takes the receipt's keys and a migration's id. */}}
{{- define "upgrade-gate.v1._task-state" -}}
{{- $report := get (first .) (print "migration." (last .)) | trim -}}
{{- if hasPrefix "{" $report -}}{{- $report = (fromJson $report).state | toString -}}{{- end -}}
{{- lower $report -}}
{{- end -}}

{{/* Takes a namespace, a marker's name and a version. Empty unless the marker is there, with that version. */}}
{{- define "upgrade-gate.v1._marker-is" -}}
{{- $said := dig "data" "version" "" (lookup "v1" "ConfigMap" (index . 0) (index . 1)) -}}
{{- if and $said (eq (include "upgrade-gate.v1._version-key" $said) (include "upgrade-gate.v1._version-key" (last .))) -}}true{{- end -}}
{{- end -}}
