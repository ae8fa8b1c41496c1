package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// EKS takes up to ten minutes to delete a group.
const deletionBudget = 20 * time.Minute

// PrepareRoll makes sure that the cluster and the gates answer, and that AWS has room for a new group.
func (c *Component) PrepareRoll(ctx context.Context, plan replace.Plan) error {
	client, err := c.Connect(ctx)
	if err != nil {
		return err
	}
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
	c.discard(ctx, client, plan.FailedAttempts)
	if err := c.awaitDiscarded(ctx); err != nil { // their instances may be all the room that the account has
		return err
	}
	return c.reserveQuota(ctx)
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
	gates, err := c.Site.Gates(ctx, c.Route(), c.Settings.Gates)
	if err != nil {
		return nil // the caller hears of the cluster's trouble by itself
	}
	var known []*gate.Gate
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

func (c *Component) awaitDiscarded(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, deletionBudget)
	defer cancel()
	return c.Site.AwaitGone(ctx, c.Discarded)
}

// discard deletes those of the attempts that hold no pod.
func (c *Component) discard(ctx context.Context, client *drainer.Drainer, attempts lineage.Family) {
	for _, g := range attempts {
		if err := c.Site.Discard(ctx, client, c.Owner, c.Family, g); err != nil {
			c.Log.Warning(fmt.Sprintf("The earlier attempt %s is kept, and billed, for now: %v", g.Name, err))
			continue
		}
		c.Log.Info(fmt.Sprintf("Deleting the earlier attempt %s, which holds no pod.", g.Name))
		c.Discarded = append(c.Discarded, g)
		if !g.Failed() { // its size would count towards the next group's
			c.Family = c.Family.Filter(func(other cloud.Group) bool { return other.ARN != g.ARN })
		}
	}
}

func (c *Component) reserveQuota(ctx context.Context) error {
	if certain, err := c.Site.AdmitRoll(ctx, c.Cluster(), c.Owner, c.Family, c.Discarded); certain {
		return err
	}
	return nil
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

// RecordHandover notes in AWS that the Drain in state is about to be replaced.
func (c *Component) RecordHandover(ctx context.Context, current cloud.GroupRef) error {
	if c.Preview {
		return nil
	}
	for _, g := range c.Family.Abandoned() {
		c.Log.Warning(report.Abandoned(g))
	}
	g, ok := c.Family.Besides(current).Find(c.Prior.GroupOfDrain())
	if !ok {
		return nil
	}
	if err := roll.RecordDrainReplaced(ctx, c.Site, c.Owner, g); err != nil && !c.Skip {
		return err
	}
	return nil
}
