package fleet

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// A snapshot leaves out parts of pools and classes whose every change makes nodes drift. It keeps digests of those, by
// which an edit that leaves them as they were is told from one that does not.

// SpecDigestsAnnotation holds what SpecDigests returned for a NodeClass.
const SpecDigestsAnnotation = "sawhorse.test/spec-digests"

var digested = regexp.MustCompile(`^digest-[0-9a-f]{10}$`)

// SpecDigests returns those of a live NodeClass's spec, and of the specs that its file may have.
func SpecDigests(class *unstructured.Unstructured) string {
	var applied fields
	_ = json.Unmarshal([]byte(class.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) // only kubectl apply leaves one
	live := mappingAt(class.Object, "spec")
	undefaulted := lo.OmitByKeys(live, []string{"metadataOptions"}) // which is all that the API server adds to an EC2NodeClass
	return strings.Join(lo.Uniq([]string{digest(live), digest(undefaulted), digest(lo.CoalesceMapOrEmpty(mappingAt(applied, "spec"), live))}), ",")
}

// DigestTemplateAnnotations replaces the values of the annotations that a NodePool gives its nodes, but for Karpenter's switches.
func DigestTemplateAnnotations(pool *unstructured.Unstructured) {
	annotations := mappingAt(pool.Object, "spec", "template", "metadata", "annotations")
	for key := range annotations {
		value := textAt(annotations, key)
		if isSwitch := strings.HasPrefix(key, "karpenter.sh/do-not-") && (value == "true" || value == "false"); !isSwitch && !digested.MatchString(value) {
			annotations[key] = "digest-" + digest(value)
		}
	}
}

// Sleeps returns how long the command of a container, or of a hook, sleeps.
func Sleeps(container map[string]any) time.Duration {
	command, _ := container["command"].([]any)
	args, _ := container["args"].([]any)
	return sleepOf(fmt.Sprintln(slices.Concat(command, args)...))
}

// matchSnapshot makes the pools and classes of every batch equal the first's, where they differ only in what a snapshot hides.
func matchSnapshot(batches [][]manifest.Document) {
	first := lo.KeyBy(batches[0], func(d manifest.Document) string { return nameOf(d.Unstructured) })
	for _, d := range slices.Concat(batches...) {
		if d.GetKind() == "NodePool" {
			DigestTemplateAnnotations(d.Unstructured)
		}
		if seen, found := first[nameOf(d.Unstructured)]; found && strings.HasSuffix(d.GetKind(), "NodeClass") &&
			strings.Contains(seen.GetAnnotations()[SpecDigestsAnnotation], digest(d.Object["spec"])) {
			d.Object["spec"] = runtime.DeepCopyJSONValue(seen.Object["spec"])
		}
	}
}
