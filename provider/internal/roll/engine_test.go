package roll

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// engine is as much of Pulumi as bears on a roll: its state, and the order of its steps.
type engine struct {
	*world
	t *rapid.T
	// wanted counts the program's edits, and has is the edit that the group in state was made for.
	wanted, has int
	// plugin is the version in use.
	plugin string
	group  *group
	drain  *drainState
	// These await deletion.
	oldGroups []*group
	oldDrains []*drainState
	// pods is how many there are.
	pods int
	// inWaves is true when every successor is born small.
	inWaves bool
}

type drainState struct {
	Generation
	record Record
	plugin string
	// outOfOrder is true once --target has left the Drain out: its group is then deleted without waiting for it.
	outOfOrder bool
}

// step is what the user and the world do before one `pulumi up`, and how that is run.
type step struct {
	edit, upgrade, createFails, degraded, sick, stuck, heal, latePod, leaveDrainOut, otherSettings bool
	harmful, rollback, abort, soak, retry                                                          bool
}

const owner = "owner"

// setup is what stays the same from one run to the next.
type setup struct{ adopted, inWaves bool }

func newEngine(t *rapid.T, with setup) *engine {
	e := &engine{world: &world{writesLeft: -1}, t: t, plugin: "v", pods: 2, inWaves: with.inWaves}
	e.group = e.create(map[string]string{lineage.OwnerTag: owner})
	if with.adopted {
		clear(e.group.Tags)
	}
	e.group.pods = e.pods
	require.NoError(t, e.up(step{}))
	return e
}

func (e *engine) prepare(s step) {
	if s.edit {
		e.wanted++
	}
	if s.upgrade {
		e.plugin += "+"
	}
	e.harmful, e.soaked = s.harmful, false
	for _, g := range e.groups {
		g.stuck = (g.stuck || s.stuck) && !s.heal
		if s.heal {
			g.sick = false
		}
		if s.heal && !g.Failed() {
			g.Status = "ACTIVE"
		}
	}
	// A pod that tolerates every taint lands on a group that has been drained, and still stands.
	if s.latePod && len(e.oldGroups) > 0 && !e.oldGroups[0].Failed() && e.oldGroups[0].Desired > 0 {
		e.oldGroups[0].pods++
		e.pods++
	}
}

func (e *engine) up(s step) error {
	ctx := e.t.Context()
	family, _ := e.Generations(ctx, owner)
	groupBefore, _ := lineage.MemberOf(e.group.ARN)
	var drainBefore lineage.Member
	if e.drain != nil {
		drainBefore, _ = lineage.MemberOf(e.drain.ARN)
	}
	if e.has != e.wanted || e.group.Failed() {
		if s.abort {
			return errors.New("an edit is refused under drain.abort")
		}
		if err := e.replaceGroup(s); err != nil {
			return err
		}
	}
	if g, ok := family.Besides(e.group.GroupRef).Find(drainBefore); ok {
		if err := RecordDrainReplaced(ctx, e.world, owner, g); err != nil {
			return err
		}
	}
	current := Generation{ARN: e.group.ARN, Owner: owner, Predecessors: family.Predecessors(e.group.GroupRef, groupBefore, drainBefore)}
	current.Settings.StallTimeout, current.Settings.Surge = time.Hour, s.otherSettings
	current.Settings.Rollback, current.Settings.Abort, current.Settings.Retry = s.rollback, s.abort, s.retry
	if s.soak {
		current.Settings.Soak = time.Hour
	}
	if e.inWaves && len(current.Predecessors) > 0 {
		current.Waves = &lineage.Waves{Size: size, Before: size, Old: size, Extra: 1, Max: size}
	}
	if s.leaveDrainOut && len(current.Predecessors) > 0 {
		e.drain.outOfOrder = e.drain.ARN != e.group.ARN
		return errors.New("the component fails, since its Drain was left out")
	}
	coordinator := e.coordinator(e.plugin)
	if err := e.arrive(ctx, coordinator, current); err != nil {
		return err
	}
	return e.deleteOld(ctx, coordinator, current)
}

func (e *engine) coordinator(plugin string) *Coordinator {
	return &Coordinator{Plugin: plugin, Open: func(context.Context, cloud.Identity, cloud.Kind) (World, error) { return e.world, nil }}
}

func (e *engine) replaceGroup(s step) error {
	var g *group
	if err := e.write(func() { g = e.create(map[string]string{lineage.OwnerTag: owner, lineage.ReplacesTag: e.group.ARN}) }); err != nil {
		return err
	}
	if e.inWaves {
		g.Desired, g.unbounded = 1, true
	}
	g.sick = s.sick
	if s.createFails {
		g.Status = "CREATE_FAILED"
	} else if s.degraded {
		g.Status = "DEGRADED"
	}
	if err := e.write(func() { e.oldGroups, e.group, e.has = append(e.oldGroups, e.group), g, e.wanted }); err != nil || !g.Failed() {
		return err
	}
	return errors.New("the component fails with its group")
}

// arrive records the Drain even if its Create fails, but not if Pulumi is killed.
func (e *engine) arrive(ctx context.Context, coordinator *Coordinator, current Generation) error {
	arrival := &Arrival{Generation: current}
	if e.drain != nil {
		arrival.FormerDrain.ARN, arrival.FormerDrain.Plugin = e.drain.ARN, e.drain.plugin
		if e.drain.ARN == current.ARN {
			arrival.Before, arrival.Record = e.drain.Generation, e.drain.record
		}
	}
	err := coordinator.Arrive(ctx, arrival, e.world)
	return errors.Join(err, e.write(func() {
		if e.drain != nil && e.drain.ARN != current.ARN {
			e.oldDrains = append(e.oldDrains, e.drain)
		}
		e.drain = &drainState{Generation: current, record: arrival.Record, plugin: e.plugin}
	}))
}

// deleteOld is as unkind as the engine may be: a group goes as soon as no Drain is ahead of it.
func (e *engine) deleteOld(ctx context.Context, coordinator *Coordinator, current Generation) error {
	for {
		for _, g := range slices.Clone(e.oldGroups) {
			if !slices.ContainsFunc(e.oldDrains, func(d *drainState) bool { return d.ARN == g.ARN && !d.outOfOrder }) {
				require.False(e.t, current.Settings.Abort, "%s is deleted under drain.abort", g.Name)
				require.True(e.t, e.soaked || current.Settings.Soak == 0 || e.cutOff(), "promise 6: %s is deleted before the soak", g.Name)
				if err := e.write(func() { e.deleteGroup(g) }); err != nil {
					return err
				}
			}
		}
		if len(e.oldDrains) == 0 {
			return nil
		}
		d := e.oldDrains[0]
		retirement, deleter := &Retirement{Generation: d.Generation, Record: d.record, Current: &current}, coordinator
		if d.plugin != e.plugin { // an older plugin deletes it, and has not seen the program
			retirement.Current, deleter = nil, e.coordinator(d.plugin)
		}
		if err := deleter.Retire(ctx, retirement, e.world); err != nil {
			return err
		}
		if err := e.write(func() { e.oldDrains = e.oldDrains[1:] }); err != nil {
			return err
		}
	}
}

func (e *engine) deleteGroup(g *group) {
	require.Zero(e.t, g.pods, "promise 1: %s is deleted with pods on it", g.Name)
	require.False(e.t, e.group.sick || !e.group.Active(), "promise 2: %s is deleted for %s", g.Name, e.group.Name)
	is := func(other *group) bool { return other == g }
	e.groups, e.oldGroups = slices.DeleteFunc(e.groups, is), slices.DeleteFunc(e.oldGroups, is)
}
