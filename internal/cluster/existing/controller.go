package existing

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/deployment"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/release"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

const noDeployment = "it needs Karpenter's Deployment, and none was found; name it under controller in a provider file"

// announcementName is the ConfigMap in kube-system that takes the place of a Deployment on a cluster of Sawhorse's own.
const announcementName = "sawhorse-controller"

// controllerInfo is what a cluster tells of its controller.
type controllerInfo struct {
	Karpenter string            `json:"karpenter"`
	Settings  provider.Settings `json:"settings"`
	// by names what told the release.
	by         string
	gatesKnown bool
}

// Announce tells later surveys which Karpenter runs outside the cluster, and how.
func (c *Connection) Announce(ctx context.Context, karpenter string, settings provider.Settings) error {
	settings = provider.Settings{FeatureGates: lo.Assign(map[string]bool{"NodeRepair": true}, settings.FeatureGates), Flags: settings.Flags}
	announcement := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: announcementName},
		Data:       map[string]string{"controller": string(lo.Must(json.Marshal(controllerInfo{Karpenter: karpenter, Settings: settings})))},
	}
	return c.client.Create(ctx, announcement)
}

func (s *Survey) checkController(ctx context.Context, request Request) (err error) {
	reference := request.Deployment
	if reference == "" {
		if reference, err = s.findDeployment(ctx); err != nil {
			return err
		}
	}
	var seen controllerInfo
	if reference != "" {
		seen, err = s.useDeployment(ctx, s.Deployment(reference))
	} else {
		seen, err = s.doWithoutDeployment(ctx)
	}
	if err != nil {
		return err
	}
	s.settle(seen, request.Declared)
	return s.checkRelease(ctx, seen, request.Karpenter)
}

var imageTag = regexp.MustCompile(`:v?(1\.\d+\.\d+)[^/]*$`)

func (s *Survey) useDeployment(ctx context.Context, d *Deployment) (seen controllerInfo, err error) {
	found, err := d.Get(ctx)
	if err != nil {
		return seen, fmt.Errorf("reading Karpenter's Deployment %s: %w", d, err)
	}
	container := deployment.Controller(&found.Spec.Template.Spec)
	if seen.Settings, seen.gatesKnown, err = settingsOf(container); err != nil {
		return seen, fmt.Errorf("the Deployment %s: %w", d, err)
	}
	if tag := imageTag.FindStringSubmatch(container.Image); tag != nil {
		seen.Karpenter, seen.by = "v"+tag[1], "its image's tag"
	}
	if _, err := d.Leader(ctx); err != nil {
		if lo.HasKey(found.Labels, originalKey) {
			err = fmt.Errorf("%w; an earlier run changed it, so run sawhorse clean", err)
		}
		s.note(problem, "Controller", "%v", err)
		return seen, nil
	}
	s.note(good, "Controller", "the Deployment %s", d)

	if s.controller == nil {
		s.controller = d
		s.offer(ctx, provider.Metrics, "read Karpenter's metrics through the API server", func(ctx context.Context) error {
			_, err := d.Metrics(ctx)
			return err
		})
		s.offer(ctx, provider.Restarts, "restart Karpenter", func(context.Context) error {
			if !seen.gatesKnown {
				return fmt.Errorf("%s takes its feature gates from another object", d)
			}
			return nil
		})
	}
	s.offer(ctx, provider.ShowsLog, "read Karpenter's log", func(ctx context.Context) error {
		_, err := d.Log(ctx, time.Now())
		if err == nil {
			s.Logger = d
		}
		return err
	})
	return seen, nil
}

// offer gives the provider a capability if a trial of it succeeds. A network that drops the API server's packets to a pod
// or a kubelet gives no answer at all, and that must leave time for the rest of the survey.
func (s *Survey) offer(ctx context.Context, capability provider.Capability, what string, try func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout/4)
	defer cancel()
	if err := try(ctx); err != nil {
		s.note(warning, "Controller", "cannot %s, so the specs that need that will skip: %v", what, err)
		s.Rules.Why[capability] = "Sawhorse cannot " + what
		return
	}
	s.Rules.Provider.Supports = slices.Concat(s.Rules.Provider.Supports, []provider.Capability{capability})
}

func (s *Survey) doWithoutDeployment(ctx context.Context) (seen controllerInfo, err error) {
	for _, capability := range []provider.Capability{provider.Restarts, provider.Metrics, provider.ShowsLog} {
		s.Rules.Why[capability] = noDeployment
	}
	announcement, err := s.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, announcementName, metav1.GetOptions{})
	if err != nil {
		s.note(warning, "Controller", "no Deployment is labelled app.kubernetes.io/name=karpenter, so it cannot be seen whether Karpenter runs")
		return seen, nil
	}
	s.note(good, "Controller", "run by Sawhorse, outside the cluster")
	seen.by, seen.gatesKnown = "the cluster's own account", true
	err = json.Unmarshal([]byte(announcement.Data["controller"]), &seen)
	return seen, err
}

// settle decides what the controller runs with. What can be seen is not for the user to overrule.
func (s *Survey) settle(seen controllerInfo, declared provider.Settings) {
	limits := s.Rules.Existing
	limits.Running, limits.Assumed = seen.Settings, !seen.gatesKnown
	if limits.Assumed {
		limits.Running.FeatureGates, limits.Running.Flags = lo.Assign(declared.FeatureGates), lo.Assign(declared.Flags, seen.Settings.Flags)
	}
	gates := selection.Describe(provider.Settings{FeatureGates: limits.Running.FeatureGates})
	switch wrong := selection.Describe(s.Rules.Unmet(declared)); {
	case wrong != "":
		s.note(problem, "Feature gates", "%s was declared, but the controller does not run so; change the controller, or leave that out", wrong)
	case limits.Assumed && gates == "":
		s.note(warning, "Feature gates", "cannot be seen, so Karpenter's defaults are assumed; declare others with --feature-gates")
	case limits.Assumed:
		s.note(good, "Feature gates", "%s, as declared", gates)
	default:
		s.note(good, "Feature gates", "%s", cmp.Or(gates, "Karpenter's defaults"))
	}
	if unusual := selection.Describe(selection.Unusual(limits.Running)); unusual != "" {
		s.note(warning, "Flags", "specs that count on the default may fail under %s", unusual)
	}
}

// releaseMarkers are words that the NodePool's CRD has from a release on.
var releaseMarkers = []struct{ release, word string }{
	{"v1.4.0", "nodeClassObservedGeneration"}, {"v1.8.0", "replicas"}, {"v1.9.0", "Gte"}, {"v1.14.0", "Balanced"}, {"v1.15.0", "Unhealthy"},
}

// checkRelease trusts an image's tag, which is the provider's own version, only as far as the CRDs bear it out.
func (s *Survey) checkRelease(ctx context.Context, seen controllerInfo, declared string) error {
	if declared != "" {
		s.Rules.Karpenter = "v" + strings.TrimPrefix(declared, "v")
		s.note(good, "Karpenter", "%s, as declared", s.Rules.Karpenter)
		return nil
	}
	crd, err := s.typed.Discovery().RESTClient().Get().AbsPath("apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepools.karpenter.sh").DoRaw(ctx)
	if err != nil {
		return fmt.Errorf("reading the NodePool's CRD, to tell Karpenter's release: %w", err)
	}
	atLeast, plausible := "v1.0.0", strings.HasPrefix(seen.Karpenter, "v")
	for _, marker := range releaseMarkers {
		if strings.Contains(string(crd), `"`+marker.word+`"`) {
			atLeast = marker.release
		} else if !release.Before(seen.Karpenter, marker.release) {
			plausible = false
		}
	}
	if plausible {
		s.Rules.Karpenter = seen.Karpenter
		s.note(good, "Karpenter", "%s, by %s", seen.Karpenter, seen.by)
	} else {
		s.Rules.Karpenter = atLeast
		s.note(warning, "Karpenter", "taken for %s, the oldest release with such CRDs; give --karpenter-release if it is another", atLeast)
	}
	return nil
}
