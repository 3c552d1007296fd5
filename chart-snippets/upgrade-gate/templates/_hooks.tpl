{{/* The release, with what only the running Helm knows. Takes what the public templates take. */}}
{{- define "upgrade-gate.v1._hook-context" -}}
{{- $g := include "upgrade-gate.v1._release" . | fromJson -}}
{{- $root := .context | default . -}}
{{- /* Only the helm program is built with its commit. One that embeds Helm shows no hook log, and Flux crashes when asked for one. */ -}}
{{- $_ := set $g "showsLogs" (not (empty $root.Capabilities.HelmVersion.GitCommit)) -}}
{{- $_ := set $g "chart" $root.Chart.Name -}}
{{- /* A stack has no marker: its members are what is observed. */ -}}
{{- $_ := set $g "marker" (ternary "" (print $g.prefix "-upgrade-marker") (not (empty $g.args.ofStack))) -}}
{{- toJson $g -}}
{{- end -}}

{{/* Takes g, and perhaps takeover. */}}
{{- define "upgrade-gate.v1._gate" -}}
{{- $g := .g -}}
{{- $name := include "upgrade-gate.v1._name" (list $g.prefix "upgrade-gate") -}}
{{- $reads := include "upgrade-gate.v1._reads" $g | fromJson -}}
{{- $rules := list (include "upgrade-gate.v1._receipt-rule" $g | fromJson)
  (dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create")) -}}
{{- $events := list "pre-install" "pre-upgrade" -}}
{{- if $g.rollback -}}{{- $events = append $events "pre-rollback" -}}{{- end -}}
{{- /* If these cannot be created there is no failed gate to stop the uninstall, so they must stop it themselves. */ -}}
{{- if .takeover -}}{{- $events = append $events "pre-delete" -}}{{- end -}}
{{- /* Hooks too, since a pre-install hook can use nothing else of the chart. */ -}}
{{- include "upgrade-gate.v1._account" (dict "g" $g "name" $name "rules" (concat $rules $reads.near) "clusterRules" $reads.far
  "annotations" (dict
    "helm.sh/hook" (join "," $events)
    "helm.sh/hook-weight" "-10001"
    "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed")) }}

{{- $flags := list "--begin" "--termination-log=/dev/termination-log" "--event-for=$(JOB)/$(JOB_UID)" -}}
{{- /* Only the rollback gate needs the revision, and it makes every rendering differ from the last. */ -}}
{{- if $g.rollback -}}{{- $flags = append $flags (print "--revision=" $g.revision) -}}{{- end -}}
{{- $job := dict "g" $g "account" $name "weight" "-10000" "program" (list "stack-preflight" "check") -}}
{{- $template := ternary "upgrade-gate.v1._hook-job" "upgrade-gate.v1._takeover-jobs" (empty .takeover) -}}
{{- include $template (merge (dict "name" $name "events" "pre-install,pre-upgrade" "flags" $flags
  "settings" (include "upgrade-gate.v1._operator-settings" $g | fromJson)) $job) }}
{{- if $g.rollback }}
{{- /* No waivers from values: a rollback would replay those of the old revision. */ -}}
{{- include "upgrade-gate.v1._hook-job" (merge (dict "name" (include "upgrade-gate.v1._name" (list $g.prefix "rollback-gate"))
  "events" "pre-rollback" "flags" (append $flags "--rollback")) $job) }}
{{- end }}
{{- end -}}

{{- define "upgrade-gate.v1._writer" -}}
{{- $g := . -}}
{{- $name := include "upgrade-gate.v1._name" (list $g.prefix "upgrade-writer") -}}
{{- include "upgrade-gate.v1._account" (dict "g" $g "name" $name "rules" (list (include "upgrade-gate.v1._receipt-rule" $g | fromJson))) }}
{{- include "upgrade-gate.v1._hook-job" (dict "g" $g "name" $name "account" $name "weight" "10000"
  "events" (ternary "post-install,post-upgrade,post-rollback" "post-install,post-upgrade" $g.rollback)
  "program" (list "stack-receipt" "write") "flags" (list "--best-effort")) }}
{{- if $g.marker }}{{ include "upgrade-gate.v1._marker" $g }}{{ end }}
{{- end -}}

{{/* An ordinary object, so that it is applied on every path, even one that runs no hook. */}}
{{- define "upgrade-gate.v1._marker" -}}
{{- $irreversible := list -}}
{{- range .bundle.migrations -}}
  {{- if and (kindIs "map" .) (eq (toString .irreversible) "true") -}}{{- $irreversible = append $irreversible (toString .id) -}}{{- end -}}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "upgrade-gate.v1._metadata" (dict "g" . "name" .marker) | nindent 2 }}
data:
  version: {{ include "upgrade-gate.v1._version" . | quote }}
  {{- with dig "downgrade" "" (.bundle.policy | default dict) }}
  downgrade: {{ quote . }}
  {{- end }}
  {{- with $irreversible }}
  irreversible: {{ join " " . | quote }}
  {{- end }}
{{- end -}}

{{- define "upgrade-gate.v1._operator-settings" -}}
{{- toJson (set (pick .values "waivers" "adopt" "windows") "valuesKey" .valuesKey) -}}
{{- end -}}

{{/* Takes g, name, account, events, weight, program, flags, and perhaps settings, more files and a wrapper for the command. */}}
{{- define "upgrade-gate.v1._hook-job" -}}
{{- $g := .g -}}
{{- $timeout := $g.values.timeoutSeconds | default 60 | int -}}
{{- $command := concat (.wrapper | default list) .program (list "/etc/upgrade-gate/bundle.yaml" "--settings=/etc/upgrade-gate/settings.json"
  (print "--instance=" $g.instance) (print "--namespace=" $g.namespace) (print "--release=" $g.release)
  (print "--by=helm/" $g.release) (print "--timeout=" $timeout)) .flags -}}
{{- with $g.version -}}{{- $command = append $command (print "--stack-version=" .) -}}{{- end -}}
{{- /* Files, because Kubernetes would expand $(NAME) in an argument or a variable. */ -}}
{{- $files := dict "bundle.yaml" $g.text "settings.json" (toJson (merge (dict "vars" $g.vars) (.settings | default dict))) -}}
{{- $annotations := dict -}}
{{- $items := list -}}
{{- range $file, $content := merge $files (.files | default dict) -}}
  {{- $_ := set $annotations (print "upgrade-gate/" $file) $content -}}
  {{- $items = append $items (dict "path" $file "fieldRef" (dict "fieldPath" (printf "metadata.annotations['upgrade-gate/%s']" $file))) -}}
{{- end -}}
{{- /* A failed Job stays to be read. A finished one goes, or Helm 4 could take it for the next. */ -}}
{{- $hook := dict "helm.sh/hook" .events "helm.sh/hook-weight" .weight "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
{{- if $g.showsLogs -}}{{- $_ := set $hook "helm.sh/hook-output-log-policy" "hook-failed,hook-succeeded" -}}{{- end -}}
{{- /* Variables, because a vendor may pin an older image, which would reject a flag that it does not know. */ -}}
{{- $env := include "upgrade-gate.v1._job-env" . | fromYamlArray -}}
{{- range $name, $value := dict "MARKER" $g.marker "CHART" $g.chart "GATED" (ternary "" "true" (empty $g.gated)) -}}
  {{- $env = append $env (dict "name" (print "UPGRADE_GATE_" $name) "value" $value) -}}
{{- end -}}
{{- $container := include "upgrade-gate.v1._container" (dict "g" $g "name" (first .program) "command" $command "env" $env
  "mounts" (list (dict "name" "input" "mountPath" "/etc/upgrade-gate" "readOnly" true))) | fromJson }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "upgrade-gate.v1._metadata" (dict "g" $g "name" .name "annotations" $hook) | nindent 2 }}
spec:
  {{- /* By default below Helm's five minutes, so that the Job fails before Helm gives up on it. */}}
  activeDeadlineSeconds: {{ $g.values.activeDeadlineSeconds | default (add $timeout 180) | int }}
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailJob
        onExitCodes: {containerName: {{ $container.name }}, operator: In, values: [1, 2, 3]}
  template:
    {{- include "upgrade-gate.v1._pod" (dict "g" $g "account" ($g.values.serviceAccountName | default .account) "annotations" $annotations
      "spec" (dict "containers" (list $container) "volumes" (list (dict "name" "input" "downwardAPI" (dict "items" $items))))) | nindent 4 }}
{{- end -}}
