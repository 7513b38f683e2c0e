package fleet_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	ft "github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet/fleettest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func TestAPodTakesTheTimeThatItsSpecImplies(t *testing.T) {
	t.Setenv("WARM_UP", "75")
	for name, test := range map[string]struct {
		annotations, container, spec string
		ready, stop                  int
		says                         string
	}{
		"nothing":          {spec: "terminationGracePeriodSeconds: 30"},
		"a liveness probe": {container: "livenessProbe: {initialDelaySeconds: 90}"},
		"a readiness probe": {
			container: "readinessProbe: {initialDelaySeconds: 40, successThreshold: 3, periodSeconds: 5}", ready: 50},
		"two probes, which both count from the start": {
			container: "readinessProbe: {initialDelaySeconds: 40}, startupProbe: {initialDelaySeconds: 70}", ready: 70, says: "startup probe passes at its first try"},
		"a variable":    {container: "readinessProbe: {initialDelaySeconds: '${WARM_UP}'}", ready: 75},
		"a placeholder": {container: "readinessProbe: {initialDelaySeconds: '<delay>'}", says: "not a whole number"},
		"init containers": {
			container: "lifecycle: {postStart: {sleep: {seconds: 7}}}", ready: 87,
			spec: "initContainers: [{name: wait, image: i, command: [sh, -c, 'sleep 1m']}, " +
				"{name: proxy, image: i, restartPolicy: Always, command: [sleep, '9999'], startupProbe: {initialDelaySeconds: 20}}]"},
		"a preStop sleep": {
			container: "lifecycle: {preStop: {exec: {command: [sh, -c, 'sleep 45 && kill 1']}}}", spec: "terminationGracePeriodSeconds: 90", stop: 45},
		"a sleep beyond the grace period": {container: "lifecycle: {preStop: {exec: {command: [sleep, '45']}}}", stop: 30},
		"a hook of unknown length": {
			container: "lifecycle: {preStop: {httpGet: {path: /drain, port: 80}}}", stop: 30, says: "whole grace period.*default/app \\(30s\\)"},
		"a grace period alone": {spec: "terminationGracePeriodSeconds: 600", stop: 600, says: "whole grace period"},
		"the user's annotations": {
			annotations: "sawhorse.test/ready-seconds: '3', sawhorse.test/shutdown-seconds: '4'",
			container:   "readinessProbe: {initialDelaySeconds: 40}", spec: "terminationGracePeriodSeconds: 600", ready: 3, stop: 4},
	} {
		t.Run(name, func(t *testing.T) {
			g, notes := NewWithT(t), &report.Notes{}
			f, err := ft.Adapt(notes, pool+ft.Object("apps/v1", "Deployment", "app", fmt.Sprintf(
				"spec: {minReadySeconds: 15, template: {metadata: {annotations: {%s}}, spec: {containers: [{name: app, image: app, %s}], %s}}}",
				test.annotations, test.container, test.spec)))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(f.Workloads).To(ConsistOf(And(
				HaveField("ReadyAfter", time.Duration(test.ready)*time.Second), HaveField("StopsAfter", time.Duration(test.stop)*time.Second),
				HaveField("MinReady", 15*time.Second),
			)))
			g.Expect(notes.Text()).To(MatchRegexp("(?s)" + test.says))
		})
	}
}
