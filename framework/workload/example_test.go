package workload_test

import (
	"fmt"

	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
)

// Options are for Sandbox.Deploy and its like.
func Example() {
	web := workload.New("web", workload.Replicas(3), workload.CPU("500m"), workload.DoNotDisrupt())
	fmt.Println(web.Replicas, web.Pod.Spec.Containers[0].Resources.Requests.Cpu(), web.Pod.Annotations)
	// Output: 3 500m map[karpenter.sh/do-not-disrupt:true]
}
