package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/prepare"
	"github.com/eksroll/pulumi-eksroll/provider/internal/preview"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// construct is one component in one run: decode, read state and AWS, decide, check, register.
func construct(ctx context.Context, run *run, e *engine, stack *stack, req *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	self := run.follow(siblingURN(req, req.GetType()), req.GetDependencies())
	defer self.announce(nil)
	declared, err := decode(ctx, e, req)
	if err != nil {
		return nil, err
	}
	c := &component{declaration: declared, engine: e, prior: findPrior(stack.stackState, declared.kind, req)}
	groups, err := readPrior(ctx, run, c, stack)
	if err != nil {
		return nil, err
	}

	wanted, err := decide(ctx, run, c, groups)
	if err != nil {
		return nil, err
	}
	self.announce(creationOf(groups, wanted))
	plan, file, around := wanted, run.report(c.urn), surroundings{run, stack.stackState, self, groups.Cluster()}
	wait, err := awaitTurn(ctx, run, c, groups, plan)
	if err != nil {
		return nil, err
	}
	if err := stack.checkStillNeeded(ctx, e, groups, wanted, wait); err != nil {
		return nil, err
	}
	if wait.why != "" {
		groups.Request, self.postponed = groups.Postponed(), len(wanted.NodeEdits) > 0
		plan = replace.Decide(groups.Request)
	}
	if err := groups.CheckArchitecture(ctx, wanted); err != nil {
		return nil, err
	}
	if !groups.Preview && self.hasWaited() { // an autoscaler may have resized the group meanwhile
		if plan, err = groups.Replan(ctx, run.sites); cmp.Or(err, plan.Refusal) != nil {
			return nil, cmp.Or(err, plan.Refusal)
		}
	}
	// A preview checks after the engine has said that it is a roll, and only warns.
	if plan.Action.Replaces() && !groups.Skip && !groups.Preview {
		if err := prepare.Roll(ctx, groups, plan); err != nil {
			return nil, fmt.Errorf("the roll has not begun: %w", err)
		}
		plan = replace.Decide(groups.Request) // the new group's tags pass over what was discarded
		if err := preview.Check(ctx, groups, plan, file, around); err != nil {
			return nil, fmt.Errorf("the roll has not begun: %w", err)
		}
	}

	if plan.Replacement.Course().HasNoSpare() && !groups.Preview {
		run.rolls.Expect(groups.Owner, groups.NodeTemplate(ctx, plan))
	}
	if err := checkEditsInPlace(ctx, groups, plan); err != nil {
		return nil, err
	}
	if !c.prior.Exists() && c.prior.claimURN == "" {
		if err := stack.checkTakeovers(ctx, e, c.kind, groups, req.GetDependencies()); err != nil {
			return nil, err
		}
	}
	if err := stack.keepChildren(ctx, e, c.kind, c.urn, c.prior.groupURN, c.adoptFrom()); err != nil {
		return nil, err
	}

	claim, err := c.registerClaim(ctx, plan.Owner)
	if err != nil {
		return nil, err
	}
	var group registered
	err = prepare.SendSizes(ctx, groups, plan, func(planned replace.Group) (err error) {
		group, err = c.registerGroup(ctx, planned, claim)
		return err
	})
	if err != nil {
		if errors.Is(err, errNotApplied) || status.Code(err) == codes.Unavailable || strings.Contains(err.Error(), "resource monitor shut down") {
			err = groups.ExplainFailure(ctx, plan)
		}
		// Under --continue-on-error only a failed component keeps Pulumi from deleting the old group.
		return nil, fmt.Errorf("the node group was not applied, so no older one may be deleted: %w", err)
	}
	arn := arnOf(groups.Request, group)
	if err := groups.CheckAccount(ctx, value.Text(arn)); err != nil {
		return nil, err
	}
	if groups.Preview && group.id == "" && c.prior.Adopting {
		// An update goes on: by now the new group exists, and the old one needs its drain.
		return nil, errNotAdopted(c.kind, groups.PriorGroup().Name)
	}
	var verdict error
	told := preview.Context{NewGroup: group.id == "", Earlier: self.steps(), Stack: around}
	if self.postponed && group.id != "" {
		told.NewGroup, told.Postponed = wanted.Action.Replaces(), true
		self.forecast, verdict = preview.Tell(ctx, groups, wanted, file, told)
		notePostponed(file, groups, wanted.NodeEdits, wait)
	} else {
		self.forecast, verdict = preview.Tell(ctx, groups, plan, file, told)
	}
	for _, line := range run.previews.add(c.prior.drainURN, self.forecast, stack.stackState) {
		groups.Log.Info(line)
	}
	if err := cmp.Or(handOver(ctx, run, c, groups, plan, group.urn, arn), verdict); err != nil {
		return nil, err
	}
	prepare.ForgetResize(ctx, groups, plan)
	run.noteConstructed(groups.Owner, value.Text(arn))
	current, _ := lineage.MemberOf(value.Text(arn))
	c.staysOn = staysOn(self, groups, current.GroupRef)
	return c.finish(ctx, group)
}

// decide says what the program asks for. A revert has been rolled back by the time that it returns.
func decide(ctx context.Context, run *run, c *component, groups *survey.Component) (replace.Plan, error) {
	plan := groups.Plan(ctx)
	for _, warning := range plan.Warnings {
		groups.Log.Warning(warning)
	}
	openReport(run.report(c.urn), groups, plan)
	if plan.Refusal != nil || plan.Rollback == nil || groups.Preview {
		return plan, plan.Refusal
	}
	rest, err := rollBackFirst(ctx, run, c, groups, *plan.Rollback)
	for _, warning := range rest.Warnings {
		if !slices.Contains(plan.Warnings, warning) {
			groups.Log.Warning(warning)
		}
	}
	return rest, err
}

// checkEditsInPlace refuses those that would evict pods, and a shrinking that could not end.
func checkEditsInPlace(ctx context.Context, groups *survey.Component, plan replace.Plan) error {
	if plan.Shrinks && !groups.Preview {
		if err := groups.CheckShrink(ctx); err != nil {
			return fmt.Errorf("the group has not begun to shrink: %w", err)
		}
	}
	if plan.Relabels == nil {
		return nil
	}
	return groups.CheckLabels(ctx, *plan.Relabels)
}

// readPrior finds what state and AWS hold of the component, and registers it. That comes last
// where it can, so that the engine does not hear of a rename that has to be refused.
func readPrior(ctx context.Context, run *run, c *component, stack *stack) (*survey.Component, error) {
	found := c.prior.HasGroup && c.prior.HasDrain
	if !found {
		if err := c.registerSelf(ctx); err != nil {
			return nil, err
		}
		if err := c.findMovedChildren(ctx, stack.stackState); err != nil {
			return nil, err
		}
	}
	stack.take(c.prior.groupURN)
	owner := run.ownerOf(c.prior.Prior, stack.stackState)
	groups, err := survey.Find(ctx, run.sites, c.program, c.prior.Prior, owner, c.access, run.log(c.urn))
	if err != nil {
		return nil, err
	}
	if err := checkTakeover(ctx, c, groups); err != nil {
		return nil, err
	}
	if found {
		return groups, c.registerSelf(ctx)
	}
	return groups, nil
}

// checkTakeover refuses an adoption or a rename that is not safe.
func checkTakeover(ctx context.Context, c *component, groups *survey.Component) error {
	if group := groups.PriorGroup(); c.prior.Adopting {
		// State does not show whether a group is only read, but the engine knows what this run has declared so far.
		if _, err := c.engine.outputsOf(ctx, c.prior.groupURN); err == nil {
			return fmt.Errorf("the group to adopt, %s, is one that the program still declares, as %s. If that is an %s, remove it. "+
				"If it is a %s.get, the group is not this stack's to adopt: give the component another name, and no adoptFrom",
				group.Name, c.prior.groupURN, c.kind.Traits().Resource, c.kind.group.Name())
		}
		if err := groups.CheckAccount(ctx, group.ARN); err != nil {
			return err
		}
	}
	if err := replace.Decide(groups.Request).TakeoverRefusal; err != nil {
		return err
	}
	return groups.CheckClusterName(ctx)
}

// errNotAdopted fails a preview in which the engine does not keep the group to adopt.
func errNotAdopted(kind groupKind, name string) error {
	return fmt.Errorf("this update would create a new group instead of adopting %s. The cause is one of these:\n"+
		"  the component has another AWS provider than the group had: pass the same one in the `providers` option\n"+
		"  the group is only read, by %s.get: give the component another name, and no adoptFrom\n"+
		"  --replace, `replaceWith` or `replacementTrigger` asks for it: adopt the group first, and replace it in the next update",
		name, kind.group.Name())
}

// handOver registers the Drain, and fails unless Pulumi may now delete every predecessor.
func handOver(
	ctx context.Context, run *run, c *component, groups *survey.Component, plan replace.Plan, group resource.URN, arn property.Value,
) error {
	current, _ := lineage.MemberOf(value.Text(arn))
	handover := plan.Handover(current.GroupRef)
	prepare.CarryAttachments(ctx, groups, current.GroupRef, handover)
	if err := prepare.RecordHandover(ctx, groups, run.rolls, current.GroupRef); err != nil {
		return err
	}
	applied, err := c.registerDrain(ctx, group, c.drainInputs(plan, handover, arn))
	if err != nil || applied || len(handover.Predecessors) == 0 {
		return err
	}
	return fmt.Errorf("--target or --exclude leaves out the drain, so %s would be deleted with its pods on it. Target %s as well, or drop the flag. "+
		"If the command is a destroy or a refresh, drop --run-program",
		strings.Join(groups.Family.Besides(current.GroupRef).Names(), " and "), childURN(c.urn, drainType))
}

// arnOf prefers AWS's word for a group that stays, because state may lack the ARN.
func arnOf(r replace.Request, group registered) property.Value {
	live := r.Live()
	switch arn := group.outputs.Get("arn"); {
	case group.id == "":
		return value.Unknown()
	case value.Text(arn) == "" && live != nil && live.GroupRef == r.ParseGroupID(group.id, live.Cluster.Region):
		return property.New(live.ARN)
	case arn.IsString():
		return property.WithGoValue(arn, r.ARNOf(group.outputs))
	default:
		return arn
	}
}
