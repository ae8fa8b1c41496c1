package drainer

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
	"github.com/eksroll/pulumi-eksroll/provider/internal/window"
)

// request annotates a node. nil takes the annotation off.
func (w *world) request(node string, value any) {
	text, _ := json.Marshal(value)
	_, _ = w.api.patchNode(node, strings.NewReader(`{"metadata": {"annotations": {"`+snapshot.RequestAnnotation+`": `+string(text)+`}}}`))
}

func (w *world) stop(ctx context.Context, t *testing.T) *report.Stop {
	stop := new(report.Stop)
	require.ErrorAs(t, w.run(ctx), &stop)
	return stop
}

func TestAWindowThatClosesLetsTheTurnEnd(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		time.Sleep(time.Until(time.Now().Truncate(24 * time.Hour).Add(24*time.Hour - podStart/2)))
		w.roll.Windows = window.Schedule{{Start: 22 * 60, End: 0}}

		stop := w.stop(t.Context(), t)

		assert.Equal(t, report.Paused, stop.Outcome())
		assert.Contains(t, stop.Error(), "roll paused: drain.windows is closed until Sun 2000-01-02 22:00 UTC (1 of 3 nodes drained)")
		assert.Len(t, w.evictedAt, 1)
	})
}

func TestAHoldIsNoStall(t *testing.T) {
	for _, value := range []string{"hold", "pause", ""} {
		inWorld(t, 3, func(t *testing.T, w *world) {
			w.onEviction = func(n int) {
				if n == 1 {
					w.request("new-2", value)
					time.AfterFunc(2*time.Hour, func() { w.request("new-2", nil) })
				}
			}

			require.NoError(t, w.run(t.Context()))

			assert.InDelta(t, 2*time.Hour, w.evictedAt[1].Sub(w.evictedAt[0]), float64(2*time.Second), value)
		})
	}
}

func TestAHoldEndsAsAPauseAtTheTimeout(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		w.request("old-2", "hold")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Hour, report.ErrTimeout)
		defer cancel()

		stop := w.stop(ctx, t)

		assert.Equal(t, report.Paused, stop.Outcome())
		assert.Contains(t, stop.Error(), "kubectl annotate node old-2 eksroll.io/request-")
		assert.Empty(t, w.evictedAt)
	})
}

func TestAnAbortCountsBeforeAHold(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		w.request("old-0", "hold")
		time.AfterFunc(time.Hour, func() { w.request("new-1", "abort") })

		assert.True(t, w.stop(t.Context(), t).CallsForRollback(false))
	})
}

func TestOneRunAtATimeDrains(t *testing.T) {
	for name, dies := range map[string]bool{"the other ends": false, "the other dies": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 3, func(t *testing.T, w *world) {
				life, kill := context.WithCancel(t.Context())
				defer kill()
				unlock := New(life, w.drainer.client, Caller{Stack: "shop/batch"}).Lock("other")
				time.Sleep(time.Second)
				end := time.Now().Add(time.Hour)
				time.AfterFunc(time.Hour, map[bool]func(){false: unlock, true: kill}[dies])

				require.NoError(t, w.run(t.Context()))

				assert.WithinRange(t, w.evictedAt[0], end, end.Add(map[bool]time.Duration{false: 5 * time.Second, true: 25 * time.Second}[dies]))
			})
		})
	}
}

func TestARunThatCannotRenewTheLockMovesNoMore(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		w.roll.MaxUnavailable = 3
		w.onEviction = func(int) { w.api.refuseLeases(http.StatusForbidden) }

		assert.Contains(t, w.stop(t.Context(), t).Error(), "the cluster's lock cannot be taken")
		assert.Len(t, w.evictedAt, 1)
	})
}

func TestExpiredCredentialsStopAtOnce(t *testing.T) {
	for name, expire := range map[string]func(*world){
		"AWS":         func(w *world) { w.awsErr = cloud.ErrExpired },
		"the cluster": func(w *world) { w.api.refuseLeases(http.StatusUnauthorized) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 3, func(t *testing.T, w *world) {
				w.onEviction = func(int) { expire(w) }

				stop := w.stop(t.Context(), t)

				assert.EqualValues(t, "credentials-expired", stop.Barrier.Cause)
				assert.Less(t, time.Since(w.evictedAt[0]), 10*time.Second)
			})
		})
	}
}
