// Package prepare is all that a component changes in AWS and the cluster from outside its Drains, mostly before it registers a group.
package prepare

import (
	"context"
	"fmt"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// EKS takes up to ten minutes to delete a group.
const deletionBudget = 20 * time.Minute

// Roll checks that one can begin, deletes the attempts that have failed, and takes its share of the quota on groups.
func Roll(ctx context.Context, c *survey.Component, plan replace.Plan) error {
	client, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	if err := c.CheckRoll(ctx, client, plan); err != nil {
		return err
	}
	discard(ctx, c, client, plan.FailedAttempts)
	if err := awaitDiscarded(ctx, c); err != nil { // their instances may be all the room that the account has
		return err
	}
	return reserveQuota(ctx, c)
}

// discard deletes those of the attempts that hold no pod.
func discard(ctx context.Context, c *survey.Component, client *drainer.Drainer, attempts lineage.Family) {
	for _, g := range attempts {
		if err := c.Site.Discard(ctx, client, c.Owner, c.Family, g, c.Route().Options); err != nil {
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

func awaitDiscarded(ctx context.Context, c *survey.Component) error {
	ctx, cancel := context.WithTimeout(ctx, deletionBudget)
	defer cancel()
	return c.Site.AwaitGone(ctx, c.Discarded)
}

func reserveQuota(ctx context.Context, c *survey.Component) error {
	if certain, err := c.Site.AdmitRoll(ctx, c.Cluster(), c.Owner, c.Family, c.Discarded); certain {
		return err
	}
	return nil
}

// CarryAttachments does not leave that to the group's Drain, which may queue behind another that is moving pods onto this group already.
// The Drain repeats it, and so reports what fails here.
func CarryAttachments(ctx context.Context, c *survey.Component, current cloud.GroupRef, handover replace.Handover) {
	if c.Preview || len(handover.Predecessors) == 0 {
		return
	}
	successor, err := c.Site.Group(ctx, current)
	if err != nil {
		return
	}
	for _, old := range c.Family.Besides(current) {
		_, _ = roll.CarryAttachments(ctx, c.Site, old, successor, handover.Attachments, c.Log.Info)
	}
}

// RecordHandover notes in AWS that the Drain in state is about to be replaced.
func RecordHandover(ctx context.Context, c *survey.Component, coordinator *roll.Coordinator, current cloud.GroupRef) error {
	if c.Preview {
		return nil
	}
	for _, g := range c.Family.Abandoned() {
		c.Log.Warning(report.Abandoned(g))
	}
	old := c.Family.Besides(current)
	var err error
	if g, ok := old.Find(c.Prior.GroupOfDrain()); ok {
		err = coordinator.RecordDrainReplaced(ctx, c.Site, c.Owner, g)
	}
	if c.Skip {
		coordinator.RecordSkip(ctx, c.Site, old)
		return nil
	}
	return err
}
