package proc

// Cores is some of the machine's cores. The empty one stands for no restriction.
//
// The processes of a cluster hand work to each other thousands of times a second, which costs less on one core.
type Cores []int

// Share is the core of one of several clusters, which count from 1. It is empty unless there is exactly one for each:
// with a core to spare, a cluster does better to use two.
func (s Cores) Share(cluster, of int) Cores {
	if len(s) != of {
		return nil
	}
	return s[cluster-1 : cluster]
}
