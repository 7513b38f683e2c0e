package worker

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
)

// trial is a spec that ends in a certain way, and what its result must then say.
type trial struct {
	spec   framework.Spec
	adjust func(*framework.Environment)
	check  func(g Gomega, result report.Spec, dir string)
}

// TestSandbox runs all trials on one cluster and in one Ginkgo suite, since a process can run only one.
// This process is not on the skipping clock, so the cluster keeps real time.
func TestSandbox(t *testing.T) {
	cluster := embeddedtest.Start(t, func(opts *embedded.Options) { opts.RealTime = true })
	trials := map[string]trial{
		"a failure explains itself, and all is cleaned up": failing(cluster.Client),
		"a stuck clean-up fails the spec":                  stuck,
		"a leaked instance fails the spec":                 leaking,
		"another's object is refused":                      trespassing,
		"a missing capability skips":                       lacking,
		"their templates survive":                          theirTemplates,
		"their requirements rule out a pool":               poolRuledOut,
		"their requirements rule out a pod":                podRuledOut,
		"their requirements rule out a size":               sizeRuledOut,
		"a Breaks that breaks nothing fails the spec":      needless,
		"a panic leads the failure":                        panicking,
		"a known bug":                                      knownBug(false, false, report.KnownBug),
		"a known bug that seems fixed":                     knownBug(true, false, report.Passed),
		"a known bug beside another failure":               knownBug(false, true, report.Failed),
		"a known bug before its fix":                       fixedBug("v1.15.2", report.KnownBug),
		"a known bug in the release that fixed it":         fixedBug("v1.16.0", report.Failed),
		"a known bug in a checkout":                        fixedBug("../karpenter", report.Failed),
		"a lost race":                                      lostRace(false, report.NotProved),
		"a lost race beside another failure":               lostRace(true, report.Failed),
	}
	trials["a patched fault that is overwritten skips"] = patched
	var specs []framework.Spec
	var envs []framework.Environment
	for name, trial := range trials {
		env, err := environment(runner.Job{Run: "test", Dir: t.TempDir(), Kubeconfig: cluster.Kubeconfig(), ControllerLog: cluster.ControllerLog()})
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		if trial.adjust != nil {
			trial.adjust(&env)
		}
		trial.spec.ID, trial.spec.Variant, trial.spec.MaxNodes = "trial-01", name, 1
		specs, envs = append(specs, trial.spec), append(envs, env)
	}
	suite := runner.StartSuite(specs, time.Hour, true)
	defer suite.Close()
	for i, result := range lo.Map(envs, func(env framework.Environment, _ int) report.Spec { return suite.Next(env) }) {
		t.Run(result.Variant, func(t *testing.T) { trials[result.Variant].check(NewWithT(t), result, envs[i].Dir) })
	}
}

func failing(cluster client.Client) trial {
	var sandbox string
	return trial{
		spec: framework.Spec{Body: func(ctx ginkgo.SpecContext, sim *framework.Sandbox) {
			sandbox = sim.Name
			web := sim.Deploy(ctx, sim.NodePool(ctx), workload.DoNotDisrupt(), workload.Unremovable(), workload.SlowToStop(time.Hour))
			node := web.AwaitReady(ctx)[0]
			web.Protect(ctx, 1)
			ginkgo.By("waiting in vain")
			sim.Await(ctx, node.Deleted, time.Second)
		}},
		check: func(g Gomega, result report.Spec, dir string) {
			g.Expect(result).To(And(HaveField("State", report.Failed), HaveField("LeftOver", false)))
			g.Expect(result.Reason).To(MatchRegexp(`Expected that %s-pool1-\w+ was marked for deletion, but that has not happened$`, sandbox))
			g.Expect(result.Failure).To(And(HaveField("Step", "waiting in vain"), HaveField("Location", ContainSubstring("sandbox_test.go"))))
			g.Expect(result.Failure.Evidence).To(And(
				ContainSubstring("Initialized=True"), ContainSubstring("Nominated"),
				ContainSubstring("[managed, by the provider's HasInstance]"), ContainSubstring("[not autoscaled"),
			))

			err := cluster.Get(context.Background(), client.ObjectKey{Name: sandbox}, &corev1.Namespace{})
			g.Expect(err).To(Satisfy(apierrors.IsNotFound))
			var claims karpv1.NodeClaimList
			g.Expect(cluster.List(context.Background(), &claims)).To(Succeed())
			g.Expect(claims.Items).To(BeEmpty())

			file, err := os.Open(filepath.Join(dir, artifacts.HistoryFile))
			g.Expect(err).NotTo(HaveOccurred())
			defer func() { g.Expect(file.Close()).To(Succeed()) }()
			saved, err := history.Read(file)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(saved.Marks()).To(ContainElement(HaveField("Kind", history.Failure)))
			g.Expect(saved.NodePools().Ever()).To(ConsistOf(HaveField("Finalizers", ContainElement(metav1.FinalizerDeleteDependents))))
		},
	}
}

func impatient(env *framework.Environment) { env.Provider.Timeouts.CleanUp = 3 * time.Second }

var stuck = trial{
	spec: framework.Spec{Body: func(ctx ginkgo.SpecContext, sim *framework.Sandbox) {
		sim.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "glued", Finalizers: []string{"example.com/glue"}}})
	}},
	adjust: impatient,
	check: func(g Gomega, result report.Spec, _ string) {
		g.Expect(result).To(And(HaveField("State", report.Failed), HaveField("LeftOver", true)))
		g.Expect(result.Reason).To(MatchRegexp(`(?s)Clean-up failed.*ConfigMap/glued: deleting since [\d:]+, held by example.com/glue`))
	},
}

// leakyCloud has an instance for a sandbox, whatever the cluster says.
type leakyCloud struct {
	provider.InstanceFinder
	sandbox string
}

func (c leakyCloud) ListInstances(context.Context) ([]provider.Instance, error) {
	return []provider.Instance{{ProviderID: "leaked", NodeClaim: c.sandbox + "-claim1"}, {ProviderID: "bystander", NodeClaim: "theirs"}}, nil
}

var leaking = trial{
	spec: framework.Spec{Body: func(_ ginkgo.SpecContext, sim *framework.Sandbox) {
		sim.Provider.Instances = leakyCloud{sim.Provider.Instances, sim.Name}
	}},
	adjust: impatient,
	check: func(g Gomega, result report.Spec, _ string) {
		g.Expect(result.State).To(Equal(report.Failed))
		g.Expect(result.Reason).To(And(ContainSubstring("instance leaked"), Not(ContainSubstring("bystander"))))
	},
}

var trespassing = trial{
	spec: framework.Spec{Body: func(ctx ginkgo.SpecContext, sim *framework.Sandbox) {
		sim.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "sawhorse-anchor"}})
	}},
	check: func(g Gomega, result report.Spec, _ string) {
		g.Expect(result.Reason).To(ContainSubstring("Node/sawhorse-anchor is not the sandbox's own"))
		g.Expect(result.Failure.Evidence).To(MatchRegexp(`Node sawhorse-anchor: Ready=True`))
	},
}

var lacking = trial{
	spec: framework.Spec{
		Needs: []provider.Capability{provider.Spot, "teleports"},
		Body:  func(ginkgo.SpecContext, *framework.Sandbox) { ginkgo.Fail("the body ran") },
	},
	check: func(g Gomega, result report.Spec, _ string) {
		g.Expect(result).To(And(HaveField("State", report.Skipped), HaveField("Reason", HavePrefix("the provider kwok lacks [teleports]; set teleports in Provider.Supports"))))
	},
}

func knownBug(fixed, failsLater bool, want report.State) trial {
	breaks := map[string]string{}
	if fixed {
		breaks["within-limits"] = "the bug did"
	}
	return trial{
		spec: framework.Spec{
			KnownBug: &framework.KnownBug{Report: "https://example.com/1", Cause: "a typo"},
			Breaks:   breaks,
			Body: func(_ ginkgo.SpecContext, sim *framework.Sandbox) {
				sim.ExpectFixed(func(g Gomega) { g.Expect(fixed).To(BeTrue()) })
				Expect(failsLater).To(BeFalse())
			},
		},
		check: func(g Gomega, result report.Spec, _ string) {
			g.Expect(result).To(And(HaveField("State", want), HaveField("SeemsFixed", fixed), HaveField("BugReport", "https://example.com/1")))
		},
	}
}

func fixedBug(release string, want report.State) trial {
	return trial{
		spec: framework.Spec{
			KnownBug: &framework.KnownBug{Problem: "It rains.", Cause: "a typo", FixedIn: "v1.16.0"},
			Body: func(_ ginkgo.SpecContext, sim *framework.Sandbox) {
				sim.ExpectFixed(func(g Gomega) { g.Expect("rain").To(Equal("sun")) })
			},
		},
		adjust: func(env *framework.Environment) { env.Karpenter = release },
		check: func(g Gomega, result report.Spec, _ string) {
			g.Expect(result).To(And(HaveField("State", want), HaveField("Reason", ContainSubstring("sun")), HaveField("Bug.Problem", "It rains.")))
		},
	}
}

func lostRace(failsLater bool, want report.State) trial {
	return trial{
		spec: framework.Spec{Body: func(_ ginkgo.SpecContext, sim *framework.Sandbox) {
			sim.LostRace(framework.KnownBug{Cause: "two writers"}, "The second won.")
			Expect(failsLater).To(BeFalse())
		}},
		check: func(g Gomega, result report.Spec, _ string) {
			g.Expect(result).To(And(HaveField("Verdict()", want), HaveField("SeemsFixed", false)))
			if !failsLater {
				g.Expect(result.Reason).To(Equal("Cause: two writers\nThe second won."))
			}
		},
	}
}

var needless = trial{
	spec: framework.Spec{Breaks: map[string]string{"within-limits": "it once did"}, Body: func(ginkgo.SpecContext, *framework.Sandbox) {}},
	check: func(g Gomega, result report.Spec, _ string) {
		g.Expect(result).To(And(HaveField("State", report.Failed), HaveField("Reason", HavePrefix("The spec did not break within-limits"))))
	},
}

var panicking = trial{
	spec: framework.Spec{Body: func(ginkgo.SpecContext, *framework.Sandbox) { ginkgo.Fail("no node came") }},
	adjust: func(env *framework.Environment) {
		env.FollowLog = func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader("panic: nil map\n")), nil
		}
	},
	check: func(g Gomega, result report.Spec, _ string) {
		g.Expect(result.Reason).To(Equal("Invariant no-crash is broken:\n  Karpenter panicked: nil map\nno node came"))
	},
}
