// Package release orders the releases of Karpenter.
package release

import "k8s.io/apimachinery/pkg/util/version"

// Before reports whether a release is older than another. One that cannot be read counts as the newest.
func Before(release, other string) bool {
	a, unknown := version.ParseGeneric(release)
	b, unset := version.ParseGeneric(other)
	return unknown == nil && unset == nil && a.AtLeast(version.MajorMinor(0, 1)) && a.LessThan(b) // v0.0.0 is an untagged commit
}
