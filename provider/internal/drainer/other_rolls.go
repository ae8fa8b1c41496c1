package drainer

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// readOtherLedgers has the memory learn from those of the cluster's other rolls, whichever stack they belong to.
func (r *loop) readOtherLedgers(ctx context.Context, learn func(*drain.Ledger)) error {
	leases, err := r.listLeases(ctx)
	if err != nil {
		return err
	}
	return learnFromOthers(leases, r.live, r.roll.Owner, learn)
}

func learnFromOthers(leases []coordinationv1.Lease, live *snapshot.Live, owner string, learn func(*drain.Ledger)) error {
	for _, lease := range leases {
		if other := new(drain.Ledger); !belongsTo(lease, owner) {
			if err := readInto(other, lease); err != nil {
				return err
			}
			live.Locked(func(*snapshot.Cluster) { learn(other) })
		}
	}
	return nil
}

// overhear learns which workloads were crashing before another run moved them. Their new pods will not show that,
// and that run deletes its ledger before it lets go of the lock.
func (r *loop) overhear(ctx context.Context) {
	if r.floorsKnown || time.Since(r.overheardAt) < pollInterval {
		return
	}
	var anotherIsDraining bool
	r.live.Locked(func(c *snapshot.Cluster) {
		ours := c.NodesOf(r.roll.All()...)
		for _, n := range c.InTurn {
			anotherIsDraining = anotherIsDraining || !slices.Contains(ours, n)
		}
	})
	if anotherIsDraining {
		_ = r.readOtherLedgers(ctx, r.memory.LearnCrashes) // readLock reports one that cannot be read
		r.overheardAt = time.Now()
	}
}
