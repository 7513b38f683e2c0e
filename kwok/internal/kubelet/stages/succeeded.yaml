{{/* Ends a pod whose work is done. */}}
{{ $now := Now | Quote }}
{{ $started := .status.startTime | Quote }}
metadata:
  resourceVersion: {{ .metadata.resourceVersion | Quote }}
status:
  phase: Succeeded
  conditions:
  - {type: ContainersReady, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }}}
  - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }}}
  {{ range $field, $containers := dict "containerStatuses" .spec.containers "initContainerStatuses" .spec.initContainers }}
  {{ $field }}:
  {{ range $containers }}
  - name: {{ .name | Quote }}
    image: {{ .image | Quote }}
    started: false
    state: {terminated: {exitCode: 0, reason: Completed, startedAt: {{ $started }}, finishedAt: {{ $now }}}}
  {{ end }}
  {{ end }}
