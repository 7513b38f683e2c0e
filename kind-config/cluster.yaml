# One real node, which runs the control plane, Karpenter and the fake cloud. All other nodes are simulated.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
networking:
  # All of it goes to the real node: see allocate-node-cidrs.
  podSubnet: 10.244.0.0/24
kubeadmConfigPatches:
  # With no apiVersion, Kind converts these to whichever kubeadm API the node image has.
  - |
    kind: ClusterConfiguration
    etcd:
      local:
        extraArgs:
          # The data is disposable, and a stalled disk would cost Karpenter its lease.
          unsafe-no-fsync: "true"
    controllerManager:
      extraArgs:
        # Simulated nodes get no pod CIDR. So the subnet does not limit their number, and kindnet,
        # which panics when it cannot route to a node, ignores them. Sawhorse gives the real node its own.
        allocate-node-cidrs: "false"
        # Keep evicting when most of a zone is down, as it often is in a spec.
        large-cluster-size-threshold: "0"
        secondary-node-eviction-rate: "0.1"
        # There is one replica, which would only lose its lease on a busy machine.
        leader-elect: "false"
        kube-api-qps: "200"
        kube-api-burst: "400"
    scheduler:
      extraArgs:
        leader-elect: "false"
        kube-api-qps: "200"
        kube-api-burst: "400"
  - |
    kind: KubeletConfiguration
    # Sawhorse counts a log's lines to resume reading it, so it must not be rotated.
    containerLogMaxSize: 10Gi
    # From Kubernetes 1.35 the kubelet would refuse to start on such a machine.
    failCgroupV1: false
