// Package cores keeps the processes of one cluster on one core. They hand work to each other thousands of times a
// second, which costs less when no other core has to be woken for it.
package cores

// Set is some of the machine's cores. The empty one stands for no restriction.
type Set []int

// Share is the core of one of several clusters, which count from 1. It is empty unless there is exactly one for each:
// with a core to spare, a cluster does better to use two.
func (s Set) Share(cluster, of int) Set {
	if len(s) != of {
		return nil
	}
	return s[cluster-1 : cluster]
}
