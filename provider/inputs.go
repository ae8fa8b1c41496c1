package provider

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

const (
	defaultStallTimeout = 15 * time.Minute
	// State holds a duration as a float64 of nanoseconds, which rounds the very longest out of range.
	longestDuration = 1_000_000 * time.Hour
	// The drain tries every glob on every held pod. One has room for the longest namespace and name.
	maxGlobs, maxGlobLength = 100, 512
	skipDrainVariable       = "EKSROLL_SKIP_DRAIN"
)

// declaration is one component as the program declares it.
type declaration struct {
	req      *pulumirpc.ConstructRequest
	kind     groupKind
	urn      resource.URN
	program  replace.Program
	settings roll.Settings

	access                 roll.Access
	awsKnown, clusterKnown bool
}

// decode reads a request, and refuses what is wrong with it whatever state holds.
func decode(ctx context.Context, e *engine, req *pulumirpc.ConstructRequest) (*declaration, error) {
	inputs, err := propertyrpc.Unmarshal(req.GetInputs())
	if err != nil {
		return nil, err
	}
	inputs = value.Object(spellVersions(property.New(inputs), ""))
	d := &declaration{req: req, urn: siblingURN(req, req.GetType())}
	d.kind, _ = kindOf(d.urn.Type())
	if d.settings, err = validate(d.kind, inputs, req); err != nil {
		return nil, err
	}
	if d.access, d.awsKnown, d.clusterKnown, err = resolveAccess(ctx, e, req, inputs); err != nil {
		return nil, err
	}
	isOutput := func(key string) bool { return len(req.GetInputDependencies()[key].GetUrns()) > 0 }
	d.program = replace.Program{
		Kind: d.kind.Kind, Name: req.GetName(), Inputs: inputs, GroupInputs: d.kind.groupInputs(),
		IgnoreChanges: req.GetIgnoreChanges(), ReplaceOnChanges: req.GetReplaceOnChanges(),
		KeepsGroups:      req.GetRetainOnDelete() || req.GetProtect(),
		SizesAreOutputs:  slices.ContainsFunc(d.kind.shape().Sizes, isOutput),
		TemplateIsOutput: isOutput("launchTemplate"),
		MaxExtraNodes:    value.Number(value.At(inputs, "drain.maxExtraNodes")), Abort: d.settings.Abort,
		Preview: req.GetDryRun(), Skip: d.settings.Skip || skipRequested(),
	}
	return d, nil
}

// spellVersions turns the version of each launch template into a string. A template's latestVersion output is a number.
func spellVersions(v property.Value, key string) property.Value {
	switch {
	case v.IsArray():
		items := v.AsArray().AsSlice()
		for i, item := range items {
			items[i] = spellVersions(item, key)
		}
		return property.WithGoValue(v, items)
	case v.IsMap():
		if version := v.AsMap().Get("version"); version.IsNumber() && strings.HasPrefix(key, "launchTemplate") {
			v = value.With(v, "version", property.WithGoValue(version, strconv.Itoa(value.Number(version))))
		}
		for _, field := range []string{"mixedInstancesPolicy", "launchTemplate", "overrides", "launchTemplateSpecification"} {
			if child, ok := v.AsMap().GetOk(field); ok {
				v = value.With(v, field, spellVersions(child, field))
			}
		}
	}
	return v
}

func skipRequested() bool {
	skip, _ := strconv.ParseBool(os.Getenv(skipDrainVariable))
	return skip
}

// validate checks what the AWS provider will not. It reports every fault at once.
func validate(kind groupKind, inputs property.Map, req *pulumirpc.ConstructRequest) (roll.Settings, error) {
	r, shape := &reader{inputs: inputs}, kind.shape()
	if !inputs.Get(shape.Name).IsNull() {
		r.refuse(shape.Name, "the old and the new group run side by side during a roll, so they cannot share a fixed name. "+
			"Write "+shape.NamePrefix+" instead; a running group keeps its name until it next rolls")
	}
	if req.GetDeleteBeforeReplace() {
		r.refuse("deleteBeforeReplace", "deleting the old group first is the outage that this component prevents. Remove the option")
	}
	for _, alias := range req.GetAliases() {
		if urn := aliasURN(req, alias); urn.IsValid() {
			r.checkAlias(kind, urn.Type())
		}
	}
	for key := range replace.Tags(inputs).AllStable {
		if strings.HasPrefix(key, lineage.TagPrefix) {
			r.refuse("tags", "keys that start with "+lineage.TagPrefix+" record the group's lineage. Choose another key")
		}
	}
	for _, path := range []string{"adoptFrom", shape.NamePrefix} {
		r.expect(path, property.Value.IsString, "must be a string")
	}
	r.expect("kubeconfig", func(v property.Value) bool { return v.IsString() || v.IsMap() }, "must be a string or an object")
	r.expect("drain", property.Value.IsMap, "must be an object")
	if inputs.Get("adoptFrom").IsComputed() {
		r.refuse("adoptFrom", "must be known in preview. Write the URN as a plain string")
	}
	// AWS would refuse this, but a live size passed in the place of the desired one would hide the mistake.
	if least, most := value.At(inputs, shape.Min), value.At(inputs, shape.Max); least.IsNumber() && most.IsNumber() && value.Number(least) > value.Number(most) {
		r.refuse(shape.Min, "must not be above maxSize")
	}
	kind.check(r)
	settings := r.settings()
	return settings, errors.Join(r.faults...)
}

func (r *reader) checkAlias(kind groupKind, former tokens.Type) {
	switch other, ok := kindOf(former); {
	case ok && former == other.group:
		r.refuse("aliases", "an alias to an "+other.plain+" would put the component in the place of the real group. "+
			"Remove it; a group with the same name and parent is adopted as it is, and any other with adoptFrom")
	case ok && other.Kind != kind.Kind:
		r.refuse("aliases", "a managed group cannot become a self-managed one, nor the other way round. "+
			"Remove the alias, add this component beside the other, and remove that one in a later update")
	}
}

// reader reads typed inputs. One that is absent or not yet known reads as zero.
type reader struct {
	inputs property.Map
	read   []string
	faults []error
}

func (r *reader) settings() roll.Settings {
	s := roll.Settings{
		Skip:     r.flag("drain.skip"),
		Timeout:  r.duration("drain.timeout", 0, time.Nanosecond),
		Gates:    r.gates("drain.gates"),
		Soak:     r.duration("drain.soak", 0, 0),
		Rollback: r.flag("drain.rollback"),
		Abort:    r.flag("drain.abort"),
		Options: drain.Options{
			StallTimeout:             r.duration("drain.stallTimeout", defaultStallTimeout, time.Nanosecond),
			Settle:                   r.duration("drain.settle", 0, 0),
			Force:                    r.flag("drain.force"),
			EvictBarePods:            r.flag("drain.evictBarePods"),
			EvictHeldPods:            r.workloadGlobs("drain.evictHeldPods"),
			Surge:                    r.flag("drain.surge"),
			MaxUnavailable:           value.Number(value.At(r.inputs, "updateConfig.maxUnavailable")),
			MaxUnavailablePercentage: value.Number(value.At(r.inputs, "updateConfig.maxUnavailablePercentage")),
		},
	}
	whole := func(v property.Value) bool {
		return v.IsNumber() && v.AsNumber() >= 0 && v.AsNumber() == math.Trunc(v.AsNumber())
	}
	if v, ok := r.expect("drain.pauseAfter", whole, "must be a whole number of nodes, 0 or more"); ok {
		s.PauseAfter = new(int(min(v.AsNumber(), math.MaxInt32)))
	}
	r.expect("drain.maxExtraNodes", func(v property.Value) bool { return whole(v) && v.AsNumber() >= 1 && v.AsNumber() <= math.MaxInt32 },
		"must be a whole number of nodes, 1 or more: with no spare node, an old one would have to go before its pods had anywhere to run")
	if delay := r.duration("drain.loadBalancerDelay", -1, 0); delay >= 0 {
		s.LoadBalancerDelay = &delay
	}
	if s.Settle >= s.StallTimeout && !value.At(r.inputs, "drain.stallTimeout").IsComputed() {
		r.refuse("drain.settle", "must be shorter than drain.stallTimeout, or every move would look like a stall. Raise drain.stallTimeout")
	}
	for key := range value.Object(r.inputs.Get("drain")).AllStable {
		if !slices.Contains(r.read, "drain."+key) {
			r.refuse("drain."+key, "there is no such option. The options are "+
				"stallTimeout, timeout, force, evictBarePods, evictHeldPods, surge, settle, loadBalancerDelay, pauseAfter, "+
				"gates, soak, rollback, abort, maxExtraNodes and skip")
		}
	}
	return s
}

func (r *reader) refuse(path, reason string) {
	r.faults = append(r.faults, fmt.Errorf("%s: %s", path, reason))
}

// expect returns an input that is present, known and of the right kind. Faults never quote a value, which may be secret.
func (r *reader) expect(path string, ok func(property.Value) bool, fix string) (property.Value, bool) {
	r.read = append(r.read, path)
	v := value.At(r.inputs, path)
	if v.IsNull() || v.IsComputed() {
		return v, false
	}
	if !ok(v) {
		r.refuse(path, fix)
	}
	return v, ok(v)
}

func (r *reader) flag(path string) bool {
	v, ok := r.expect(path, property.Value.IsBool, "must be true or false")
	return ok && v.AsBool()
}

func (r *reader) duration(path string, fallback, least time.Duration) time.Duration {
	valid := func(v property.Value) bool {
		d, err := time.ParseDuration(value.Text(v))
		return err == nil && d >= least && d <= longestDuration
	}
	if v, ok := r.expect(path, valid, `must be a positive duration with its unit, such as "90s", "15m" or "1h30m", and at most "1000000h"`); ok {
		fallback, _ = time.ParseDuration(value.Text(v))
	}
	return fallback
}

// workloadGlobs reads a list of namespace/workload patterns, and leaves out those that are not yet known.
func (r *reader) workloadGlobs(list string) (globs []string) {
	short := func(v property.Value) bool { return v.IsArray() && v.AsArray().Len() <= maxGlobs }
	v, ok := r.expect(list, short, fmt.Sprintf(`must be a list of at most %d patterns, such as ["kube-system/cluster-autoscaler"]`, maxGlobs))
	if !ok {
		return nil
	}
	for i, item := range v.AsArray().All {
		switch {
		case item.IsComputed():
		case isWorkloadGlob(value.Text(item)):
			globs = append(globs, value.Text(item))
		default:
			r.refuse(fmt.Sprintf("%s[%d]", list, i), fmt.Sprintf("must be namespace/workload, with one slash and at most %d characters. "+
				`Either part may use *, ? and [a-z], as in "kube-system/cluster-autoscaler*" or "ci/*"`, maxGlobLength))
		}
	}
	return globs
}

func isWorkloadGlob(glob string) bool {
	parts := strings.Split(glob, "/")
	malformed := func(part string) bool {
		_, err := path.Match(part, "")
		return part == "" || err != nil
	}
	return len(glob) <= maxGlobLength && len(parts) == 2 && !slices.ContainsFunc(parts, malformed)
}
