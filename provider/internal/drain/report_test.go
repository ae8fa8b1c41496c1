package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

func TestAStopSaysWhatWhoAndWhatNext(t *testing.T) {
	w := newWorld(2, 1)
	w.roll.MaxUnavailable, w.roll.StallTimeout = 2, 15*time.Minute
	w.add(db.budget(1), "old-0")
	w.add(web.named("train").with(cpu("6")), "old-0", "old-1", "old-1")
	plan, _ := w.run()
	giveUpAt, why := NewStallClock(w.roll, w.now).Observe(plan, w.memory, w.now)

	assert.Equal(t, w.now.Add(15*time.Minute), giveUpAt)
	assert.EqualError(t, &report.Stop{Why: why, Status: plan.Status}, "roll stopped: nothing moved for 15m (0 of 2 nodes drained)\n"+
		"  shop/train-0 and 2 more: no node that stays has 6 cpu free (most: 4)\n"+
		"  shop/db-0 on old-0: PodDisruptionBudget shop/db allows no disruption (needs 1 healthy, has 1)\n"+
		"  See [fits-nowhere], [disruption-budget] in eksroll's docs/runbook.md\n"+
		"Both groups are still running. Fix the above and run `pulumi up` to go on.\n"+
		"If this program declares the budget, relax it rather than remove it: Pulumi deletes it only after the drain.")
	assert.Equal(t, "0 of 2 nodes drained, 4 pods to move; waiting for shop/train-0 and 2 more: no node that stays has 6 cpu free (most: 4)", plan.Line())
}

func TestOnlyANewBestIsProgress(t *testing.T) {
	clock := NewStallClock(Roll{Options: Options{StallTimeout: time.Hour}}, epoch)
	at := func(minutes, podsLeft int, causes ...report.Cause) time.Duration {
		plan := Plan{Status: report.Status{Progress: report.Progress{PodsLeft: podsLeft}}}
		for _, cause := range causes {
			plan.Blockers = append(plan.Blockers, report.Blocker{Cause: cause})
		}
		giveUpAt, _ := clock.Observe(plan, NewMemory(), epoch.Add(time.Duration(minutes)*time.Minute))
		return giveUpAt.Sub(epoch) / time.Minute
	}

	assert.EqualValues(t, 60, at(0, 5))
	assert.EqualValues(t, 70, at(10, 4))
	assert.EqualValues(t, 70, at(20, 5), "a pod came back")
	assert.EqualValues(t, 70, at(30, 4), "and left again")
	assert.EqualValues(t, 70, at(40, 4, report.Misfit, report.Terminating), "room may yet come free")
	assert.EqualValues(t, 51, at(50, 4, report.Misfit), "a misfit that lasts a minute is proof")
}

func TestPreviewAppliesTheDrainsRulesToNodesThatDoNotExistYet(t *testing.T) {
	w := newWorld(1, 0)
	w.roll.New = nil
	w.editNode("old-0", func(n *corev1.Node) { n.Labels["pool"], n.Labels[corev1.LabelInstanceTypeStable] = "blue", "m5.large" })
	selects := func(key, value string) podEdit {
		return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
	}
	w.add(web.with(cpu("3")), "old-0", "old-0")
	w.add(web.named("blue").with(selects("pool", "blue")), "old-0", "old-0")
	w.add(web.named("typed").with(selects(corev1.LabelInstanceTypeStable, "m5.large")), "old-0", "old-0")
	w.add(db.budget(1), "old-0")
	w.sync()

	preview := Preview(w.cluster, w.roll, &NodeTemplate{
		Dropped: []string{"pool"}, SameSize: true, Choices: map[string][]string{corev1.LabelInstanceTypeStable: {"c5.large", "m5.large"}},
	}, w.now)

	assert.Equal(t, 7, preview.PodsLeft)
	assert.Equal(t, []string{
		"shop/blue-0 and 1 more: no node that stays matches its node selector or affinity",
		"shop/db-0: PodDisruptionBudget shop/db allows no disruption (needs 1 healthy, has 1)",
	}, report.Summarize(preview.Blockers))
	assert.Equal(t, []string{"StatefulSet shop/db: it is a single replica that cannot run twice, because only a Deployment can start an extra pod"}, report.Summarize(preview.Gaps))
}

// A hold that nothing else knows of reaches the status line, the stop, the preview and the report.
func TestAHoldNeedsNoWordsButItsOwn(t *testing.T) {
	status := report.Status{Barriers: report.Barriers{{Cause: "freeze", Effect: report.Stops, Reason: "a change freeze is on", Remedy: "Lift it."}}}
	d := report.NewDocument("urn")
	d.Fail(status.Stop())

	assert.Contains(t, status.Line(), "; a change freeze is on")
	assert.ErrorContains(t, status.Stop(), "roll stopped: a change freeze is on")
	assert.Equal(t, []string{"No pod would move now, because a change freeze is on"}, status.PreviewWarnings(false, false))
	assert.Equal(t, report.WillStop, status.Outcome(false))
	assert.Equal(t, []report.Obstacle{{Code: "freeze", Reason: "a change freeze is on", Remedy: "Lift it."}}, d.Blockers)
}
