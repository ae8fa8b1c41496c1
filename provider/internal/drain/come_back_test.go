package drain

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// answer replies to the one question of a world in which nothing has moved.
func (w *world) answer(t *testing.T, a Answer) {
	t.Helper()
	plan := expect(t, w)
	require.Len(t, plan.Questions, 1)
	w.roll.DryRuns.Answered(plan.Questions[0], a, w.now)
}

func asking() *world {
	w := newWorld(1, 1)
	w.roll.DryRuns = NewDryRuns()
	w.add(db, "old-0")
	return w
}

func TestNoPodMovesUntilItsReplacementWouldBeAdmitted(t *testing.T) {
	w := asking()
	w.answer(t, Answer{Err: errors.New("failed calling webhook")})
	assert.Contains(t, says(expect(t, w)), "cannot admit its replacement now: failed calling webhook")

	w.pass(refusedFor)
	w.answer(t, Answer{Refusal: "violates PodSecurity"})
	plan := expect(t, w)
	assert.Contains(t, says(plan), "shop/db-0 on old-0: the API server would refuse its replacement: violates PodSecurity")
	giveUpAt, _ := NewStallClock(w.roll, w.now).Observe(plan, w.memory, w.now)
	assert.Equal(t, w.now.Add(misfitGrace), giveUpAt)

	w.pass(refusedFor)
	w.answer(t, Answer{})
	expect(t, w, "evict db-0")
}

func TestAnOldAnswerMovesNoPod(t *testing.T) {
	w := asking()
	w.answer(t, Answer{})
	w.pass(admittedFor)

	assert.Len(t, expect(t, w).Questions, 1)
}

func TestARollThatMayNotAskGoesOn(t *testing.T) {
	w := asking()
	w.answer(t, Answer{Forbidden: true})

	expect(t, w, "evict db-0")
}

func TestPreviewTellsWhatADryRunRefuses(t *testing.T) {
	w := asking()
	w.roll.NoSurge = false
	w.add(web, "old-0")
	w.sync()
	questions := Questions(w.cluster, w.roll, w.now)
	require.Len(t, questions, 2)
	require.Nil(t, questions[0].Surge)
	require.NotNil(t, questions[1].Surge)
	w.roll.DryRuns.Answered(questions[0], Answer{Refusal: "no"}, w.now)
	w.roll.DryRuns.Answered(questions[1], Answer{SurgeRefusal: "no"}, w.now)

	status := w.preview()

	require.Len(t, status.Blockers, 2)
	assert.Equal(t, []report.Cause{report.Inadmissible, report.SurgeRefused}, []report.Cause{status.Blockers[0].Cause, status.Blockers[1].Cause})
	assert.Equal(t, report.WillStop, status.Outcome(false))
}

func TestAnOverdrawnQuotaKeepsAPod(t *testing.T) {
	w := newWorld(1, 1)
	w.add(db.with(cpu("2")), "old-0")
	w.publishQuota("1", "2")

	assert.Contains(t, says(expect(t, w)), "ResourceQuota shop/all is overdrawn")
}

func TestAPodWhoseClaimIsBeingDeletedKeepsItsData(t *testing.T) {
	w := newWorld(1, 1)
	w.add(db.with(mountsData), "old-0")
	w.publish(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data", DeletionTimestamp: &metav1.Time{Time: w.now}}})

	assert.Equal(t, report.WillStop, w.preview().Outcome(false))
	plan := expect(t, w)
	assert.Equal(t, report.LocalData, plan.Blockers[0].Cause)
	assert.Contains(t, says(plan), "its claim shop/data is being deleted")

	w.roll.EvictHeldPods = []string{"shop/data"}
	expect(t, w, "evict db-0")
}
