package replace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// These are the edits that the AWS provider would make in place, and that end nodes or evict pods all the same.

// harmfulEdit takes any change of the taints for one, since EKS may put a NoExecute taint back that an agent has lifted.
func (managed) harmfulEdit(d decision) (input, harm string) {
	declared := d.Inputs.Get("taints")
	field := func(taint property.Value, key string) string { return value.Text(value.Object(taint).Get(key)) }
	isOurs := func(taint property.Value) bool { return field(taint, "key") == snapshot.RetiringTaint }
	before := slices.DeleteFunc(value.Items(d.Prior.Group.Get("taints")), isOurs)
	evicts := slices.ContainsFunc(value.Items(declared), func(t property.Value) bool { return field(t, "effect") == "NO_EXECUTE" })
	if evicts && !d.ignores("taints") && !sameObjects(declared, property.New(before), true) {
		return "taints", "changed, and one that is NO_EXECUTE would evict pods in place"
	}
	return "", ""
}

func (selfManaged) harmfulEdit(d decision) (input, harm string) {
	now := func(path string) property.Value {
		if d.ignores(path) {
			return d.Prior.Group.Get(path)
		}
		return d.Inputs.Get(path)
	}
	before := d.Prior.Group.Get
	lifetime, was := value.Number(now("maxInstanceLifetime")), value.Number(before("maxInstanceLifetime"))
	if lifetime > 0 && (was == 0 || lifetime < was) {
		return "maxInstanceLifetime", "is shorter, which would end older instances in place"
	}
	if unit := now("desiredCapacityType"); unit.IsString() && unit.AsString() != cmp.Or(value.Text(before("desiredCapacityType")), "units") {
		return "desiredCapacityType", "changed, which would resize the group in place"
	}
	if checks := value.Text(now("healthCheckType")); checks != "" && checks != "EC2" {
		for _, path := range append([]string{"healthCheckType"}, attachmentInputs()...) {
			if v := now(path); !v.IsNull() && !v.HasComputed() && !isPartOf(v, before(path)) {
				return path, "adds a health check, which would end the instances that fail it in place"
			}
		}
	}
	for _, process := range []string{"AZRebalance", "HealthCheck", "ReplaceUnhealthy", "Terminate"} {
		name := property.New([]property.Value{property.New(process)})
		suspended := now("suspendedProcesses")
		resumed := !suspended.HasComputed() && isPartOf(name, before("suspendedProcesses")) && !isPartOf(name, suspended)
		if resumed && d.live != nil && slices.Contains(d.live.Suspended, process) && d.live.Tags[cloud.SuspendedTag+process] == "" {
			return "suspendedProcesses", "lets " + process + " run again, which may end instances in place"
		}
	}
	return "", ""
}

// isPartOf reports whether state has a declared value, or each item of a declared list.
func isPartOf(declared, actual property.Value) bool {
	if !declared.IsArray() {
		return value.ReflectedIn(declared, actual)
	}
	return !slices.ContainsFunc(value.Items(declared), func(item property.Value) bool {
		return !slices.ContainsFunc(value.Items(actual), func(other property.Value) bool { return value.ReflectedIn(item, other) })
	})
}

// Relabelling is an edit of `labels`. It evicts the pods of a DaemonSet that no longer selects the nodes, which only the cluster can tell.
type Relabelling struct {
	Set     map[string]string
	Dropped []string
}

func (d decision) relabelling() *Relabelling {
	declared := d.Inputs.Get("labels")
	if !d.editsInPlace() || declared.HasComputed() || d.ignores("labels") {
		return nil
	}
	edit, before := &Relabelling{Set: map[string]string{}}, value.Object(d.Prior.Group.Get("labels"))
	for key, v := range value.Object(declared).All {
		if !value.Same(v, before.Get(key)) {
			edit.Set[key] = value.Text(v)
		}
	}
	for key := range before.Keys() {
		if value.Object(declared).Get(key).IsNull() && !d.ignores(fmt.Sprintf("labels[%q]", key)) {
			edit.Dropped = append(edit.Dropped, key)
		}
	}
	if len(edit.Set)+len(edit.Dropped) == 0 {
		return nil
	}
	return edit
}
