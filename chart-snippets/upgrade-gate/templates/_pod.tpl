{{/* Gives one of our containers, as JSON. Takes config, name, command, and perhaps env and mounts. */}}
{{- define "upgrade-gate.v2._container" -}}
{{- $values := .config.values -}}
{{- include "upgrade-gate.v2._check-image" .config -}}
{{- /* No runAsUser: OpenShift assigns its own, and the image's USER is numeric. */ -}}
{{- $security := dict "runAsNonRoot" true "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true
  "capabilities" (dict "drop" (list "ALL")) "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- range $key, $value := $values.securityContext -}}{{- $_ := set $security $key $value -}}{{- end -}}
{{- $resources := dict "requests" (dict "cpu" "50m" "memory" "64Mi") "limits" (dict "cpu" "500m" "memory" "256Mi") -}}
{{- $token := include "upgrade-gate.v2._token-mount" . | fromYaml -}}
{{- $env := .env | default list -}}
{{- with pick $values "labels" "annotations" -}}
  {{- /* For what the program creates. Kubernetes reads $$ as $. */ -}}
  {{- $env = append $env (dict "name" "UPGRADE_GATE_METADATA" "value" (toJson . | replace "$" "$$")) -}}
{{- end -}}
{{- merge (dict
  "name" .name
  "command" .command
  "env" (concat $env ($values.env | default list))
  "volumeMounts" (append (.mounts | default list) $token)
  "resources" (.resources | default $values.resources | default $resources)
  "securityContext" $security
  "terminationMessagePolicy" "FallbackToLogsOnError") .config.image
  | toJson -}}
{{- end -}}

{{/* Fails on the image of an earlier release, which would miss what this library hands it. Takes config. */}}
{{- define "upgrade-gate.v2._check-image" -}}
{{- $name := base .image.image -}}
{{- $tag := splitList ":" $name | last -}}
{{- $own := include "upgrade-gate.v2._own-version" . -}}
{{- if and (regexMatch `^upgrade-gate(-helm)?:\d+\.\d+\.\d+$` $name) (semverCompare (print "<" $own) $tag) -}}
  {{- fail (printf "upgrade-gate: the image %s is older than the library, which needs %s. Remove its tag from the include or from the values under %s, or raise it." .image.image $own .valuesKey) -}}
{{- end -}}
{{- end -}}

{{/*
Renders a pod template. Takes config, account, spec, and perhaps annotations and mesh. The spec's own keys win over the operator's.
The token is a volume of ours, so it does not matter whether the account mounts one, and a task's container gets it only if asked.
*/}}
{{- define "upgrade-gate.v2._pod" -}}
{{- $values := .config.values -}}
{{- /* A mesh's sidecar would keep the Job from ending. An empty value from the operator removes an opt-out. */ -}}
{{- $metadata := dict
  "labels" (dict "app.kubernetes.io/name" "upgrade-gate" "sidecar.istio.io/inject" "false")
  "annotations" (merge (dict "linkerd.io/inject" "disabled") (.annotations | default dict)) -}}
{{- if .mesh -}}
  {{- /* A native sidecar starts before the init containers, and ends with the pod. */ -}}
  {{- $metadata = dict "labels" (omit $metadata.labels "sidecar.istio.io/inject")
    "annotations" (dict "sidecar.istio.io/nativeSidecar" "true" "config.alpha.linkerd.io/proxy-enable-native-sidecar" "true") -}}
{{- end -}}
{{- $metadata = merge $metadata (deepCopy (pick $values "labels" "annotations")) -}}
{{- if ($values.networkPolicy | default dict).enabled -}}{{- $_ := set $metadata.labels "upgrade-gate/release" .config.release -}}{{- end -}}
{{- range $field, $given := dict "labels" $values.podLabels "annotations" $values.podAnnotations -}}
  {{- range $key, $value := $given -}}
    {{- if not $value -}}
      {{- $_ := unset (get $metadata $field) $key -}}
    {{- else -}}
      {{- $_ := set (get $metadata $field) $key $value -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $spec := dict "restartPolicy" "Never" "serviceAccountName" .account "automountServiceAccountToken" false -}}
{{- range $key, $value := merge (dict "securityContext" $values.podSecurityContext)
  (pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" "hostNetwork" "dnsPolicy") -}}
  {{- if $value -}}{{- $_ := set $spec $key $value -}}{{- end -}}
{{- end -}}
{{- range $key, $value := .spec -}}{{- $_ := set $spec $key $value -}}{{- end -}}
{{- /* Each pod has containers of ours, so a task's own secrets must not replace those of our image. */ -}}
{{- with concat ($spec.imagePullSecrets | default list) .config.imagePullSecrets -}}{{- $_ := set $spec "imagePullSecrets" (uniq .) -}}{{- end -}}
{{- $_ := set $spec "volumes" (append ($spec.volumes | default list) (include "upgrade-gate.v2._token" . | fromYaml)) -}}
{{- toYaml (dict "metadata" $metadata "spec" $spec) -}}
{{- end -}}

{{/* Gives the mount of the account's token, as YAML. */}}
{{- define "upgrade-gate.v2._token-mount" -}}
{name: upgrade-gate-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end -}}

{{/* Gives the volume of that token, as YAML. */}}
{{- define "upgrade-gate.v2._token" -}}
name: upgrade-gate-token
projected:
  sources:
    - serviceAccountToken: {path: token, expirationSeconds: 3600}
    - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
    - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
{{- end -}}

{{/* Gives the variables for $(JOB) and $(JOB_UID) in a command. The labels without a prefix exist in every Kubernetes. */}}
{{- define "upgrade-gate.v2._job-env" -}}
- {name: JOB, valueFrom: {fieldRef: {fieldPath: "metadata.labels['job-name']"}}}
- {name: JOB_UID, valueFrom: {fieldRef: {fieldPath: "metadata.labels['controller-uid']"}}}
{{- end -}}

{{/* Lets our pods reach the API server where the network denies by default. Takes what _metadata takes. */}}
{{- define "upgrade-gate.v2._network-policy" -}}
{{- $settings := .config.values.networkPolicy | default dict -}}
{{- if and $settings.egress (not (kindIs "bool" $settings.enabled)) -}}
  {{- fail (printf "upgrade-gate: %s.networkPolicy.egress needs networkPolicy.enabled: true beside it." .config.valuesKey) -}}
{{- end -}}
{{- if $settings.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "upgrade-gate.v2._metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {upgrade-gate/release: {{ quote .config.release }}}
  policyTypes: [Egress]
  {{- if $settings.egress }}
  egress: {{- toYaml $settings.egress | nindent 4 }}
  {{- else }}
  {{- /* A chart cannot know the API server's address, only the ports that are usual for it. Some clusters name it by DNS. */}}
  egress:
    - ports: [{port: 443}, {port: 6443}, {port: 8443}, {port: 53}, {port: 53, protocol: UDP}]
  {{- end }}
{{- end }}
{{- end -}}
