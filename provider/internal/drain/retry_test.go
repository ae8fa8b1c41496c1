package drain

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Every way for a pod to go passes the same rules.

func TestARepeatedRequestPassesTheRulesAgain(t *testing.T) {
	for says, meanwhile := range map[string]func(*world){
		"Deployment shop/web can spare no more":    func(w *world) { w.editPod("web-1", unready) },
		"it is marked karpenter.sh/do-not-disrupt": func(w *world) { w.editPod("web-0", annotated(snapshot.DoNotDisruptAnnotation, "true")) },
		"it does not tolerate the taint gpu":       func(w *world) { w.editNode("new-0", tainted("gpu")) },
	} {
		w := newWorld(1, 1)
		w.add(web, "old-0", "new-0", "new-0")
		w.outage = errors.New("a webhook says no")
		expect(t, w, "probe web-0")

		meanwhile(w)
		w.outage, w.now = nil, w.now.Add(lastRetry)

		assert.Contains(t, report.Summarize(expect(t, w).Blockers)[0], "shop/web-0 on old-0: "+says)
	}
}

func TestARefusedPodDoesNotKeepItsBrokenSiblingFromMoving(t *testing.T) {
	w := newWorld(3, 1)
	w.add(web, "old-0", "old-1", "old-2")
	w.outage = errors.New("a webhook says no")
	expect(t, w, "probe web-0")

	w.editPod("web-1", unready)
	w.outage, w.now = nil, w.now.Add(lastRetry)

	expect(t, w, "evict web-1")
	w.replace("web-1", ready)
	expect(t, w, "evict web-0")
}

func TestOnlyForceLeavesAPodToEndWithItsNode(t *testing.T) {
	const comesBack = "Deployment shop/web tolerates the cordon, and its pods keep coming back"
	for name, c := range map[string]struct {
		app   app
		nodes []string
	}{
		"one replica":              {web, []string{"old-0"}},
		"one of three":             {web, []string{"old-0", "new-0", "new-0"}},
		"two that a budget allows": {web.budget(1), []string{"old-0", "old-0", "new-0"}},
	} {
		w := newWorld(1, 1)
		w.add(c.app, c.nodes...)
		plan, moves := w.run()
		for len(moves) > 0 {
			for _, move := range moves {
				w.replace(move[len("evict "):], ready, func(p *corev1.Pod) { p.Spec.NodeName = "old-0" })
			}
			plan, moves = w.run()
		}

		require.False(t, plan.Done, name)
		assert.Contains(t, says(plan), comesBack, name)
		w.roll.Force = true
		w.stall(plan)
		assert.True(t, expect(t, w).Done, name)
	}
}
