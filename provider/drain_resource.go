package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// drains implements eksroll:index:Drain. Its inputs are a roll.Generation, and
// its outputs are those inputs without the secrets, a roll.Record, and `finished`.
type drains struct{ *run }

// isOneShotInput reports whether an input asks for work to be done. Its going is no change.
func isOneShotInput(key string) bool {
	return slices.Contains([]string{"predecessors", "waves", "attachments", "resize", "tornDown", "run"}, key)
}

func (d drains) provider() p.Provider {
	return p.Provider{Check: d.check, Diff: d.diff, Create: d.create, Read: d.read, Update: d.update, Delete: d.delete}
}

func (d drains) check(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	if req.Urn.Type() != drainType {
		return p.CheckResponse{}, fmt.Errorf("unknown resource type %q", req.Urn.Type())
	}
	current, err := generationOf(req.Inputs)
	if err != nil {
		return p.CheckResponse{}, err
	}
	if before := value.Text(req.State.Get("owner")); before != "" && before != current.Owner {
		return p.CheckResponse{}, errors.New("this component's earlier state was not found under its name or aliases. " +
			"Give the component itself an alias with its old URN")
	}
	d.hasProgram.Store(true)
	d.noteChecked(&current, req.State)
	inputs := req.Inputs.Set("plugin", property.New(d.self.pluginID())).Set("stack", value.Of(d.knownComponents()).WithSecret(true))
	return p.CheckResponse{Inputs: inputs}, nil
}

func (d drains) diff(_ context.Context, req p.DiffRequest) (p.DiffResponse, error) {
	if d.record(value.Text(req.OldInputs.Get("owner"))).declared == nil {
		// With no Check before it, this is a refresh, or the engine asking what
		// would become of the Drain without its group, which it means to delete first.
		if !req.Inputs.Get("groupArn").IsComputed() {
			return p.DiffResponse{}, nil
		}
		if err := refuseDeleteFirst(req.OldInputs); err != nil {
			return p.DiffResponse{}, err
		}
	}
	changes := map[string]p.PropertyDiff{}
	for _, inputs := range []property.Map{req.Inputs, req.OldInputs} {
		for key := range inputs.Keys() {
			_, wanted := req.Inputs.GetOk(key)
			if isOneShotInput(key) && wanted || !isOneShotInput(key) && !value.Same(req.Inputs.Get(key), req.OldInputs.Get(key)) {
				changes[key] = p.PropertyDiff{Kind: p.Update, InputDiff: true}
			}
		}
	}
	delete(changes, "plugin") // an upgrade is no change
	delete(changes, "stack")  // nor is another component, and the engine stores the new inputs all the same
	if req.State.Get(replace.BoundsKey).IsNull() {
		delete(changes, replace.BoundsKey) // nor is it for a Drain from before this input, which learns it when it next runs
	}
	if hasUnfinishedWork(req) {
		changes["finished"] = p.PropertyDiff{Kind: p.Update}
	}
	if _, changed := changes["groupArn"]; changed && !relabels(req.OldInputs, req.Inputs) {
		changes["groupArn"] = p.PropertyDiff{Kind: p.UpdateReplace, InputDiff: true}
	}
	return p.DiffResponse{HasChanges: len(changes) > 0, DetailedDiff: changes}, nil
}

// relabels reports whether the Drain keeps its group, and only takes it to be in another cluster.
func relabels(before, now property.Map) bool {
	return cloud.Relabelled(value.Text(before.Get("groupArn")), value.Text(now.Get("groupArn")))
}

func hasUnfinishedWork(req p.DiffRequest) bool {
	current, _ := generationOf(req.Inputs) // Check has read them
	marked := !req.State.Get("marked").IsNull()
	switch {
	case value.Plain(req.State.Get("finished")) != true:
		return true // Pulumi's own note of a failed Create does not survive a refresh
	case current.Settings.Skip:
		return !marked && !req.OldInputs.Get("predecessors").IsNull() // to note the marks that a skip leaves
	}
	return marked
}

func refuseDeleteFirst(inputs property.Map) error {
	old, err := generationOf(inputs)
	if err != nil || old.Settings.Skip {
		return err
	}
	group, _ := lineage.MemberOf(old.ARN)
	return fmt.Errorf("node group %s would be deleted before any successor exists. The cause is one of these:\n"+
		"  `pulumi:autonaming` gives %s no random part: set its mode to default\n"+
		"  a resource that the group's inputs come from is replaced delete-first: give it a new name, so that old and new can overlap\n"+
		"  `destroy --target` or --target-dependents: remove the component from the program and run `pulumi up` instead\n"+
		"To accept the outage, set %s=1 for this run", group.Name, kinds()[group.Kind].group, skipDrainVariable)
}

func (d drains) create(ctx context.Context, req p.CreateRequest) (p.CreateResponse, error) {
	outputs, failure, err := d.arrive(ctx, req.Urn, req.Properties, property.Map{}, property.Map{}, req.DryRun)
	group, _ := lineage.MemberOf(value.Text(req.Properties.Get("groupArn")))
	return p.CreateResponse{ID: group.Name, Properties: outputs, PartialState: failure}, err
}

func (d drains) update(ctx context.Context, req p.UpdateRequest) (p.UpdateResponse, error) {
	outputs, failure, err := d.arrive(ctx, req.Urn, req.Inputs, req.OldInputs, req.State, req.DryRun)
	return p.UpdateResponse{Properties: outputs, PartialState: failure}, err
}

// arrive always leaves state behind, so that a group whose arrival failed still has a Drain.
func (d drains) arrive(ctx context.Context, urn resource.URN, inputs, oldInputs, state property.Map, dryRun bool) (property.Map, *p.InitializationFailed, error) {
	arrival := &roll.Arrival{}
	var err, oldErr error
	arrival.Generation, err = generationOf(inputs)
	arrival.Before, oldErr = generationOf(oldInputs)
	formerInputs := d.record(arrival.Owner).priorInputs
	former, formerErr := generationOf(formerInputs)
	if err = errors.Join(err, oldErr, formerErr, value.Decode(state, &arrival.Record)); err != nil {
		return property.Map{}, nil, err
	}
	if relabels(oldInputs, inputs) {
		arrival.Record.ClusterID = ""
	}
	arrival.FormerDrain.ARN, arrival.FormerDrain.Plugin = former.ARN, value.Text(formerInputs.Get("plugin"))
	if !dryRun {
		if _, ok := lineage.MemberOf(arrival.ARN); !ok {
			return property.Map{}, nil, errors.New("the node group was not created; run `pulumi up` without --target or --exclude")
		}
		ctx, cancel := d.deadline(ctx, arrival.Settings)
		defer cancel()
		file := d.report(namesakeParent(urn))
		arrival.Failed = func(err error) { noteRetirement(file, err) }
		err = explainDeadline(ctx, d.rolls.Arrive(ctx, arrival, drainLog{d.log(urn), file}), arrival.ARN, len(arrival.Predecessors))
		err = d.withCommands(err, namesakeParent(urn), len(arrival.Predecessors) > 0)
		noteArrival(file, arrival, err)
		if err == nil && len(arrival.Predecessors) > 0 {
			d.link(namesakeParent(urn)).arrival = arrival
		}
	}
	outputs := value.Of(arrival.Record).AsMap().Set("finished", property.New(err == nil))
	for _, key := range []string{"groupArn", "owner", "declaredSize", replace.BoundsKey, "run"} {
		if v, ok := inputs.GetOk(key); ok {
			outputs = outputs.Set(key, v)
		}
	}
	if err != nil && arrival.Resize != nil { // so that the next run sees the edit again
		outputs = outputs.Set("declaredSize", state.Get("declaredSize")).Set(replace.BoundsKey, replace.UnsettledBounds())
	}
	if err != nil {
		return outputs, &p.InitializationFailed{Reasons: []string{asText(err.Error())}}, err
	}
	return outputs, nil, nil
}

// read changes nothing: even when its group is gone, the Drain holds the owner id.
func (drains) read(_ context.Context, req p.ReadRequest) (p.ReadResponse, error) {
	return p.ReadResponse{ID: req.ID, Properties: req.Properties, Inputs: req.Inputs}, nil
}

func (d drains) delete(ctx context.Context, req p.DeleteRequest) error {
	old, err := generationOf(req.OldInputs)
	if err != nil {
		return err
	}
	seen := d.record(old.Owner)
	retirement := &roll.Retirement{Generation: old, Current: seen.declared, Declared: d.declaredGroups(), HasProgram: d.hasProgram.Load()}
	if err := value.Decode(req.Properties, &retirement.Record); err != nil {
		return err
	}
	if retirement.Current != nil {
		old = *retirement.Current
	} else if seen.constructed && seen.groupARN != old.ARN && !skipRequested() {
		// The component is still declared, so this is no teardown, but its Drain was never checked.
		return errors.New("this run leaves out the new group's Drain, so the old group stays. Drop --target, --exclude or --run-program")
	}
	ctx, cancel := d.deadline(ctx, old.Settings)
	defer cancel()
	file := d.report(namesakeParent(req.Urn))
	if err = d.link(namesakeParent(req.Urn)).verdict(); err == nil {
		err = d.rolls.Retire(ctx, retirement, drainLog{d.log(req.Urn), file})
		err = explainDeadline(ctx, err, retirement.ARN, olderGroups(retirement.Current))
	}
	if retirement.Current != nil {
		err = d.withCommands(err, namesakeParent(req.Urn), true)
	}
	noteRetirement(file, err)
	if err != nil && retirement.Current == nil && ctx.Err() == nil {
		// No edit of the program can reach this Drain, whose credentials may have expired.
		err = fmt.Errorf("%w\nTo delete the group without a drain, set %s=1", err, skipDrainVariable)
	}
	return err
}

// explainDeadline words an error that is only the echo of a timeout or a Ctrl-C.
// With no older groups to relieve there is no roll, and arn names the one group at stake.
func explainDeadline(ctx context.Context, err error, arn string, older int) error {
	if stop := new(report.Stop); err == nil || ctx.Err() == nil || errors.As(err, &stop) || errors.Is(err, roll.ErrTeardownCutShort) {
		return err
	}
	if older > 0 {
		stop := report.Interrupted(ctx, report.Status{})
		stop.Groups = older + 1
		return stop
	}
	group, _ := lineage.MemberOf(arn)
	if errors.Is(context.Cause(ctx), report.ErrTimeout) {
		return fmt.Errorf("%w before eksroll had finished with node group %s, which is running. Run the command again to go on", report.ErrTimeout, group.Name)
	}
	return fmt.Errorf("interrupted before eksroll had finished with node group %s, which is running. Run the command again to go on", group.Name)
}

// olderGroups counts the groups that a generation relieves. A teardown has no generation.
func olderGroups(current *roll.Generation) int {
	if current == nil {
		return 0
	}
	return len(current.Predecessors)
}

func generationOf(inputs property.Map) (g roll.Generation, err error) {
	if err := value.Decode(inputs, &g); err != nil {
		return g, errors.New("the Drain's state is not in a form that this version of eksroll knows; upgrade the package")
	}
	g.Settings.Skip, g.Settings.Retry = g.Settings.Skip || skipRequested(), retryRequested()
	return g, nil
}
