package survey

import (
	"context"
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

// RollBack takes back the roll that is under way.
func (c *Component) RollBack(ctx context.Context, coordinator *roll.Coordinator, way replace.WayBack, log report.Log) *report.Stop {
	route := c.Route()
	route.Options.Force = c.Settings.Rollback // the way back asks for no more than the roll had
	return coordinator.RollBack(ctx, roll.Generation{ARN: way.From.ARN, Owner: c.Owner, Access: c.Access.Access, Settings: c.Settings, Waves: way.Waves}, route, log)
}

// MakeRoom has the attempts that a rollback has emptied give up their instances, so that a revert needs no more room than its roll had.
func (c *Component) MakeRoom(ctx context.Context, way replace.WayBack) error {
	client, err := c.Connect(ctx)
	if err != nil || c.KeepsGroups {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, deletionBudget)
	defer cancel()
	for _, g := range c.Family.In(c.Cluster()).Besides(way.To.GroupRef) {
		if g.Failed() {
			continue // it is discarded next
		}
		c.Log.Info("Ending the instances of " + g.Name + " to make room for the copy of " + way.To.Name + ", unless they hold a pod.")
		if err := c.Site.GiveUpInstances(waiting, client, g); err != nil && ctx.Err() == nil {
			c.Log.Warning(fmt.Sprintf("%s keeps its instances for now: %v", g.Name, err))
		}
	}
	return ctx.Err()
}
