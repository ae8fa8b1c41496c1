package provider

import (
	"cmp"
	"context"

	"github.com/eksroll/pulumi-eksroll/provider/internal/prepare"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
)

// rollBackFirst rolls back before a revert makes its copy or a kept group goes on, and returns the plan for the rest of the run.
func rollBackFirst(ctx context.Context, run *run, c *component, groups *survey.Component, way replace.Rollback) (replace.Plan, error) {
	ctx, cancel := run.interruptible(ctx, groups.Settings)
	defer cancel()

	stop := prepare.RollBack(ctx, groups, run.rolls, way, drainLog{run.log(c.urn), run.report(c.urn)})
	switch {
	case way.Keeps && stop.RolledBack:
	case way.Keeps:
		stop.WayOn = "Fix the above and run `pulumi up` to finish the way back."
		return replace.Plan{}, stop
	case way.Aborts, ctx.Err() != nil:
		return replace.Plan{}, run.withCommands(stop, c.urn, true)
	case way.Inexact != "" && stop.RolledBack:
		stop.WayOn = report.NoCopy(way.Inexact)
		return replace.Plan{}, run.withCommands(stop, c.urn, true)
	case way.Inexact != "":
		stop.WayOn = "A revert can make no copy of the old group, because " + way.Inexact + ". " +
			"Fix the above and run `pulumi up` to finish the rollback, or change `rotation` to go onto new nodes."
		return replace.Plan{}, stop
	case !stop.RolledBack: // a fresh group may do what the old one could not
		stop.WayOn = "The revert goes on, onto a fresh group."
		groups.Log.Warning(stop.Error())
	default:
		if err := prepare.MakeRoom(ctx, groups, way); err != nil {
			return replace.Plan{}, err
		}
	}
	plan, err := groups.Replan(ctx, run.sites)
	return plan, cmp.Or(err, plan.Refusal)
}
