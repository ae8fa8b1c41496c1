package prepare

import (
	"context"
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// RollBack takes back the roll that is under way.
func RollBack(ctx context.Context, c *survey.Component, coordinator *roll.Coordinator, way replace.Rollback, log report.Log) *report.Stop {
	route := c.Route()
	route.Options.Force = !c.Settings.NoRollback // a rollback asks for no more than the roll had
	attempt := roll.Generation{ARN: way.From.ARN, Owner: c.Owner, Access: c.Access.Access, Settings: c.Settings, Waves: way.Waves}
	return coordinator.RollBack(ctx, attempt, route, log)
}

// MakeRoom has the attempts that a rollback has emptied give up their instances, so that a revert needs no more room than its roll had.
func MakeRoom(ctx context.Context, c *survey.Component, way replace.Rollback) error {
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
