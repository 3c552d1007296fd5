apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: broker
  labels: {helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}}
spec:
  replicas: 0
  serviceName: broker
  selector: {matchLabels: {app.kubernetes.io/name: broker}}
  template:
    metadata: {labels: {app.kubernetes.io/name: broker}}
    spec:
      containers:
        - {name: main, image: "busybox:1.37", command: [sleep, infinity]}
