package input

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

const (
	defaultStallTimeout = 15 * time.Minute
	// The drain tries every glob on every held pod. One has room for the longest namespace and name.
	maxGlobs, maxGlobLength = 100, 512
)

// Settings reads the `drain` input and the pace.
func (r *Reader) Settings() roll.Settings {
	s := roll.Settings{
		Skip:       r.Flag("drain.skip"),
		Timeout:    r.duration("drain.timeout", 0, time.Nanosecond),
		Gates:      readList(r, "drain.gates", `{alarm: "api-5xx"}`, r.gate),
		Soak:       r.duration("drain.soak", 0, 0),
		NoRollback: r.isOff("drain.rollback"),
		Abort:      r.Flag("drain.abort"),
		Windows:    r.windows("drain.windows"),
		Options: drain.Options{
			ByZone:                   r.Flag("drain.byZone"),
			StallTimeout:             r.duration("drain.stallTimeout", defaultStallTimeout, time.Nanosecond),
			Settle:                   r.duration("drain.settle", 0, 0),
			Force:                    r.Flag("drain.force"),
			EvictBarePods:            r.Flag("drain.evictBarePods"),
			EvictHeldPods:            r.workloadGlobs("drain.evictHeldPods"),
			Hooks:                    readList(r, "drain.hooks", `{when: "beforeNode", url: "https://example.com/drain"}`, r.hook),
			Surge:                    value.Plain(value.At(r.Inputs, "drain.surge")) == true,
			NoSurge:                  r.isOff("drain.surge"),
			MaxUnavailable:           value.Number(value.At(r.Inputs, "updateConfig.maxUnavailable")),
			MaxUnavailablePercentage: value.Number(value.At(r.Inputs, "updateConfig.maxUnavailablePercentage")),
		},
	}
	s.PauseAfter, s.MaxExtraNodes = r.nodeCount("drain.pauseAfter"), r.nodeCount("drain.maxExtraNodes")
	if delay := r.duration("drain.loadBalancerDelay", -1, 0); delay >= 0 {
		s.LoadBalancerDelay = &delay
	}
	if s.Settle >= s.StallTimeout && !value.At(r.Inputs, "drain.stallTimeout").IsComputed() {
		r.Refuse("drain.settle", "must be shorter than drain.stallTimeout, or every move would look like a stall. Raise drain.stallTimeout")
	}
	for key := range value.Object(r.Inputs.Get("drain")).AllStable {
		if !slices.Contains(r.read, "drain."+key) {
			r.Refuse("drain."+key, "there is no such option. The options are "+
				"stallTimeout, timeout, force, evictBarePods, evictHeldPods, surge, settle, loadBalancerDelay, pauseAfter, "+
				"gates, hooks, soak, rollback, abort, maxExtraNodes, byZone, windows and skip")
		}
	}
	return s
}

// nodeCount is nil for one that is unset.
func (r *Reader) nodeCount(path string) *int {
	whole := func(v property.Value) bool {
		return v.IsNumber() && v.AsNumber() >= 0 && v.AsNumber() == math.Trunc(v.AsNumber())
	}
	if v, ok := r.Expect(path, whole, "must be a whole number of nodes, 0 or more"); ok {
		return new(int(min(v.AsNumber(), math.MaxInt32)))
	}
	return nil
}

// workloadGlobs reads a list of namespace/workload patterns, and leaves out those that are not yet known.
func (r *Reader) workloadGlobs(list string) (globs []string) {
	short := func(v property.Value) bool { return v.IsArray() && v.AsArray().Len() <= maxGlobs }
	v, ok := r.Expect(list, short, fmt.Sprintf(`must be a list of at most %d patterns, such as ["kube-system/cluster-autoscaler"]`, maxGlobs))
	if !ok {
		return nil
	}
	for i, item := range v.AsArray().All {
		switch {
		case item.IsComputed():
		case isWorkloadGlob(value.Text(item)):
			globs = append(globs, value.Text(item))
		default:
			r.Refuse(fmt.Sprintf("%s[%d]", list, i), fmt.Sprintf("must be namespace/workload, with one slash and at most %d characters. "+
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
