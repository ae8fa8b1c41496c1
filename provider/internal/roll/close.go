package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// close keeps the nodes that join an old group late from taking pods.
func (s *handover) close(ctx context.Context) (outcome, error) {
	if s.strategy.Traits().KeepsOldNodesOpen {
		return finished, nil
	}
	tainted, err := s.taint(ctx, s.here())
	if !tainted || err != nil {
		return finished, err
	}
	// The taint reaches the cordoned nodes too, where it would keep daemons from restarting. To cordon again lifts it.
	return finished, s.take(ctx, s.here(), drain.Cordon)
}

// hideFromAutoscaler is needed because that does not heed cordons, and might grow an old group in place of the new one.
func (s *handover) hideFromAutoscaler(ctx context.Context, old lineage.Family) error {
	for _, g := range old.Filter(cloud.Group.Working) {
		if err := s.site.HideFromAutoscaler(ctx, g); errors.Is(err, cloud.ErrDenied) {
			s.log.Warning(report.MayStillGrow(err))
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// taint covers the nodes that join while nothing of ours is running.
// EKS takes no change to a group that is not ACTIVE; the cordons must do for those.
func (s *handover) taint(ctx context.Context, groups lineage.Family) (tainted bool, err error) {
	for _, g := range groups {
		if !g.Active() || slices.Contains(g.TaintKeys, snapshot.RetiringTaint) {
			continue
		}
		if lost, err := s.hasLostTaint(ctx, g); err != nil {
			return tainted, err
		} else if lost {
			continue // EKS might put it back, and a NoExecute taint would end every pod at once
		}
		busy, err := s.site.Taint(ctx, g, snapshot.RetiringTaint)
		if busy {
			s.log.Warning(report.NotTainted(g))
		} else if err == nil {
			tainted, err = true, s.awaitIdle(ctx, g, "tainted")
		}
		if err != nil {
			return tainted, err
		}
	}
	return tainted, nil
}

func (s *handover) hasLostTaint(ctx context.Context, g cloud.Group) (bool, error) {
	if len(g.TaintKeys) == 0 {
		return false, nil
	}
	described, err := describe(ctx, s.site, g)
	if err != nil {
		return false, err
	}
	nodes, err := s.cluster.Nodes(ctx)
	return slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
		return snapshot.GroupOf(n, described) == g.Name && snapshot.HasLostTaint(n, described)
	}), err
}

// open undoes, in AWS, the closing of a group.
func (s *handover) open(ctx context.Context, ref cloud.GroupRef) error {
	g, err := s.site.Group(ctx, ref)
	if err == nil && g.Updating() { // as after an interrupt
		if err = s.awaitIdle(ctx, g, "to be reopened"); err == nil {
			g, err = s.site.Group(ctx, ref)
		}
	}
	if err != nil {
		return err
	}
	if err := s.site.Untaint(ctx, g, snapshot.RetiringTaint); err != nil {
		return err
	}
	if err := s.site.ShowToAutoscaler(ctx, g); errors.Is(err, cloud.ErrDenied) {
		s.log.Warning(report.MayNotGrow(g, err))
	} else if err != nil {
		return err
	}
	return s.awaitIdle(ctx, g, "reopened")
}

// awaitIdle waits for EKS to finish changing a group that is, by now, tainted or drained.
func (s *handover) awaitIdle(ctx context.Context, g cloud.Group, state string) error {
	var updating bool
	err := wait.PollUntilContextTimeout(ctx, time.Second, s.route.Options.StallTimeout, true, func(context.Context) (bool, error) {
		latest, err := s.site.Group(ctx, g.GroupRef)
		updating = latest.Updating()
		return !updating, ignoreNotFound(err)
	})
	switch {
	case err != nil && updating:
		return fmt.Errorf("%s is %s, but EKS is still updating it; run `pulumi up` again", g.Name, state)
	case err != nil:
		return fmt.Errorf("%s is %s, but its status is not known: %w", g.Name, state, err)
	}
	return nil
}
