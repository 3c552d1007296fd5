{{/* The words of the precheck. A refusal is one line, because some tools fold an error or show only its start. */}}

{{/* Gives the refusal and its codes, as JSON. Takes the move and its findings. */}}
{{- define "upgrade-gate.v2._refusal" -}}
{{- $move := first . -}}
{{- $findings := last . -}}
{{- $hidesRoute := false -}}
{{- range $findings -}}{{- $hidesRoute = or $hidesRoute .hidesRoute -}}{{- end -}}
{{- $shown := list -}}
{{- $codes := list -}}
{{- range $findings -}}
  {{- if not (and $hidesRoute .end) -}}
    {{- $shown = append $shown . -}}
    {{- $codes = append $codes .code | uniq -}}
  {{- end -}}
{{- end -}}

{{- $next := include "upgrade-gate.v2._next-finding" $findings | fromJson -}}
{{- $summary := $next.summary -}}
{{- if not (has $next $shown) -}}{{- $summary = printf "%s, and also %s" (first $shown).summary $summary -}}{{- end -}}
{{- $product := print $move.config.bundle.stack (ternary "" " app version" (empty $move.config.isAppVersion)) -}}
{{- $unnamed := get (dict "fresh" "(fresh install)" "unversioned" "(no receipt)" "doubt" "(version unknown)") $move.baseline.case -}}
{{- $advice := print (include "upgrade-gate.v2._next-step" (list $move $next $findings)) (include "upgrade-gate.v2._hints" (list $move $next)) | replace "\n" " " | trim -}}
{{- $line := printf "REFUSED: %s %s -> %s %s [%s]. No workload was changed. %s"
  $product ($move.baseline.lowest | default $unnamed) $move.targetName $summary (join ", " $codes) $advice -}}
{{- dict "refusal" (include "upgrade-gate.v2._versions-as-written" $line) "codes" $codes | toJson -}}
{{- end -}}

{{/* Gives the finding to act on first, as JSON. Takes the findings. Manual work comes last, once nothing else is in the way. */}}
{{- define "upgrade-gate.v2._next-finding" -}}
{{- $urgent := dict -}}
{{- $closedRange := dict -}}
{{- $lowestRange := dict -}}
{{- $withAdvice := dict -}}
{{- range . -}}
  {{- if .comesFirst -}}
    {{- $urgent = $urgent | default . -}}
  {{- else if .isClosed -}}
    {{- $closedRange = $closedRange | default . -}}
  {{- else if not .end -}}
    {{- if .advice -}}{{- $withAdvice = $withAdvice | default . -}}{{- end -}}
  {{- else if or (not $lowestRange) (lt .end $lowestRange.end) -}}
    {{- $lowestRange = . -}}
  {{- end -}}
{{- end -}}
{{- coalesce $urgent $closedRange $lowestRange $withAdvice (first .) | toJson -}}
{{- end -}}

{{/* Says what to do next. Takes the move, the finding to act on, and all findings. */}}
{{- define "upgrade-gate.v2._next-step" -}}
{{- $move := first . -}}
{{- $next := index . 1 -}}
{{- $baseline := $move.baseline -}}
{{- if not $next.advice -}}
  Do the manual work that the vendor describes{{ with $next.url }} (see {{ . }} ){{ end }}.
  {{- printf " Once it is done, add %s to the upgrade." (include "upgrade-gate.v2._waiver-flag" (list $move (last .))) -}}
{{- else if and $next.end $baseline.lowest (ne $baseline.lowest $baseline.highest) -}}
  {{- /* A hop could lie below what is running, so the unfinished move must end first. */ -}}
  {{- $again := ternary $baseline.lowest $baseline.highest (eq $move.highest $move.target) -}}
  Anything from {{ $baseline.lowest }} to {{ $baseline.highest }} may be running. Apply {{ $again }} again first, with hooks.
{{- else if and $next.end $baseline.isAdopted (not $next.isClosed) -}}
  {{ $next.advice }} Give that upgrade the same adoption. If its chart has no gate, adopt its version in the upgrade after it.
{{- else -}}
  {{ trim $next.advice }}
{{- end -}}
{{- end -}}

{{/* Gives the sentences that may follow that, each on a new line. Takes the move and the finding to act on. */}}
{{- define "upgrade-gate.v2._hints" -}}
{{- $move := first . -}}
{{- $config := $move.config -}}
{{- $cluster := $config.cluster -}}
{{- $skipsUnlistedLine := and (has (last .).code (list "major-skipped" "minor-skipped")) (not $move.policy.lines) -}}
{{- if and $skipsUnlistedLine (gt (sub (include "upgrade-gate.v2._major" $move.target) (include "upgrade-gate.v2._major" $move.floor)) 50) }}
If most of the majors between were never released, the vendor must list the others in policy.lines.
{{- end }}
{{- $isEmpty := and $cluster.footprint (not (or $cluster.marker $cluster.footprint.workloads $cluster.footprint.claims)) -}}
{{- if and (not $move.baseline.isOfRecords) (or $cluster.receipt.version $cluster.receipt.attempt) $isEmpty }}
If nothing is installed and the data is gone, start over with `kubectl -n {{ $config.namespace }} delete configmap {{ $config.instance }}-upgrade-receipt`.
{{- else if $move.baseline.isUninstalled }}
If nothing is installed and the data is gone, start over with `kubectl -n {{ $config.namespace }} delete configmap {{ $config.finishedName }}`.
{{- end }}
{{- range (include "upgrade-gate.v2._waivers-in-values" $move | fromJson).spent }}
Your waiver of {{ .code }} has served an earlier move. If it holds for this one too, give it a new reason.
{{- end }}
{{- with $config.modeExpiry }}
{{ . }}
{{- end }}
{{- if $config.isAppVersion }}
These are app versions, not chart versions. `helm search repo {{ $config.chart }} --versions` lists the chart that has each.
If your values set the image's tag, change that too.
{{- end }}
{{- end -}}

{{/* Names the releases of a range, as in "the latest 2.x (not 2.3.1)". Takes the move, and the range's start and end. */}}
{{- define "upgrade-gate.v2._hop" -}}
{{- $atLeast := index . 1 -}}
{{- $below := index . 2 -}}
{{- $start := include "upgrade-gate.v2._version-name" $atLeast -}}
{{- $numbers := splitList "." $start -}}
{{- $name := print "release below " (include "upgrade-gate.v2._version-name" $below) -}}
{{- if eq $below (include "upgrade-gate.v2._version-next" (list "minor" $atLeast)) -}}
  {{- $name = printf "%s.%s.x" (index $numbers 0) (index $numbers 1) -}}
{{- else if eq $below (include "upgrade-gate.v2._version-next" (list "major" $atLeast)) -}}
  {{- $name = printf "%s.x" (index $numbers 0) -}}
{{- end -}}
{{- $terms := list -}}
{{- $isAppVersion := (first .).config.isAppVersion -}}
{{- $span := include "upgrade-gate.v2._first-to-last" (list $start (include "upgrade-gate.v2._version-name" $below)) -}}
{{- if and $isAppVersion $span (not (hasSuffix "x" $name)) -}}
  {{- $name = $span -}}
{{- else if not (has $start (list (replace "x" "0" $name) (replace "x" "0.0" $name))) -}}
  {{- $terms = list (print $start " or later") -}}
{{- end -}}
{{- range (first .).blocked -}}
  {{- $key := include "upgrade-gate.v2._version-key" .version -}}
  {{- $isInRange := ge $key $atLeast -}}
  {{- with .through -}}{{- $isInRange = gt (include "upgrade-gate.v2._version-past" .) $atLeast -}}{{- end -}}
  {{- if and $isInRange (lt $key $below) -}}{{- $terms = append $terms (list .version .through | compact | join " to " | print "not ") -}}{{- end -}}
{{- end -}}
{{- if $isAppVersion }}the newest chart with app version {{ end -}}
{{- if eq $below (include "upgrade-gate.v2._version-successor" $atLeast) -}}
  {{ $start }}
{{- else -}}
  {{ ternary (print "the latest " $name) (trimPrefix "release " $name) (empty $isAppVersion) }}{{ with uniq $terms }} ({{ join ", " . }}){{ end }}
{{- end -}}
{{- end -}}

{{/* Gives words such as "2.9.x to 2.10.x", or nothing if the last version has no plain name. Takes the first version and the one past the last. */}}
{{- define "upgrade-gate.v2._first-to-last" -}}
{{- if regexMatch `^\d+\.\d+\.\d+$` (last .) -}}
  {{- $end := semver (last .) -}}
  {{- $first := regexReplaceAll `^(\d+\.\d+)\.0$` (first .) "${1}.x" -}}
  {{- if $end.Patch -}}
    {{- printf "%s to %d.%d.%d" (first .) $end.Major $end.Minor (sub $end.Patch 1) -}}
  {{- else if $end.Minor -}}
    {{- printf "%s to %d.%d.x" $first $end.Major (sub $end.Minor 1) -}}
  {{- else -}}
    {{- printf "%s to %d.x" (replace ".0.x" ".x" $first) (sub $end.Major 1) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Says how to get the installed version to run. Takes the move, the finding, and the end of the range that the move leaves. */}}
{{- define "upgrade-gate.v2._how-to-roll-out" -}}
{{- $move := first . -}}
{{- $installed := $move.baseline.lowest | default $move.baseline.highest -}}
{{- $workload := first $move.unfinished -}}
{{- range $move.unfinished -}}{{- if .inFailedRevision -}}{{- $workload = . -}}{{- end -}}{{- end -}}
{{ $workload.kind }} {{ $workload.namespace }}/{{ $workload.name }} {{ $workload.lag }}, and {{ $installed }} may prepare data that {{ $move.targetName }} needs.
{{- if $workload.inFailedRevision }}
Apply {{ $installed }} again, or a later release below {{ include "upgrade-gate.v2._version-name" (last .) }}, until Helm says that it is deployed.
{{- else }}
Wait for the rollout. If it is stuck, find the cause with `kubectl -n {{ $workload.namespace }} describe {{ lower $workload.kind }} {{ $workload.name }}` and remove it, or install a patch of that version.
{{- if ne $workload.kind "Deployment" }}
A StatefulSet does not replace a stuck pod, and under OnDelete nothing replaces an old one. Delete such pods, and lower any partition to 0.
{{- end }}
{{- end }}
If you know that {{ $installed }} has run here, add {{ include "upgrade-gate.v2._waiver-flag" (list $move (list (index . 1))) }} to the upgrade.
{{- end -}}

{{/* Gives the refusal of a restored copy. Takes config. Nothing tells a template which namespace the copy is in. */}}
{{- define "upgrade-gate.v2._refusal-of-a-copy" -}}
{{- list
  (printf "REFUSED: the release %s is a copy: Helm's record of it names the namespace %s, which has other revisions. No workload was changed." .release .namespace)
  (printf "Do not upgrade, uninstall or roll back the copy, because Helm would change objects in %s." .namespace)
  (printf "Save its values with `helm get values %s -n NAMESPACE_OF_THE_COPY -o yaml > %s-values.yaml`." .release .release)
  (printf "Make Helm forget the copied revisions with `kubectl -n NAMESPACE_OF_THE_COPY delete secret,configmap --selector owner=helm,name=%s`." .release)
  (printf "Install the version that runs there with `helm install %s CHART -n NAMESPACE_OF_THE_COPY -f %s-values.yaml --take-ownership`, and then upgrade as usual." .release .release)
  "This needs Helm 3.17 or later. With Helm 4, add --force-conflicts to both."
  | join " " -}}
{{- end -}}

{{/* Says how to state the installed version. Takes the move. */}}
{{- define "upgrade-gate.v2._how-to-adopt" -}}
{{- $config := .config -}}
{{- $flag := include "upgrade-gate.v2._adoption-flag" (list . (.baseline.highest | default "INSTALLED_VERSION")) -}}
{{- if .baseline.highest -}}
  if this cluster reached {{ .baseline.highest }} by allowed steps, add {{ $flag }} to the upgrade.
{{- else if hasPrefix "PersistentVolumeClaim" (.baseline.found | default "") -}}
  {{- /* No workload runs, so Helm may have no history. */ -}}
  find which version of {{ $config.bundle.stack }} last used that claim, and add {{ $flag }} to the upgrade. To start with no data instead, install in another namespace.
{{- else if or $config.isSubchart (not $config.markerName) -}}
  {{- /* Helm's history has the version of another chart, or not the stack's. */ -}}
  find which version of {{ $config.bundle.stack }} runs, and add {{ $flag }} to the upgrade.
{{- else -}}
  find {{ if $config.isAppVersion }}your image tag or, if you set none, the APP VERSION{{ else }}the version{{ end }} of the deployed revision with `helm history {{ $config.release }} -n {{ $config.namespace }}`, and add {{ $flag }} to the upgrade.
{{- end -}}
{{- end -}}

{{/* Says how to get a migration complete. Takes move, id, state and perhaps job and onlyBelow. It cannot see what became of that Job. */}}
{{- define "upgrade-gate.v2._how-to-finish" -}}
{{- $config := .move.config -}}
{{- $kubectl := print "kubectl -n " $config.namespace -}}
{{- $receipt := printf "configmap %s-upgrade-receipt" $config.instance -}}
{{- $again := printf "apply %s again" (.move.baseline.lowest | default "the installed version") -}}
{{- if .move.baseline.isAdopted -}}{{- $again = print $again ", with the same adoption" -}}{{- end -}}
{{- with .onlyBelow -}}{{- $again = print "install the latest release below " . -}}{{- end -}}
{{- $job := regexFind `^[-a-z0-9]+/[-.a-z0-9]+$` (toString .job) -}}
{{- if $job -}}
  {{- $again = printf "run `kubectl -n %s delete job %s --ignore-not-found` and %s" (dir $job) (base $job) $again -}}
{{- else if ne .state "pending" -}}
  {{- $again = print "delete its Job and " $again -}}
{{- end -}}

{{- if eq .state "running" -}}
{{ .id }} is running. Wait until `{{ $kubectl }} get {{ $receipt }} -o 'jsonpath={.data.migration\.{{ replace "." `\.` .id }}}'` shows it complete.
If its Job is gone or has failed, {{ $again }}.
{{- else if eq .state "failed" -}}
{{ .id }} has failed. Read its log{{ with $job }} with `kubectl -n {{ dir . }} logs --selector=job-name={{ base . }} --all-containers --ignore-errors --tail=50`{{ end }},
and remove the cause. Unless its Job is trying again, {{ $again }}.
{{- else -}}
{{- $patch := dict "data" (dict (print "migration." .id) (dict "state" "complete" "reason" "YOUR_REASON" | toJson)) | toJson -}}
{{ .id }} {{ ternary "has no report, and may have run or not" "has not started" (empty $config.cluster.receipt.version) }}. To run it, {{ $again }}. If you are sure that the work is done, say so with
`{{ if not $config.cluster.receipt }}{{ $kubectl }} create {{ $receipt }}; {{ end }}{{ $kubectl }} patch {{ $receipt }} --type merge -p '{{ $patch }}'`.
{{- end -}}
{{- end -}}

{{/* Says how to go back across an irreversible migration. Takes config and its id. With no gate, only an operator can correct the receipt. */}}
{{- define "upgrade-gate.v2._how-to-reverse" -}}
{{- $config := first . -}}
{{- $id := last . -}}
{{- $declared := fromJson $config.cluster.receipt.declared -}}
{{- $_ := unset (get $declared $id) "newForm" -}}
{{- $patch := dict "data" (dict (print "migration." $id) nil "declared" (toJson $declared)) | toJson -}}
Choose a later release, which has {{ $id }}. If you have restored the data from before {{ $id }}, say so with
`kubectl -n {{ $config.namespace }} patch configmap {{ $config.instance }}-upgrade-receipt --type merge -p '{{ $patch }}'`.
{{- end -}}

{{/* Gives the flag that waives some findings. Takes the move and those. It replaces the list, so it repeats this move's waivers. */}}
{{- define "upgrade-gate.v2._waiver-flag" -}}
{{- $move := first . -}}
{{- $waivers := (include "upgrade-gate.v2._waivers-in-values" $move | fromJson).usable -}}
{{- range last . -}}
  {{- $waivers = append $waivers (merge (pick . "code" "subject") (dict "to" $move.targetName "reason" "YOUR_REASON")) -}}
{{- end -}}
{{- $json := toJson $waivers | replace "'" `\u0027` | replace " " `\u0020` -}}
{{- include "upgrade-gate.v2._values-to-add" (list $move.config (printf "--set-json '%s.waivers=%s'" $move.config.valuesKey $json) (print "waivers: " $json)) -}}
{{- end -}}

{{/* Gives the flag that adopts a version. Takes the move and that version. */}}
{{- define "upgrade-gate.v2._adoption-flag" -}}
{{- $key := print (first .).config.valuesKey ".adopt" -}}
{{- $flag := printf "--set-string %s.version=%s,%s.to=%s,%s.reason=YOUR_REASON" $key (last .) $key (first .).targetName $key -}}
{{- $yaml := printf "adopt: {version: %q, to: %q, reason: YOUR_REASON}" (toString (last .)) (first .).targetName -}}
{{- include "upgrade-gate.v2._values-to-add" (list (first .).config $flag $yaml) -}}
{{- end -}}
