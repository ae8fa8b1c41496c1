package drain

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// holdsOfEveryFault gives a world each fault in turn, and returns the holds that the drain answers with.
func holdsOfEveryFault(t *testing.T) (barriers report.Barriers) {
	t.Helper()
	request := func(value string) func(*world) {
		return func(w *world) {
			w.editNode("old-0", func(n *corev1.Node) { n.Annotations[snapshot.RequestAnnotation] = value })
		}
	}
	hookThat := func(verdict gate.Verdict) func(*world) {
		return func(w *world) {
			w.roll.Hooks, w.roll.Calls = []gate.Hook{{When: gate.BeforeRoll, Timeout: time.Hour}}, NewCalls()
			w.roll.Calls.Sent(Call{}, w.now)
			w.roll.Calls.Answered(Call{}, gate.Reply{Verdict: verdict, RetryAfter: time.Hour}, w.now)
		}
	}
	for i, fault := range []func(*world){
		func(w *world) { w.roll.New.Trouble = "DEGRADED" },
		func(w *world) {
			w.roll.Gates = []gate.Answer{{Verdict: gate.Fail}, {Verdict: gate.Unknown}, {Verdict: gate.Fail, Waits: true}}
		},
		hookThat(gate.NotYet), hookThat(gate.Unknown), hookThat(gate.Fail),
		func(w *world) { w.roll.Expired = assert.AnError },
		func(w *world) { w.roll.Lock.Holder = "stack shop/prod" },
		func(w *world) { w.roll.Lock.Err = assert.AnError },
		request(snapshot.HoldRequest),
		request(snapshot.AbortRequest),
		func(w *world) {
			w.add(agent, "old-0")
			w.publishDaemonSet(nil)
			w.editNode("new-0", tainted("gpu"))
			w.roll.New.Taints = []string{"gpu"}
		},
		func(w *world) {
			host := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"old-0"}}
			onHost := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{host}}}}
			w.claimVolume(corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{Required: onHost}})
		},
		func(w *world) {
			*w = *withNoSpare()
			w.add(web.with(cpu("4")).budget(4), everyNode...)
		},
	} {
		w := newWorld(1, 1)
		fault(w)
		plan, _ := w.run()
		require.NotEmpty(t, plan.Barriers, "fault %d", i)
		for _, h := range plan.Barriers {
			assert.NotEmpty(t, h.Remedy, h.Cause)
		}
		barriers = append(barriers, plan.Barriers...)
	}
	return barriers
}

func TestEveryBlockerHasAPublishedCodeAndARemedy(t *testing.T) {
	text, err := os.ReadFile("../../../docs/report.schema.json")
	require.NoError(t, err)
	var schema struct {
		Properties struct {
			Blockers struct {
				Items struct {
					Properties struct{ Code struct{ Enum []string } }
				}
			}
		}
	}
	require.NoError(t, json.Unmarshal(text, &schema))
	all := report.Status{Barriers: holdsOfEveryFault(t)}
	for cause := report.Misfit; cause <= report.Balancer; cause++ {
		all.Blockers = append(all.Blockers, report.Blocker{Cause: cause})
	}
	d := report.NewDocument("urn")
	d.Advance(all)

	var codes []string
	for _, o := range append(d.Blockers, report.ErrorObstacle("", "")) {
		assert.NotEmpty(t, o.Remedy, o.Code)
		if !slices.Contains(codes, o.Code) { // local-data is the code of a hold and of a pod's blocker
			codes = append(codes, o.Code)
		}
	}

	assert.ElementsMatch(t, schema.Properties.Blockers.Items.Properties.Code.Enum, codes)
	runbook, err := os.ReadFile("../../../docs/runbook.md")
	require.NoError(t, err)
	var sections []string
	for _, heading := range regexp.MustCompile("(?m)^### `(.*)`$").FindAllStringSubmatch(string(runbook), -1) {
		sections = append(sections, heading[1])
	}
	assert.ElementsMatch(t, codes, sections, "the runbook has a section for each code, and no other")
	for _, code := range codes[:len(codes)-1] { // the last is for errors that are no stop
		assert.Contains(t, (&report.Stop{Status: all}).Error(), "["+code+"]")
	}
}

func TestARollbackIsToldWithItsCause(t *testing.T) {
	w := newWorld(3, 1)
	w.roll.PauseAfter = new(1)
	w.run()
	w.roll.Gates = []gate.Answer{{Gate: "drain.gates[0] (alarm 5xx)", Verdict: gate.Fail, Detail: "it is in ALARM"}}
	plan, _ := w.run()
	harm := plan.Stop()
	stop := &report.Stop{Why: "rolled back: the pods are on the old nodes again", RolledBack: true, For: harm}
	d := report.NewDocument("urn")

	d.Fail(stop)
	d.Fail(errors.New("the component has failed"))

	assert.Equal(t, report.RolledBack, d.Outcome)
	assert.Equal(t, []string{"gate-failed", "it is in ALARM"}, []string{d.Blockers[0].Code, d.Blockers[0].Reason})
	assert.Equal(t, "roll stopped: a gate fails (1 of 3 nodes drained)\n"+
		"  drain.gates[0] (alarm 5xx) fails: it is in ALARM\n"+
		"rolled back: the pods are on the old nodes again\n"+
		"  See [gate-failed] in eksroll's docs/runbook.md\n"+
		"Both groups are still running. Revert the change to end with one group, or set EKSROLL_RETRY=1 to try again.", d.Message)
}
