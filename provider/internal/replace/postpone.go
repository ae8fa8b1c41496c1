package replace

import (
	"slices"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// Postponed returns the request with the edits that need nodes left to a later run. The others still apply.
//
// It ignores the same inputs whether or not they are edited, because an update plan holds a run to the ignoreChanges of its preview.
func (r Request) Postponed() Request {
	postponed := []string{"rotation"}
	for _, input := range slices.Concat(r.Shape().replacing, r.Shape().versions) {
		postponed = append(postponed, input.Path)
	}
	for _, path := range append(r.comparablePaths(), r.Shape().Desired) {
		if value.Covers(r.ReplaceOnChanges, path) {
			postponed = append(postponed, path)
		}
	}
	for i, path := range postponed { // the engine cannot ignore a field of an object that comes or goes
		postponed[i], _, _ = strings.Cut(path, ".")
	}
	slices.Sort(postponed)
	r.Postpones, r.IgnoreChanges, r.ReplaceOnChanges = true, slices.Concat(r.IgnoreChanges, slices.Compact(postponed)), nil
	for {
		input, _ := r.Shape().harmfulEdit(r.decision())
		if input == "" || r.ignores(input) {
			return r
		}
		r.IgnoreChanges = append(r.IgnoreChanges, input)
		if input == "desiredCapacityType" { // the sizes are in its unit
			r.IgnoreChanges = append(r.IgnoreChanges, r.Shape().Sizes...)
		}
	}
}

func (d decision) nodeEdits(plan Plan) []string {
	if d.defersEdits() || !d.Prior.Exists() {
		return nil
	}
	edits := plan.Cause
	if plan.Action == Keep && !plan.Resumes {
		for _, path := range d.changed(d.Shape().versions) {
			edits = append(edits, describeChange(path, value.At(d.Prior.Group, path), value.At(d.Inputs, path)))
		}
		if size := d.Shape().Desired; !plan.Shrinks && d.appliesSizeEdit() && value.Covers(d.ReplaceOnChanges, size) {
			edits = append(edits, describeChange(size, d.Prior.Drain.Get("declaredSize"), value.At(d.Inputs, size)))
		}
	}
	return edits
}

func (d decision) mayPostpone() bool {
	rolling := d.midRoll() || d.lastAttemptFailed() || d.lastAttemptGone()
	if !d.Prior.HasGroup || d.defersEdits() || rolling {
		return false
	}
	return d.live == nil || !lineage.HasBegunToShrink(*d.live)
}
