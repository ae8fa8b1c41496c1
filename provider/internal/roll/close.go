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
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// hideFromAutoscaler is needed because that does not heed cordons, and might grow an old group in place of the new one.
func (s *handover) hideFromAutoscaler(ctx context.Context, old lineage.Family) error {
	for _, g := range old.Filter(cloud.Group.Working) {
		if err := s.world.HideFromAutoscaler(ctx, g); errors.Is(err, cloud.ErrDenied) {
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
		busy, err := s.world.Taint(ctx, g, snapshot.RetiringTaint)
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
	described, err := describe(ctx, s.world, g)
	if err != nil {
		return false, err
	}
	nodes, err := s.cluster.Nodes(ctx)
	return slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
		return snapshot.GroupOf(n, described) == g.Name && snapshot.HasLostTaint(n, described)
	}), err
}

func isClosed(g cloud.Group) bool {
	return slices.Contains(g.TaintKeys, snapshot.RetiringTaint) || lineage.WasClosed(g)
}

// open undoes, in AWS, the closing of a group.
func (s *handover) open(ctx context.Context, ref cloud.GroupRef) error {
	g, err := s.world.Group(ctx, ref)
	if err == nil && g.Updating() { // as after an interrupt
		if err = s.awaitIdle(ctx, g, "to be reopened"); err == nil {
			g, err = s.world.Group(ctx, ref)
		}
	}
	if err != nil {
		return err
	}
	if err := s.world.Untaint(ctx, g, snapshot.RetiringTaint); errors.Is(err, cloud.ErrDegraded) {
		s.log.Warning(report.StillTainted(g, err))
	} else if err != nil {
		return err
	}
	if err := s.world.ShowToAutoscaler(ctx, g); errors.Is(err, cloud.ErrDenied) {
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
		latest, err := s.world.Group(ctx, g.GroupRef)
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
