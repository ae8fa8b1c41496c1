package asg

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// closingProcesses launch instances, or end them with no drain: a node whose pod has left may fail its load balancer's check.
func closingProcesses() []string {
	return []string{"Launch", cloud.Healing, "AlarmNotification", "ScheduledActions"}
}

// Taint keeps a group from launching instances. Only its user data could taint those that join later.
func (f *Fleet) Taint(ctx context.Context, g cloud.Group, _ string) (busy bool, err error) {
	for _, process := range closingProcesses() {
		if err := f.account.Suspend(ctx, g, process); err != nil {
			return false, f.unlessGone(ctx, g, err)
		}
	}
	return false, nil
}

// Untaint undoes Taint, but for what ResumeHealing does once the pods are back.
func (f *Fleet) Untaint(ctx context.Context, g cloud.Group, _ string) error {
	for _, process := range closingProcesses() {
		if process == cloud.Healing {
			continue
		}
		if err := f.account.Resume(ctx, g, process); err != nil {
			return err
		}
	}
	return nil
}

// ResumeHealing lets AWS replace unhealthy instances again, unless a load balancer has yet to pass them. AWS has
// gone on marking the drained ones, never takes a mark back, and would end them now that they hold pods.
func (f *Fleet) ResumeHealing(ctx context.Context, g cloud.Group) (resumed bool, err error) {
	if g.Tags[cloud.SuspendedTag+cloud.Healing] == "" {
		return true, nil
	}
	if g.ChecksBalancers {
		balancers, err := f.account.Balancers(ctx, g, g.Nodes)
		if err != nil || slices.ContainsFunc(balancers, func(b cloud.Balancer) bool { return b.Healthy < b.Total }) {
			return false, err
		}
		for _, instance := range g.Unhealthy {
			if err := f.account.MarkHealthy(ctx, g, instance); err != nil {
				return false, err
			}
		}
	}
	return true, f.account.Resume(ctx, g, cloud.Healing)
}

// discoveryTags maps each tag by which the cluster autoscaler finds a group to the one that keeps it meanwhile.
// They are the user's, so a group need not have them, and they are put back just as they were.
func discoveryTags(g cloud.Group) map[string]string {
	return map[string]string{
		"k8s.io/cluster-autoscaler/enabled":           lineage.HiddenTag + "enabled",
		"k8s.io/cluster-autoscaler/" + g.Cluster.Name: lineage.HiddenTag + "cluster",
	}
}

// HideFromAutoscaler takes those tags off.
func (f *Fleet) HideFromAutoscaler(ctx context.Context, g cloud.Group) error {
	for key, keeper := range discoveryTags(g) {
		if value, ok := g.Tags[key]; ok {
			if err := f.Record(ctx, g, lineage.Entry{keeper: fmt.Sprintf("%t/%s", slices.Contains(g.Propagated, key), value)}); err != nil {
				return err
			}
			if err := f.Erase(ctx, g, key); err != nil {
				return err
			}
		}
	}
	return nil
}

// ShowToAutoscaler undoes HideFromAutoscaler.
func (f *Fleet) ShowToAutoscaler(ctx context.Context, g cloud.Group) error {
	for key, keeper := range discoveryTags(g) {
		if propagated, value, ok := strings.Cut(g.Tags[keeper], "/"); ok {
			if err := f.account.TagSelfManagedGroup(ctx, g, key, value, propagated == "true"); err != nil {
				return err
			}
			if err := f.Erase(ctx, g, keeper); err != nil {
				return err
			}
		}
	}
	return nil
}
