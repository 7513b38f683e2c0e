{{/* Starts a pod, or brings the readiness of a running one up to date. */}}
{{ $now := Now | Quote }}
{{ $started := or .status.startTime Now | Quote }}
{{ $whyUnready := index .metadata.labels "sawhorse.test/why-unready" }}
{{ $ready := not $whyUnready }}
metadata:
  resourceVersion: {{ .metadata.resourceVersion | Quote }}
status:
  phase: Running
  startTime: {{ $started }}
  {{ if not .status.podIP }}
  podIP: {{ PodIP | Quote }}
  {{ end }}
  conditions:
  - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: {{ $started }}}
  - {type: Initialized, status: "True", lastTransitionTime: {{ $started }}}
  {{ range .spec.readinessGates }}
  - {type: {{ .conditionType | Quote }}, status: "True", lastTransitionTime: {{ $started }}}
  {{ end }}
  {{ range list "ContainersReady" "Ready" }}
  - type: {{ . }}
    status: {{ ternary "True" "False" $ready | Quote }}
    reason: {{ or $whyUnready "null" }}
    message: null
    lastTransitionTime: {{ $now }}
  {{ end }}
  {{ with .spec.initContainers }}
  initContainerStatuses:
  {{ range . }}
  - name: {{ .name | Quote }}
    image: {{ .image | Quote }}
    ready: true
    {{ if eq (or .restartPolicy "") "Always" }}
    started: true
    state: {running: {startedAt: {{ $started }}}}
    {{ else }}
    started: false
    state: {terminated: {exitCode: 0, reason: Completed, startedAt: {{ $started }}, finishedAt: {{ $started }}}}
    {{ end }}
  {{ end }}
  {{ end }}
  containerStatuses:
  {{ range .spec.containers }}
  - name: {{ .name | Quote }}
    image: {{ .image | Quote }}
    ready: {{ $ready }}
    started: true
    state: {running: {startedAt: {{ $started }}}}
  {{ end }}
