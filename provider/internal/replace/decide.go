// Package replace decides what a run is to one component, from its prior state, its inputs and what AWS has said.
//
// It does no I/O and knows no engine. Inputs are Pulumi's property values, so that what is
// unknown or secret stays so leaf by leaf.
package replace

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Action is what a run does with a component's group.
type Action string

// The actions. The last three make a new group, and move the pods onto it.
const (
	// Create makes the first group.
	Create Action = "create"
	// Adopt takes a plain group over, and leaves any edit to the next run.
	Adopt Action = "adopt"
	// Rename moves the group to the component's new URN or to its corrected clusterName, and leaves any edit to the next run.
	Rename Action = "rename"
	// Keep updates the group in place, if at all. It resumes a roll that has its new group.
	Keep Action = "keep"
	// Roll replaces the group because of an edit.
	Roll Action = "roll"
	// Retry replaces a group whose creation failed, or was never recorded.
	Retry Action = "retry"
	// Revert replaces the group with one like that which the roll under way began with.
	Revert Action = "revert"
)

// Replaces reports whether a new group is to relieve an older one.
func (a Action) Replaces() bool { return a == Roll || a == Retry || a == Revert }

// Creates reports whether there is to be a new group.
func (a Action) Creates() bool { return a == Create || a.Replaces() }

// Plan is what a run is, and all that it takes to register the component's children.
type Plan struct {
	// Action is a prediction: the AWS provider and the engine have the last word, as under
	// --replace. So the rest of a Plan is fit for a replacement whatever Action says.
	Action Action
	// Reasons say why the group is replaced.
	Reasons []string
	// UndoesEdit is true for a revert to the very image that ran, which ignores the gates that fail.
	UndoesEdit bool
	// Rollback is nil unless the roll that is under way has to be taken back first.
	Rollback *Rollback
	// Resumes is true when the group stays, and an older one has yet to be relieved.
	Resumes bool
	// Resize is nil unless the Drain is to size the group. Shrinks is true when that ends nodes.
	Resize  *lineage.Resize
	Shrinks bool
	// Sent is nil unless the AWS provider is to send it sizes.
	Sent *lineage.Resize
	// ResizeToNote is nil unless it is to be sized with no drain. See lineage.Resizing.
	ResizeToNote  *int
	ResizeJournal cloud.Group
	// Relabels is nil unless the group stays, and its nodes get other labels.
	Relabels *Relabelling
	// Cause is the Reasons, or those of the roll that resumes or of the shrinking.
	Cause []string

	// NodeEdits are the edits that need nodes: the Cause of a roll or a shrinking, or those that have EKS update the nodes in place.
	NodeEdits []string
	// MayPostpone is true when a later run could make them just as well. A roll that is under way cannot be left out.
	MayPostpone bool

	// TakeoverRefusal is why the group cannot be adopted or renamed. It rests on the
	// survey alone, so it can be heeded before the engine hears of a rename.
	TakeoverRefusal error
	// Refusal is why the run must stop before anything is created. Warnings come before it.
	Refusal  error
	Warnings []string

	// NeedsLiveSizes is true when a size that lags behind an autoscaler could end nodes undrained.
	NeedsLiveSizes bool
	// NeedsFacts is true when the Plan is to be made again with Observed.Facts.
	NeedsFacts bool
	// FailedAttempts may be deleted before a replacement, if they hold no pod.
	FailedAttempts lineage.Family

	Group Group
	// Owner is the owner id as the children get it.
	Owner property.Value
	// DeclaredSize is the desiredSize for the Drain to remember.
	DeclaredSize property.Value
	// DeclaredBounds are minSize and maxSize for it to remember, or null.
	DeclaredBounds property.Value
	// Reopens is true when a teardown may have left the group cordoned, or a roll that is over has left it tainted.
	Reopens     bool
	Replacement Replacement

	request Request
}

// Replacement is what a preview tells of a replacement.
type Replacement struct {
	// OldNodes counts the nodes of every group that stands.
	OldNodes int
	// StartingSize is the new group's desiredSize.
	StartingSize                 property.Value
	RoleChanges, NodeSizeChanges bool
	// Weighted is true when sizes do not count nodes.
	Weighted bool
	// NamePrefix is how the new group's name begins.
	NamePrefix property.Value
	// Waves is nil for a roll that has none.
	Waves    *lineage.Waves
	NewGroup advice.Group
	// Versions says what the nodes run, from and to.
	Versions string
}

// Course is how the roll goes.
func (r Replacement) Course() drain.Course { return drain.CourseOnto(r.Waves) }

// Decide says what a run is. Call it again whenever more has been observed.
func Decide(r Request) Plan {
	r.Prior = r.decision().withResizeCutShort()
	d := r.decision()
	plan := Plan{
		Sent:            d.sentSizes(),
		ResizeToNote:    d.resizeToNote(),
		ResizeJournal:   d.resizeJournal(),
		Reasons:         d.reasons(),
		UndoesEdit:      d.undoesEdit(),
		TakeoverRefusal: d.checkTakeover(),
		FailedAttempts:  d.failedAttempts(),
		Group:           d.group(),
		Owner:           d.ownerValue(),
		DeclaredSize:    d.declaredSize(),
		DeclaredBounds:  d.declaredBounds(),
		Reopens:         d.reopens(),
		Replacement:     d.replacement(),
		request:         r,
	}
	plan.Action = d.action(plan.Reasons)
	plan.Rollback = d.rollback(plan.Action, plan.UndoesEdit)
	if plan.Rollback != nil && !d.KeepsGroups { // the attempts give up their instances first
		plan.Replacement.OldNodes = max(plan.Rollback.To.Desired, cmp.Or(plan.Rollback.Waves, &lineage.Waves{}).Before)
	}
	plan.Resumes, plan.Cause = plan.Action == Keep && d.midRoll(), plan.Reasons
	if plan.Resumes {
		plan.Cause, plan.Replacement.Waves = d.causeUnderWay(), d.wavesOfLive()
	}
	plan.Resize, plan.Shrinks, plan.Relabels = d.resize(), d.shrinks(), d.relabelling()
	if plan.Shrinks {
		plan.Cause = d.shrinkCause()
	}
	plan.NodeEdits, plan.MayPostpone = d.nodeEdits(plan), d.mayPostpone()
	if !d.defersEdits() {
		plan.NeedsLiveSizes = d.Kind.Traits().SizeLags && (plan.Action.Replaces() || d.editsBounds() || d.appliesSizeEdit())
		plan.NeedsFacts = d.Shape().advised && (plan.Action.Creates() || len(d.changed(d.Shape().versions)) > 0)
	}
	if !plan.Rollback.EndsRun() { // or there is no new group to find fault with
		plan.Warnings, plan.Refusal = d.check(plan.Action, plan.NeedsFacts)
	}
	plan.Warnings = append(plan.Warnings, d.versionWarnings(plan.Action)...)
	plan.NeedsFacts = plan.NeedsFacts || d.mayTrail(plan.Action) || plan.Action.Replaces() && d.midRoll() // a template may have been restored
	return plan
}

func (d decision) action(reasons []string) Action {
	original, midRoll := d.rollingFrom()
	switch {
	case d.defersEdits() && (d.Prior.Renamed || d.Relabelled()):
		return Rename
	case d.defersEdits():
		return Adopt
	case len(reasons) == 0 && d.Prior.HasGroup:
		return Keep
	case len(reasons) == 0:
		return Create
	case !d.Prior.Exists(), d.lastAttemptFailed() && d.unedited():
		return Retry
	case midRoll && d.reverting(original):
		return Revert
	case !d.Prior.HasGroup, d.lastAttemptGone():
		return Retry
	}
	return Roll
}

func (d decision) reopens() bool {
	if d.live == nil || d.Skip {
		return false
	}
	return lineage.WasTornDown(*d.live) || slices.Contains(d.live.TaintKeys, snapshot.RetiringTaint) && !d.midRoll()
}

func (d decision) replacement() Replacement {
	replacement := Replacement{
		RoleChanges:     len(d.changed([]naming.Input{{Path: "nodeRoleArn"}})) > 0,
		NodeSizeChanges: len(d.changed([]naming.Input{{Path: "instanceTypes"}, {Path: "diskSize", Sticky: true}})) > 0,
		NewGroup:        d.adviceSubject(true),
		StartingSize:    d.startingSize(),
		Weighted:        d.weighted(),
		NamePrefix:      d.namePrefix(),
		Waves:           d.wavesAtBirth(),
		Versions:        d.Shape().versionChange(d),
	}
	for _, g := range d.Family.Standing() {
		replacement.OldNodes += cmp.Or(g.Nodes.Desired, g.Desired)
	}
	if len(d.Family) == 0 {
		replacement.OldNodes, _ = d.liveSize()
	}
	return replacement
}

// Handover is the work of the Drain that a run registers.
type Handover struct {
	Predecessors []lineage.Predecessor
	// MustDrain is true when Pulumi may delete a predecessor without running that one's Drain.
	// Only a Drain that runs in this very update can vouch for it.
	MustDrain bool
	// Waves is nil unless the group was born small.
	Waves *lineage.Waves
	// Attachments is nil unless the group takes over, and its inputs name load balancers or have done so.
	Attachments *roll.Attachments
	// Resize is nil if the engine has replaced the group after all.
	Resize *lineage.Resize
}

// Handover is for the group that the engine has kept or made, which is not known before it is registered.
func (p Plan) Handover(current cloud.GroupRef) Handover {
	r := p.request
	if r.Skip {
		return Handover{}
	}
	predecessors := r.Family.Predecessors(current, r.PriorGroup(), r.Prior.GroupOfDrain())
	d := r.decision()
	waves, resize := d.wavesAtBirth(), (*lineage.Resize)(nil)
	if d.live != nil && d.live.GroupRef == current {
		waves, resize = d.wavesOfLive(), p.Resize
	}
	var attachments *roll.Attachments
	if declared, before := r.attachments(r.Inputs), r.attachments(r.Prior.Group); len(predecessors) > 0 && len(declared)+len(before) > 0 {
		dropped := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(declared, name) })
		attachments = &roll.Attachments{Declared: declared, Dropped: dropped}
	}
	return Handover{
		Attachments:  attachments,
		Waves:        waves,
		Resize:       resize,
		Predecessors: predecessors,
		MustDrain:    slices.ContainsFunc(predecessors, func(p lineage.Predecessor) bool { return !p.DrainPending && !p.Stray }),
	}
}
