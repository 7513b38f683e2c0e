package main

// defaultProcs is how many embedded clusters a run starts unless it is told. On the skipping clock each keeps a core
// busy and takes most of a gigabyte, and a short run is better off without the wait for another.
func defaultProcs(specs, cores int) int {
	const specsPerCluster, mostClusters = 100, 4
	return max(1, min(specs/specsPerCluster, cores, mostClusters))
}
