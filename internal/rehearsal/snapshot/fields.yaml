# The only fields that a snapshot holds, by kind. A field with nothing after it is kept whole, and a list's fields are
# those of its items. Of annotations and commands, reduce.go keeps less still.
Namespace:
  metadata: &metadata {name, namespace, labels, annotations}
PriorityClass: {metadata: *metadata, value, globalDefault, preemptionPolicy}
RuntimeClass: {metadata: *metadata, handler, overhead, scheduling}
LimitRange: {metadata: *metadata, spec: {limits}}
ResourceQuota: {metadata: *metadata, spec: {hard, scopes, scopeSelector}}
PodDisruptionBudget: {metadata: *metadata, spec: {selector, minAvailable, maxUnavailable, unhealthyPodEvictionPolicy}}

StorageClass: {metadata: *metadata, provisioner, volumeBindingMode, allowedTopologies, reclaimPolicy, parameters: {zonal, skuName, skuname}}
PersistentVolume:
  metadata: *metadata
  spec:
    capacity:
    accessModes:
    storageClassName:
    volumeMode:
    nodeAffinity:
    claimRef: {namespace, name}
    # Of its source, all that counts is the type.
    csi: {driver}
    local: {fsType}
    hostPath: {type}
    nfs: {readOnly}
    azureFile: {readOnly}
    cephfs: {readOnly}
PersistentVolumeClaim: &claim
  metadata: *metadata
  spec: {accessModes, resources, storageClassName, volumeMode, volumeName, selector}

NodePool:
  metadata: *metadata
  spec:
    disruption:
    limits:
    replicas:
    weight:
    template:
      metadata: *metadata
      spec: {nodeClassRef, requirements, taints, startupTaints, expireAfter, terminationGracePeriod}
NodeOverlay: {metadata: *metadata, spec: {requirements, price, priceAdjustment, capacity, weight}}
# That of any provider.
NodeClass:
  metadata: *metadata
  spec:
    amiFamily:
    imageFamily:
    amiSelectorTerms: {alias}
    subnetSelectorTerms: {id}
    capacityReservationSelectorTerms: {id}
    instanceStorePolicy:
    blockDeviceMappings: {deviceName, rootVolume, ebs: {volumeSize}}
    osDiskSizeGB:
    ephemeralStorage: {size}
    disks: {sizeGiB, boot}
    maxPods:
    kubelet: &kubelet {maxPods, podsPerCore, kubeReserved, systemReserved, evictionHard}
    kubeletConfiguration: *kubelet
    nodeRegistrationDelay:
  status:
    subnets: {zone, zoneID}
    capacityReservations: {instanceType, availabilityZone}

NodeClaim:
  metadata: &aged {name, namespace, labels, annotations, creationTimestamp, deletionTimestamp}
  spec: {taints, startupTaints, expireAfter, terminationGracePeriod}
  status: {nodeName, capacity, allocatable, lastPodEventTime, conditions: {type, status, reason, lastTransitionTime}}
Node:
  metadata: *aged
  spec: {taints, unschedulable}
  status: {capacity, allocatable, conditions: {type, status}}

Pod:
  metadata: {name, namespace, labels, annotations, creationTimestamp, ownerReferences: {apiVersion, kind, name, controller}}
  spec: &pod
    nodeName:
    nodeSelector:
    affinity:
    tolerations:
    topologySpreadConstraints:
    priorityClassName:
    runtimeClassName:
    schedulerName:
    schedulingGates:
    resourceClaims:
    resources:
    restartPolicy:
    terminationGracePeriodSeconds:
    hostNetwork:
    os:
    containers: &container
      name:
      resources:
      restartPolicy:
      ports: {containerPort, hostPort, hostIP, protocol}
      readinessProbe: &probe {initialDelaySeconds, periodSeconds, successThreshold, failureThreshold}
      startupProbe: *probe
      command:
      lifecycle: {postStart: &hook {sleep, exec: {command}, httpGet: {scheme}}, preStop: *hook}
    initContainers: *container
    volumes: {name, persistentVolumeClaim: {claimName}, ephemeral: {volumeClaimTemplate: *claim}}
  status: {phase, startTime, conditions: {type, status}}
Deployment:
  metadata: *metadata
  spec: {replicas, selector, minReadySeconds, strategy, template: &template {metadata: *metadata, spec: *pod}}
StatefulSet:
  metadata: *metadata
  spec: {replicas, selector, minReadySeconds, updateStrategy, podManagementPolicy, ordinals, serviceName, template: *template, volumeClaimTemplates: *claim}
DaemonSet:
  metadata: *metadata
  spec: {selector, minReadySeconds, updateStrategy, template: *template}
ReplicaSet:
  metadata: *metadata
  spec: {replicas, selector, minReadySeconds, template: *template}
Job:
  metadata: *metadata
  spec: &job {parallelism, completions, backoffLimit, activeDeadlineSeconds, suspend, template: *template}
  status: {succeeded}
CronJob:
  metadata: *metadata
  spec: {schedule, timeZone, concurrencyPolicy, startingDeadlineSeconds, suspend, jobTemplate: {spec: *job}}
