package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// CheckRoll makes sure that the gates answer, and that nothing in the cluster or in IAM rules the roll out.
func (c *Component) CheckRoll(ctx context.Context, client *drainer.Drainer, plan replace.Plan) error {
	if live := c.Live(); live != nil && live.Tags[lineage.OwnerTag] == "" { // the cluster may have been out of reach when it was adopted
		if err := c.requireNodes(ctx, client, *live); err != nil {
			return err
		}
	}
	if err := c.checkNoAbort(ctx, client); err != nil {
		return err
	}
	if !plan.UndoesEdit {
		if err := BrokenGates(c.AskGates(ctx)); err != nil {
			return err
		}
	}
	original, _ := c.Family.In(c.Cluster()).Original()
	if plan.Replacement.Course().InWaves() {
		if err := c.Site.AWS.CheckScaling(ctx, original); err != nil {
			return fmt.Errorf("drain.maxExtraNodes: %w", err)
		}
	}
	return nil
}

// checkNoAbort refuses, as drain.abort does, to make a group that would be given up at once.
func (c *Component) checkNoAbort(ctx context.Context, client *drainer.Drainer) error {
	nodes, err := client.Nodes(ctx)
	nodes = slices.DeleteFunc(nodes, func(n *corev1.Node) bool { return n.Annotations[snapshot.RequestAnnotation] != snapshot.AbortRequest })
	if len(nodes) == 0 {
		return err
	}
	groups, err := roll.Describe(ctx, c.Site, c.Family.Standing())
	for _, n := range nodes {
		if slices.ContainsFunc(groups, func(g snapshot.Group) bool { return snapshot.GroupOf(n, g) == g.Name && !g.Removed(n) }) {
			request := drain.AbortRequested(n.Name)
			return errors.New(request.Reason + ". " + request.Remedy)
		}
	}
	return err
}

// AskGates passes over those that a preview does not know yet.
func (c *Component) AskGates(ctx context.Context) []gate.Answer {
	if len(c.Settings.Gates) == 0 {
		return nil
	}
	reach, err := c.Site.Reach(ctx, c.Route())
	if err != nil {
		return nil // the caller hears of the cluster's trouble by itself
	}
	var known []*gate.Gate
	gates := gate.New(c.Settings.Gates, reach)
	for i, spec := range c.Settings.Gates {
		if spec.Alarm != "" || spec.URL != "" {
			known = append(known, gates[i])
		}
	}
	return gate.AskAll(ctx, known)
}

// BrokenGates names the gates that can never be asked.
func BrokenGates(answers []gate.Answer) error {
	var faults []error
	for _, a := range answers {
		if a.Broken {
			faults = append(faults, errors.New(a.Gate+": "+a.Detail))
		}
	}
	return errors.Join(faults...)
}

// PreviewQuota takes it that the update will discard the failed attempts.
func (c *Component) PreviewQuota(ctx context.Context) error {
	_, err := c.Site.AdmitRoll(ctx, c.Cluster(), c.Owner, c.Family, c.Family.FailedAttempts())
	return err
}

// ExplainFailure says why the AWS provider has failed to apply the group. All that reaches us of its error is the engine's end.
func (c *Component) ExplainFailure(ctx context.Context, plan replace.Plan) error {
	unexplained := errors.New("the AWS provider has failed, and its own error says why")
	if c.Preview || c.Site == nil || !plan.Action.Creates() {
		return unexplained
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), adviceBudget)
	defer cancel()
	family, _ := c.Site.Generations(ctx, c.Owner, lineage.AnyIn(c.Cluster()))
	if len(family) == 0 {
		return unexplained
	}
	newest := family.ByAge()[len(family)-1]
	if (newest.LacksCapacity() || newest.Short()) && plan.Action.Replaces() && !plan.Replacement.Course().InWaves() {
		c.Log.Warning("AWS could not launch all the new nodes beside the old ones; " + report.TryWaves + ".")
	}
	switch {
	case newest.Failed():
		return fmt.Errorf("the new group %s is %s", newest.Name, newest.Condition())
	case newest.Short():
		return fmt.Errorf("the new group %s has launched %d of %d", newest.Name, newest.Launched, newest.Desired)
	}
	return unexplained
}
