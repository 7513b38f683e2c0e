// Package timeline turns a spec's history into what the report's page draws.
package timeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// Timeline has all its times in seconds of cluster time since Start.
type Timeline struct {
	Start      time.Time      `json:"start"`
	Seconds    float64        `json:"seconds"`
	NodeClaims []NodeClaim    `json:"nodeClaims"`
	Pods       []report.Level `json:"pods"`
	// Items and Logs are in order of time.
	Items []Item    `json:"items"`
	Logs  []LogLine `json:"logs"`
}

// Item is one thing that happened.
type Item struct {
	At float64 `json:"at"`
	// Row is one of the constants below, or the name of a NodeClaim.
	Row    string `json:"row"`
	Title  string `json:"title"`
	Detail string `json:"detail,omitempty"`
	// Trouble is set on warnings and on calls that failed.
	Trouble bool `json:"trouble,omitempty"`
}

// The rows that are not a NodeClaim's. No NodeClaim's name has a capital.
const (
	FailureRow = "Failure"
	StepsRow   = "Steps"
	FaultsRow  = "Faults"
	CallsRow   = "Provider calls"
	EventsRow  = "Karpenter's events"
	PodsRow    = "Pods ready"
	OthersRow  = "Other objects"
)

// Of draws up the timeline of a history.
func Of(h *history.History) *Timeline {
	marks := h.Marks()
	t := &Timeline{Start: lo.FirstOrEmpty(marks).At}
	t.Seconds = t.since(lo.LastOrEmpty(marks).At)
	for _, mark := range marks {
		t.addMark(mark)
	}
	for _, call := range h.Calls() {
		t.addCall(call)
	}
	for _, change := range h.Events().FromKarpenter().Telling() {
		event := change.Object
		t.add(change.At, Item{
			Row: EventsRow, Title: fmt.Sprintf("%s: %s %s", event.Reason, event.InvolvedObject.Kind, event.InvolvedObject.Name),
			Detail: event.Message, Trouble: event.Type == corev1.EventTypeWarning,
		})
	}
	addChanges(t, FaultsRow, "Fault", h.Faults())
	addChanges(t, PodsRow, "Pod", h.Pods())
	addChanges(t, OthersRow, "NodePool", h.NodePools())
	addChanges(t, OthersRow, "PodDisruptionBudget", h.PDBs())
	addChanges(t, OthersRow, "VolumeAttachment", h.VolumeAttachments())
	t.countPods(h.Pods())
	for _, machine := range h.Machines() {
		t.addNodeClaim(h, machine)
	}
	slices.SortStableFunc(t.Items, func(a, b Item) int { return cmp.Compare(a.At, b.At) })
	return t
}

func (t *Timeline) since(at time.Time) float64 {
	return math.Round(at.Sub(t.Start).Seconds()*100) / 100
}

func (t *Timeline) add(at time.Time, item Item) {
	item.At = max(t.since(at), 0)
	t.Seconds = max(t.Seconds, item.At)
	t.Items = append(t.Items, item)
}

func (t *Timeline) addMark(mark history.Mark) {
	switch mark.Kind {
	case history.Failure:
		t.add(mark.At, Item{Row: FailureRow, Title: "The spec failed", Detail: mark.Text, Trouble: true})
	case history.Step:
		t.add(mark.At, Item{Row: StepsRow, Title: mark.Text})
	case history.Edited, history.Deleted:
		t.add(mark.At, Item{Row: StepsRow, Title: fmt.Sprintf("%s %s", mark.Kind, mark.Object)})
	case history.ControllerKilled, history.ControllerStarted:
		t.add(mark.At, Item{Row: FaultsRow, Title: strings.ReplaceAll(string(mark.Kind), "-", " ")})
	case history.Began, history.CleanUp, history.Ended: // clean-up is a step too
	}
}

func (t *Timeline) addCall(call provider.Call) {
	if call.Fault != "" {
		call.Error += "\ncaused by the Fault " + call.Fault
	}
	t.add(call.At, Item{
		Row:     CallsRow,
		Title:   strings.TrimSpace(fmt.Sprintf("%s %s", call.Method, cmp.Or(call.NodeClaim, call.ProviderID))) + ": " + string(call.Result),
		Detail:  strings.TrimSpace(call.Error),
		Trouble: call.Result != provider.OK && call.Result != provider.NotFound,
	})
}

func addChanges[T client.Object](t *Timeline, row, kind string, changes history.Changes[T]) {
	last := map[types.UID]fields{}
	for _, change := range changes {
		before, known := last[change.Object.GetUID()]
		now := flatten(change.Object)
		last[change.Object.GetUID()] = now
		verb := lo.If(change.Gone, "is gone").ElseIf(known, "changed").Else("appeared")
		if detail := now.since(before); detail != "" || change.Gone {
			t.add(change.At, Item{Row: row, Title: fmt.Sprintf("%s %s %s", kind, change.Object.GetName(), verb), Detail: detail})
		}
	}
}

func (t *Timeline) countPods(changes history.Changes[*corev1.Pod]) {
	ready, all := sets.New[types.UID](), sets.New[types.UID]()
	for _, change := range changes {
		pod := change.Object
		ready.Delete(pod.UID)
		all.Delete(pod.UID)
		if !change.Gone && history.Staying(pod) {
			all.Insert(pod.UID)
		}
		if !change.Gone && history.Serving(pod) {
			ready.Insert(pod.UID)
		}
		if last := lo.LastOrEmpty(t.Pods); last.Ready != len(ready) || last.Of != len(all) {
			t.Pods = append(t.Pods, report.Level{At: t.since(change.At), Ready: len(ready), Of: len(all)})
		}
	}
}
