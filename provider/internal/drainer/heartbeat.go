package drainer

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// Caller is a Pulumi run, as someone who has only kubectl is told of it.
type Caller struct {
	// Stack is project/stack, and Origin the CI run's URL or the machine's name.
	Stack, Origin string
	// ID tells two runs of one stack apart.
	ID string
}

func (r Caller) String() string { return "stack " + r.Stack + ", from " + r.Origin }

func (r Caller) holder() string { return r.String() + " (" + r.ID + ")" }

const heartbeatInterval = 3 * time.Second

// heartbeat shows a roll on its Lease. It goes on between the drains of a run, until the roll ends or stops.
type heartbeat struct {
	owner string
	stop  context.CancelFunc
	ended chan struct{}
	// nudge brings the next beat forward.
	nudge chan struct{}

	mu sync.Mutex
	// drainer and roll are those of the latest drain.
	drainer *Drainer
	roll    drain.Roll
	status  report.Status
	phase   string
	// expired is the cluster's answer, once it no longer knows the run's credentials.
	expired error
}

// beat returns the roll's heartbeat, and reports whether it has had to start one.
func (d *Drainer) beat(roll drain.Roll) (h *heartbeat, started bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	h = d.heartbeats[roll.Owner]
	if started = h == nil; started {
		h = &heartbeat{owner: roll.Owner, ended: make(chan struct{}), nudge: make(chan struct{}, 1)}
		d.heartbeats[roll.Owner] = h
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.drainer, h.expired = d, nil; started || !roll.Stopping { // to finish some surges is part of what came before
		h.roll, h.phase = roll, phaseOf(roll)
	}
	if started {
		var ctx context.Context
		ctx, h.stop = context.WithCancel(d.lifetime)
		go h.run(ctx)
	} else if len(h.nudge) == 0 {
		h.nudge <- struct{}{}
	}
	return h, started
}

func phaseOf(roll drain.Roll) string {
	if roll.Back {
		return "rolling-back"
	}
	return string(roll.Stage)
}

// silence ends a roll's heartbeat, and returns it. That is nil if there was none.
func (d *Drainer) silence(owner string) *heartbeat {
	d.mu.Lock()
	h := d.heartbeats[owner]
	delete(d.heartbeats, owner)
	d.mu.Unlock()
	if h != nil {
		h.stop()
		<-h.ended
	}
	return h
}

func (h *heartbeat) run(ctx context.Context) {
	defer close(h.ended)
	beat := func(ctx context.Context) error { return h.write(ctx, true) }
	for ctx.Err() == nil {
		err := send(ctx, beat) // which lets a write land before the Lease is deleted
		if apierrors.IsUnauthorized(err) {
			err = send(ctx, beat) // the first 401 has an exec plugin fetch a new token
		}
		if apierrors.IsUnauthorized(err) {
			h.mu.Lock()
			h.expired = fmt.Errorf("the cluster no longer accepts the run's token: %w", err)
			h.mu.Unlock()
		}
		select {
		case <-time.After(heartbeatInterval):
		case <-h.nudge:
		case <-ctx.Done():
		}
	}
}

func (h *heartbeat) show(status report.Status) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status = status
}

func (h *heartbeat) credentialsErr() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.expired
}

// write has a field manager of its own, so that it leaves the ledger alone. A Lease with no holder is a roll with no run.
func (h *heartbeat) write(ctx context.Context, alive bool) error {
	h.mu.Lock()
	d, s := h.drainer, h.status
	phase := h.phase
	if freeze, frozen := s.Barriers.Freeze(); frozen && alive {
		phase = string(freeze.Cause)
	}
	lease := rollLease(h.owner).WithAnnotations(map[string]string{
		"eksroll.io/roll":     describe(h.roll),
		"eksroll.io/run":      d.run.String(),
		"eksroll.io/phase":    phase,
		"eksroll.io/progress": s.Counts(),
		"eksroll.io/blockers": strings.Join(s.Troubles(), "\n"),
	})
	h.mu.Unlock()
	spec := coordinationapply.LeaseSpec().WithLeaseDurationSeconds(int32(leaseDuration.Seconds())).WithRenewTime(metav1.NowMicro())
	if alive {
		spec.WithHolderIdentity(d.run.holder())
	}
	_, err := d.client.CoordinationV1().Leases(leaseNamespace).Apply(ctx, lease.WithSpec(spec), metav1.ApplyOptions{FieldManager: "eksroll-heartbeat", Force: true})
	return err
}

// signOff leaves on the Lease how a roll has stopped.
func (h *heartbeat) signOff(ctx context.Context, stop *report.Stop) {
	h.mu.Lock()
	h.status, h.phase = stop.Status, string(stop.Outcome())
	h.mu.Unlock()
	_ = h.write(ctx, false) // without it, the heartbeat goes stale, which says as much
}
