package replace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// The working group is then where we cannot see it.
const ifFailedReplacement = "If it is a failed replacement, the group before it awaits deletion, " +
	"and the next `pulumi up` of the plain resource deletes that one undrained"

// checkTakeover refuses a rename or an adoption that could lose a group.
func (d decision) checkTakeover() error {
	others := append(d.Family.Besides(d.PriorGroup().GroupRef), d.Family.Filter(lineage.IsRelieved)...)
	if len(others) > 0 && d.Prior.Renamed {
		return fmt.Errorf("aliases: a roll is under way (%s still stands), "+
			"and Pulumi cannot rename a component that has a group awaiting deletion. "+
			"Restore the old name and parent, finish the roll with `pulumi up`, then rename", others[0].Name)
	}
	name := d.PriorGroup().Name
	switch {
	case d.Relabelled() && d.midRoll():
		return fmt.Errorf("clusterName: a roll onto %s is under way. Put the old name back, and finish the roll with `pulumi up` first", name)
	case !d.Prior.Adopting || !d.Surveyed || d.Skip:
		return nil
	case d.live == nil:
		return fmt.Errorf("the group to adopt, %s, is not in %s. Run `pulumi refresh` first", name, d.Kind.Service())
	case d.live.Short():
		return fmt.Errorf("the group to adopt, %s, has launched %d of %d. Get it to its size as an aws.autoscaling.Group first. "+
			ifFailedReplacement, name, d.live.Launched, d.live.Desired)
	case d.live.Working() && d.Prior.creationFailed():
		return fmt.Errorf("the group to adopt, %s, is one whose creation Pulumi did not see through. "+
			"Run `pulumi up` with it as an %s first. "+ifFailedReplacement, name, d.Kind.Traits().Resource)
	case !d.live.Working() && !d.live.Updating():
		return fmt.Errorf("the group to adopt, %s, is %s. Get it ACTIVE as an aws.eks.NodeGroup first. "+
			ifFailedReplacement, name, d.live.Condition())
	}
	return nil
}

// check refuses a group or a roll that is sure to fail. It stops at the first check that does.
func (d decision) check(action Action, withAdvice bool) (warnings []string, err error) {
	if err := d.checkAbort(action); err != nil {
		return nil, err
	}
	if warnings, err = d.checkDesiredSize(); err != nil {
		return nil, err
	}
	if d.defersEdits() {
		if edits := d.deferredEdits(); len(edits) > 0 {
			warnings = append(warnings, "This run only takes the group over, and touches no node. "+
				"The next `pulumi up` applies the change to "+strings.Join(edits, ", ")+".")
		}
		return warnings, nil
	}
	shrinkWarnings, err := d.checkShrink()
	if err := cmp.Or(err, d.checkMovingVersion(action)); err != nil {
		return nil, err
	}
	warnings = append(warnings, shrinkWarnings...)
	var refusals []error
	if withAdvice {
		facts := d.Facts
		facts.Creating = action.Creates()
		if d.Preview && d.TemplateIsOutput && (d.hasMovingVersion() || d.PinnedVersion != "") {
			facts.Template = nil // this run may add the version that the group gets
		}
		for _, finding := range advice.Check(d.adviceSubject(facts.Creating), facts) {
			if message := finding.Property + ": " + finding.Message; finding.Refused {
				refusals = append(refusals, errors.New(message+d.inPlaceAlternative(finding.Property)))
			} else {
				warnings = append(warnings, message)
			}
		}
	}
	if len(refusals) > 0 || !action.Replaces() {
		return warnings, errors.Join(refusals...)
	}
	more, err := d.Shape().checkReplacement(d)
	return append(warnings, more...), cmp.Or(err, d.checkRoomForTags())
}

func (d decision) checkAbort(action Action) error {
	switch {
	case d.Settings.Abort && action.Replaces():
		return fmt.Errorf("drain.abort: it is set, and this update would start a new group (%s). Remove drain.abort, or take that edit back",
			strings.Join(d.reasons(), ", "))
	case d.Settings.Abort && d.Skip && (d.midRoll() || !d.Surveyed):
		return errors.New("drain.abort: it keeps the old group, which a skipped drain would delete. Remove one of the two")
	case d.Skip && action == Keep && d.midRoll() && d.Family.Besides(d.live.GroupRef).ProgressOnto(d.live.Name).Back():
		return errors.New("drain.skip: the roll was rolled back, so this would delete the group that has the pods, " +
			"and leave only cordoned nodes. Take it out, and revert the change or set EKSROLL_RETRY=1")
	}
	return nil
}

// checkDesiredSize refuses a size that AWS would. While the live size stands in for it, it does no harm.
func (d decision) checkDesiredSize() (warnings []string, err error) {
	least, desired, most := d.sizes()
	isBelow := func(a, b property.Value) bool { return a.IsNumber() && b.IsNumber() && a.AsNumber() < b.AsNumber() }
	outside := isBelow(desired, least) || isBelow(most, desired)
	if !outside || d.Prior.Exists() && d.ignores(d.Shape().Desired) {
		return nil, nil
	}
	if size, _ := d.size(); size.IsNull() {
		return nil, errors.New(d.Shape().Desired + ": must be from minSize to maxSize. Change it, or the bounds")
	}
	return []string{d.Shape().Desired + ": it is outside minSize and maxSize, so the group could not be created from this program. " +
		"Bring it within them. Until then, only the bounds change the group's size"}, nil
}

// deferredEdits names the edits that an adoption or a rename leaves to the next run.
func (d decision) deferredEdits() []string {
	edits := d.changed(slices.Concat(d.Shape().replacing, d.sizeBounds()))
	if !value.At(d.Prior.Group, "instanceRefresh.strategy").IsNull() {
		edits = append(edits, "instanceRefresh") // which the program cannot have
	}
	for _, path := range d.comparablePaths() {
		if !strings.Contains(path, ".") && d.edits(path) {
			edits = append(edits, path)
		}
	}
	if value.Number(d.declaredSize()) != value.Number(value.At(d.Inputs, d.Shape().Desired)) {
		edits = append(edits, d.Shape().Desired)
	}
	if d.rotated() {
		edits = append(edits, "rotation")
	}
	for i, path := range edits {
		edits[i] = d.Shape().inputName(path)
	}
	slices.Sort(edits)
	return slices.Compact(edits)
}

func (d decision) adviceSubject(creating bool) advice.Group {
	// Advice quotes these values, so it gets none that is secret. An ignored one applies only to a new group.
	public := func(path string) string {
		if v := value.At(d.Inputs, path); !v.Secret() && (creating || !d.ignores(path)) {
			return value.Text(v)
		}
		return ""
	}
	remoteAccess := d.Inputs.Get("remoteAccess")
	var kept string
	if creating {
		kept = d.keptAMIType()
	}
	return advice.Group{
		AMIType: cmp.Or(kept, public("amiType")), AMITypeKept: kept != "", PriorAMIType: value.Text(d.Prior.Group.Get("amiType")),
		Version: public("version"), ReleaseVersion: public("releaseVersion"),
		HasDiskSize: value.Number(d.Inputs.Get("diskSize")) > 0, HasRemoteAccess: !remoteAccess.IsNull() && !remoteAccess.IsComputed(),
		HasLaunchTemplate: !d.Inputs.Get("launchTemplate").IsNull(), LaunchTemplateVersion: public("launchTemplate.version"),
	}
}

// inheritanceWarnings say where a new group may not get the image that ran.
func (d decision) inheritanceWarnings() (warnings []string) {
	template := []naming.Input{
		{Path: "launchTemplate.id", Sticky: true}, {Path: "launchTemplate.name", Sticky: true}, {Path: "launchTemplate.version", Sticky: true},
	}
	if kept := d.keptAMIType(); kept != "" && d.Facts.Template == nil && len(d.changed(template)) > 0 {
		warnings = append(warnings, fmt.Sprintf("amiType: it is unset, so the new group keeps %s. "+
			"If the launch template sets imageId, set amiType to %s", kept, customAMI))
	}
	original, ok := d.rollingFrom()
	leavesReleaseToEKS := original.AMIType != customAMI && d.Inputs.Get("releaseVersion").IsNull()
	if ok && d.reverting(original) && leavesReleaseToEKS && d.keptRelease(original) == "" {
		warnings = append(warnings, fmt.Sprintf("releaseVersion: %s runs %s, but a new group must run Kubernetes %s, "+
			"so this revert gets the latest release",
			original.Name, original.ReleaseVersion, cmp.Or(d.newVersion(), "as its cluster does")))
	}
	return warnings
}

// checkRoomForTags comes first because the program cannot edit a group that has been replaced.
func (d decision) checkRoomForTags() error {
	if d.Skip || d.live == nil || d.live.Failed() || d.midRoll() {
		return nil // never stand in the way of a retry or a revert
	}
	count := 0
	for key := range d.live.Tags {
		if !strings.HasPrefix(key, lineage.TagPrefix) {
			count++
		}
	}
	// The new group needs the same room, or it could not be rolled back.
	count = max(count, Tags(d.Inputs).Len())
	if count > d.Shape().maxTags {
		return fmt.Errorf("tags: there are %d, and a roll needs room for its own. "+
			"Bring them down to %d, the provider's defaultTags included, in an update that does not replace the group", count, d.Shape().maxTags)
	}
	return nil
}
