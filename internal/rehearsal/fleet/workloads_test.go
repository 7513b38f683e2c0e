package fleet_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	ft "github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet/fleettest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func hpa(kind, fields string) string {
	return ft.Object("autoscaling/v2", "HorizontalPodAutoscaler", "h", "spec: {scaleTargetRef: {kind: "+kind+", name: api}, "+fields+"}")
}

func TestAutoscalersKeepReplicasInTheirRange(t *testing.T) {
	keda := func(annotations, fields string) string {
		return ft.Object("keda.sh/v1alpha1", "ScaledObject", "s, annotations: {"+annotations+"}", "spec: {scaleTargetRef: {name: api}, "+fields+"}")
	}
	for _, c := range []struct {
		stated, autoscaler string
		want               int
	}{
		{"2", hpa("Deployment", "minReplicas: 5, maxReplicas: 9"), 5},
		{"7", hpa("Deployment", "minReplicas: 5, maxReplicas: 9"), 7},
		{"12", hpa("Deployment", "maxReplicas: 9"), 9},
		{"0", hpa("Deployment", "minReplicas: 5, maxReplicas: 9"), 0},
		{"2", hpa("StatefulSet", "minReplicas: 5, maxReplicas: 9"), 2},
		{"0", keda("", "minReplicaCount: 4"), 4},
		{"null", keda("", ""), 1},
		{"200", keda("", ""), 100},
		{"2", keda("autoscaling.keda.sh/paused-replicas: '6'", "minReplicaCount: 4"), 6},
		{"2", keda("autoscaling.keda.sh/paused: 'true'", "minReplicaCount: 4"), 2},
	} {
		f := lo.Must(ft.Adapt(&report.Notes{}, pool+c.autoscaler+strings.Replace(ft.Deployment("api", "", ""), "2", c.stated, 1)))
		NewWithT(t).Expect(replicas(f)).To(Equal(map[string]int{"Deployment default/api": c.want}), "%s with %s", c.stated, c.autoscaler)
	}
}

func TestAnEditOfAnAutoscalerAloneScalesItsWorkload(t *testing.T) {
	g := NewWithT(t)
	f := lo.Must(ft.Adapt(&report.Notes{}, pool+ft.Deployment("api", "", ""), hpa("Deployment", "minReplicas: 8")))
	g.Expect(f.Workloads).To(HaveExactElements(HaveField("Replicas", 2), HaveField("Replicas", 8)))
	g.Expect(applied(f.Batches[1])["Deployment default/api"]).To(Equal(strings.Replace(applied(f.Batches[0])["Deployment default/api"], `"replicas":2`, `"replicas":8`, 1)))
}

func TestARolloutRunsItsPods(t *testing.T) {
	g, api := NewWithT(t), ft.Deployment("api", "", "")
	own := strings.NewReplacer("apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout", "replicas: 2", "strategy: {blueGreen: {activeService: a}}").Replace(api)
	f := lo.Must(ft.Adapt(&report.Notes{}, pool+own+hpa("Rollout", "minReplicas: 3")))
	g.Expect(replicas(f)).To(Equal(map[string]int{"Rollout default/api": 3}))
	g.Expect(applied(f.Batches[0])["Deployment default/api-argo-rollout"]).To(ContainSubstring(`{"maxSurge":"100%","maxUnavailable":0}`))

	referring := ft.Object("argoproj.io/v1alpha1", "Rollout", "api", "spec: {replicas: 5, workloadRef: {kind: Deployment, name: api, scaleDown: onsuccess}}")
	f = lo.Must(ft.Adapt(&report.Notes{}, pool+api+referring, ft.Deployment("api", "cpu: 3", "")))
	g.Expect(replicas(f)).To(Equal(map[string]int{"Rollout default/api": 5, "Deployment default/api": 0}))
	g.Expect(applied(f.Batches[1])["Deployment default/api-argo-rollout"]).To(ContainSubstring(`"cpu":3`))
	g.Expect(ft.Adapt(&report.Notes{}, pool+referring)).Error().To(MatchError(ContainSubstring("Deployment default/api, which is not in the files")))
}

func TestACronJobRunsForAsLongAsItsFilesSay(t *testing.T) {
	for _, c := range []struct{ job, container, seconds string }{
		{"activeDeadlineSeconds: 900", "command: [sleep, '45']", "45"},
		{"", "command: [sh, -c], args: ['fetch; sleep 2m && sleep 0.5']", "121"},
		{"activeDeadlineSeconds: 900", "command: [sh, -c, 'while true; do sleep 5; done']", "900"},
		{"", "", "60"},
	} {
		g := NewWithT(t)
		objects, _ := adapt(g, pool, ft.Object("batch/v1", "CronJob", "report",
			"spec: {schedule: '@hourly', jobTemplate: {spec: {template: {spec: {containers: [{name: c, "+c.container+"}]}}, "+c.job+"}}}"))
		g.Expect(objects["CronJob default/report"]).To(ContainSubstring(`"sawhorse.test/run-seconds":"%s"`, c.seconds))
		g.Expect(objects).NotTo(HaveKey(HavePrefix("Deployment")))
	}
}

func TestACronJobThatIsNotDueGetsAWarning(t *testing.T) {
	g, notes, noon := NewWithT(t), &report.Notes{}, time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	job := func(name, fields string) string {
		return ft.Object("batch/v1", "CronJob", name, "spec: {jobTemplate: {spec: {template: {spec: {containers: []}}}}, "+fields+"}")
	}
	f := lo.Must(ft.Adapt(notes, pool+job("due", "schedule: 30 12 * * *")+job("nightly", "schedule: 0 2 * * *")))
	f.WarnOfIdleCronJobs(noon, noon.Add(time.Hour), notes)
	g.Expect(notes.Warnings).To(ConsistOf(HavePrefix("CronJob default/nightly is not due before 2027-01-05T02:00:00Z")))
}

func TestThePodsOfAnOperatorRunIfTheyAreInTheFiles(t *testing.T) {
	owned := strings.Replace(ft.Deployment("api", "", ""), "name: api", "name: api, ownerReferences: [{kind: Shop, name: s}]", 1)
	f := lo.Must(ft.Adapt(&report.Notes{}, pool+owned+ft.Object("example.com/v1", "Shop", "s", "spec: {}")))
	NewWithT(t).Expect(replicas(f)).To(HaveKey("Deployment default/api"))
}

func TestABudgetThatSelectsNoPodGetsAWarning(t *testing.T) {
	for _, c := range []struct {
		version, name, selector string
		warned                  bool
	}{
		{"v1", "b", "{matchLabels: {app: api}}", false},
		{"v1", "b", "{matchLabels: {app: elsewhere}}", false},
		{"v1", "b", "{matchLabels: {app: api, pod-template-hash: abc}}", false},
		{"v1", "b", "{}", false},
		{"v1", "b", "{matchLabels: {app: apis}}", true},
		{"v1", "b", "{matchExpressions: [{key: tier, operator: Exists}]}", true},
		{"v1", "b, namespace: other", "{matchLabels: {app: api}}", true},
		{"v1", "b", "null", true},
		{"v1beta1", "b", "{}", true},
	} {
		var notes report.Notes
		lo.Must(ft.Adapt(&notes, pool+ft.Deployment("api", "", "")+ft.Deployment("elsewhere", "", "nodeName: a")+
			ft.Object("v1", "ConfigMap", "c", "data: {}")+ft.Object("policy/"+c.version, "PodDisruptionBudget", c.name, "spec: {selector: "+c.selector+"}")))
		want := BeEmpty()
		if c.warned {
			want = ConsistOf(MatchRegexp(`/b \(standard input:\d+\) selects no pod`))
		}
		NewWithT(t).Expect(notes.Warnings).To(want, "%+v", c)
	}
}

func TestWhatAStepDeletesMustExist(t *testing.T) {
	g := NewWithT(t)
	class := ft.Object("karpenter.k8s.aws/v1", "EC2NodeClass", "default", "spec: {}")
	f := lo.Must(ft.Adapt(&report.Notes{}, pool+class+ft.Deployment("api", "", "")))
	find := func(text string) (string, error) {
		object, err := f.Find(lo.Must(manifest.Read("s.yaml", strings.NewReader(text)))[0])
		if err != nil {
			return "", err
		}
		return object.String(), nil
	}
	g.Expect(find(class)).To(Equal("KWOKNodeClass ec2nodeclass-default"))
	g.Expect(find(ft.Object("apps/v1", "Deployment", "api", ""))).To(Equal("Deployment default/api"))
	g.Expect(find(ft.Object("v1", "Pod", "db-0", ""))).To(Equal("Pod default/db-0"))
	g.Expect(find(ft.Object("karpenter.sh/v1", "NodePool", "defualt", ""))).Error().To(MatchError(ContainSubstring("s.yaml:2: metadata.name: there is no NodePool defualt")))
	g.Expect(find(ft.Object("v1", "Service", "api", ""))).Error().To(MatchError(ContainSubstring("not simulated")))
}
