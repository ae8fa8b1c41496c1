package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	pgo "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// stored is one resource of a stack's state.
type stored struct {
	urn             resource.URN
	id              string
	inputs, outputs property.Map
	// component is the declaration that it belongs to, as of the last run that registered it.
	component *Component
	// version is that of the plugin which last saw it.
	version int
	// replaced is true while it awaits deletion, and unfinished after a creation or an update that failed.
	replaced, unfinished bool
}

// engine is what Pulumi keeps for the length of a run.
type engine struct {
	registered map[resource.URN]property.Map
	// failures holds the errors of the steps, and then of the components. No step begins after the first.
	failures []error
	// turn has room for one step under --parallel 1.
	turn chan struct{}
}

func (r *Run) preview() bool { return r.command == "preview" }

// execute is Pulumi's order of steps: the program, and only if all of that has succeeded, the deletions.
func (r *Run) execute() error {
	r.registered, r.turn = map[resource.URN]property.Map{}, make(chan struct{}, 32)
	if r.stack.Serial {
		r.turn = make(chan struct{}, 1)
	}
	if r.command == "refresh" {
		r.world.do(r.refresh)
		return nil
	}
	r.runProgram()
	if r.failure() == nil && !r.preview() {
		r.deleteCondemned()
	}
	return r.failure()
}

func (r *Run) failure() (err error) {
	r.world.read(func() { err = errors.Join(r.failures...) })
	if err == nil && r.patient.Err() != nil {
		return errInterrupted
	}
	return err
}

func (r *Run) fail(err error) {
	if err != nil {
		r.world.read(func() { r.failures = append(r.failures, err) })
	}
}

// runProgram constructs the components side by side, each after the one that it depends on.
func (r *Run) runProgram() {
	var constructs sync.WaitGroup
	done := map[*Component]chan struct{}{}
	for _, c := range r.program {
		done[c.self] = make(chan struct{})
	}
	for _, c := range r.program {
		constructs.Go(func() {
			defer close(done[c.self])
			if c.DependsOn != nil {
				<-done[c.DependsOn]
			}
			time.Sleep(r.world.takes(seconds(0.01, 0.5), c.Name))
			if r.failure() == nil {
				r.fail(r.construct(c))
			}
		})
	}
	constructs.Wait()
}

func (r *Run) construct(c *Component) error {
	request := &pulumirpc.ConstructRequest{
		Organization: "organization", Project: "shop", Stack: r.stack.Name, Type: string(c.urn().Type()), Name: c.Name,
		DryRun: r.preview(), Inputs: propertyrpc.Marshal(properties(c.inputs())),
	}
	if c.DependsOn != nil {
		request.Dependencies = []string{string(c.DependsOn.urn())}
	}
	if !c.SelfManaged {
		request.InputDependencies = map[string]*pulumirpc.ConstructRequest_PropertyDependencies{"nodeRoleArn": {Urns: []string{string(r.registerRole(c))}}}
	}
	_, err := r.plugin(r.stack.Version).Construct(r.alive, monitor{Run: r, component: c}, request)
	return err
}

// registerRole creates the role before it deletes the one that it replaces.
func (r *Run) registerRole(c *Component) resource.URN {
	urn := r.stack.urn("", roleType, c.Name)
	next := &stored{urn: urn, id: c.roleARN(), component: c, outputs: properties(map[string]any{"id": c.roleARN(), "arn": c.roleARN()})}
	old := r.find(urn)
	r.commit(old, next, old != nil && old.id != next.id)
	return urn
}

// find returns the resource in state that does not await deletion, or nil.
func (r *Run) find(urn resource.URN) (found *stored) {
	r.world.read(func() {
		if i := slices.IndexFunc(r.stack.state, func(s *stored) bool { return s.urn == urn && !s.replaced }); i >= 0 {
			found = r.stack.state[i]
		}
	})
	return found
}

// commit writes the checkpoint after a step, unless the CLI has been killed.
func (r *Run) commit(old, next *stored, replaces bool) {
	r.world.read(func() {
		r.registered[next.urn] = next.outputs
		if r.alive.Err() != nil || r.preview() {
			return
		}
		if replaces {
			old.replaced = true
		} else {
			r.stack.state = without(r.stack.state, old)
		}
		r.stack.state = append(r.stack.state, next)
	})
}

// step runs one, unless the update has failed or been interrupted by its turn.
func (r *Run) step(work func() error) (err error) {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	if err := r.failure(); err != nil {
		return err
	}
	err = work()
	r.fail(err)
	return err
}

// deleteCondemned deletes in reverse order of dependency, all at one depth side by side.
func (r *Run) deleteCondemned() {
	var condemned []*stored
	r.world.read(func() {
		condemned = filter(r.stack.state, func(s *stored) bool { _, kept := r.registered[s.urn]; return s.replaced || !kept })
	})
	var depth func(*stored) int
	depth = func(s *stored) (d int) {
		for _, other := range filter(condemned, s.dependsOn) {
			d = max(d, 1+depth(other))
		}
		return d
	}
	byDepth := make([][]*stored, len(condemned))
	for _, s := range condemned {
		byDepth[depth(s)] = append(byDepth[depth(s)], s)
	}
	for _, batch := range slices.Backward(byDepth) {
		var deletions sync.WaitGroup
		for _, s := range batch {
			deletions.Go(func() {
				time.Sleep(r.world.takes(seconds(0.01, 0.5), s.id))
				_ = r.step(func() error { return r.delete(s) })
			})
		}
		deletions.Wait()
	}
}

// dependsOn takes a dependency on a component for one on all its children, as the engine does.
func (s *stored) dependsOn(other *stored) bool {
	order := func(s *stored) int {
		return map[string]int{roleType: 0, claimType: 2, nodeGroupType: 3, scalingType: 3, drainType: 4}[string(s.urn.Type())] +
			map[bool]int{true: 1}[s.urn == s.component.urn()]
	}
	if s.component.self == other.component.self {
		return order(other) < order(s)
	}
	return order(s) > 0 && order(other) > 0 && s.component.DependsOn == other.component.self
}

func (r *Run) delete(s *stored) (err error) {
	var relieved bool // its roll ended when the next in a chain began
	switch s.urn.Type() {
	case drainType, claimType:
		r.world.read(func() { relieved = !r.world.hasInstances(s) })
		err = r.plugin(s.version).Children().Delete(r.patient, pgo.DeleteRequest{ID: s.id, Urn: s.urn, Properties: s.outputs, OldInputs: s.inputs})
	case nodeGroupType, scalingType:
		r.deleteGroup(s)
	case roleType:
		r.world.do(func() { r.world.judge.roleDeleted(s.id) })
	}
	r.world.read(func() {
		if err == nil && r.alive.Err() == nil {
			r.stack.state = without(r.stack.state, s)
		}
		if s.urn.Type() == drainType && !relieved {
			r.lastWord = time.Now()
		}
	})
	return err
}

// hasInstances reports whether a Drain's group has.
func (w *World) hasInstances(drain *stored) bool {
	arn, _ := plain(drain.inputs)["groupArn"].(string)
	parts := strings.FieldsFunc(arn, func(r rune) bool { return strings.ContainsRune("/:@#?| ", r) })
	return slices.ContainsFunc(w.groups, func(g *group) bool { return slices.Contains(parts, g.name) && len(g.running()) > 0 })
}

// refresh reads the groups anew, and forgets that any resource's last step failed.
func (r *Run) refresh() {
	for _, s := range r.stack.state {
		s.unfinished = false
		if kind := s.urn.Type(); kind != nodeGroupType && kind != scalingType {
			continue
		}
		if g := r.world.groupNamed(nameOf(s.id)); g == nil {
			r.stack.state = without(r.stack.state, s)
		} else {
			s.outputs = properties(readGroup(g, plain(s.outputs)))
		}
	}
}

// properties and plain convert between Pulumi's values and JSON's.
func properties(m map[string]any) property.Map {
	var generic map[string]any
	must(generic, json.Unmarshal(must(json.Marshal(m)), &generic))
	return resource.FromResourcePropertyMap(resource.NewPropertyMapFromMap(generic))
}

func plain(m property.Map) map[string]any {
	return resource.ToResourcePropertyMap(m).MapRepl(nil, func(v resource.PropertyValue) (any, bool) { return "(unknown)", v.IsComputed() })
}

func orEmpty(s *stored) *stored { return cmp.Or(s, &stored{}) }
