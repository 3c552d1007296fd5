{{- $text := .Files.Get "bundle.yaml" }}
{{- $bundle := fromYaml $text }}
{{- with $bundle.Error }}{{ fail (print "bundle.yaml is not valid YAML: " .) }}{{ end }}

{{- $values := dict "bundle" $text "version" .Chart.Version "vars" .Values.vars "upgradeGate" .Values.upgradeGate }}
{{- $both := dict "root" . "namespace" .Values.namespace "version" .Values.upgradeGateVersion "values" $values "needsHooks" true }}
{{- include "application" (merge (dict "name" (print $bundle.stack "-gate") "chart" "stack-gate" "wave" "-1") $both) }}
{{- include "application" (merge (dict "name" (print $bundle.stack "-receipt") "chart" "stack-receipt" "wave" "100") $both) }}

{{- $vars := deepCopy ($bundle.vars | default dict) }}
{{- range $name, $value := .Values.vars }}{{ $_ := set $vars $name $value }}{{ end }}
{{- $json := toJson $bundle.releases }}
{{- range $name, $value := $vars }}{{ $json = replace (printf "${%s}" $name) (toString $value) $json }}{{ end }}
{{- $json = replace "${namespace}" .Values.namespace $json }}

{{- $unused := deepCopy .Values.members }}
{{- range fromJsonArray $json }}
  {{- $member := get $.Values.members .name | default dict }}
  {{- $_ := unset $unused .name }}
  {{- $wave := dig "wave" 1 $member | int }}
  {{- if or (lt $wave 1) (gt $wave 99) }}
    {{- fail (printf "members.%s.wave must be from 1 to 99, to lie between the gate and the writer." .name) }}
  {{- end }}
  {{- if or (not .when) (eq (get $vars (.when | default "") | toString | lower) "true") }}
    {{- include "application" (dict "root" $ "name" .name "namespace" (.namespace | default $.Values.namespace)
      "chart" (.chart | default .name) "version" (.version | default $.Chart.Version) "wave" $wave "values" $member.values) }}
  {{- end }}
{{- end }}
{{- range keys $unused }}
  {{- fail (printf "members.%s is not among the releases of bundle.yaml. Correct its name, or remove it." .) }}
{{- end }}
