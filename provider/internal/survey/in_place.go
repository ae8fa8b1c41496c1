package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// CheckShrink makes sure that the gates can be asked, and that IAM lets single instances be ended.
func (c *Component) CheckShrink(ctx context.Context) error {
	if _, err := c.Connect(ctx); err != nil {
		return err
	}
	return cmp.Or(BrokenGates(c.AskGates(ctx)), c.Site.AWS.CheckScaling(ctx, *c.Live()))
}

// CheckLabels refuses an edit of the labels that would take a DaemonSet off the group's nodes.
func (c *Component) CheckLabels(ctx context.Context, edit replace.Relabelling) error {
	budget := time.Minute
	if c.Preview {
		budget = PreviewBudget
	}
	reaching, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	route := c.Route()
	route.LooksOnly = true
	var lost []report.Blocker
	var groups drain.Groups
	cluster, _, err := c.Site.Connect(reaching, route)
	if err == nil {
		groups, err = roll.Observe(reaching, c.Site, lineage.Family{*c.Live()}, nil)
	}
	if err == nil {
		err = cluster.Inspect(ctx, groups, budget, func(s *snapshot.Cluster) {
			lost = drain.EvictedByLabels(s, groups.Old[0], c.Settings.Options, edit.Set, edit.Dropped)
		})
	}
	switch {
	case len(lost) > 0:
		return errors.New(report.List("labels: this edit would take these off the group's nodes. Change them first:", lost))
	case err != nil && c.Preview:
		c.Log.Warning("labels: the cluster was not asked whether a DaemonSet depends on them: " + err.Error())
	case err != nil:
		return fmt.Errorf("labels: the cluster has to be asked whether a DaemonSet depends on them (drain.skip does without): %w", err)
	}
	return nil
}
