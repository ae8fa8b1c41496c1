package replace

import (
	"fmt"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// versionWarnings say what a group that stays has coming to its nodes, or is missing.
func (d decision) versionWarnings(action Action) (warnings []string) {
	if action == Keep {
		for _, path := range d.changed(d.Shape().versions) {
			warnings = append(warnings, d.inPlaceWarning(path))
		}
		if d.PinnedVersion != "" && d.Preview && d.TemplateIsOutput {
			warnings = append(warnings, fmt.Sprintf("launchTemplate.version: a preview cannot see a version that this run adds to the template, "+
				"and the group will roll if that moves %s. Write the template's latestVersion or defaultVersion output instead", d.PinnedVersion))
		}
	}
	if d.mayTrail(action) && advice.Older(d.live.Version, d.Facts.ClusterVersion) {
		warnings = append(warnings, fmt.Sprintf("version: the nodes run Kubernetes %s and the cluster %s, and nothing in the program moves them. "+
			"Set version to the cluster's version output, with rollOnVersionChange", d.live.Version, d.Facts.ClusterVersion))
	}
	return warnings
}

func (d decision) inPlaceWarning(path string) string {
	const inPlace = " replace the nodes in place, under its own rules and with no way back. "
	from, to := value.At(d.Prior.Group, path), value.At(d.Inputs, path)
	change, moving := describeChange(path, from, to), path == "launchTemplate.version" && d.hasMovingVersion()
	switch {
	case moving && d.RollsOnMovingVersion():
		return change + ": the template could not be read, so rollOnVersionChange cannot roll the group, and EKS may" + inPlace +
			"Allow ec2:DescribeLaunchTemplateVersions, or write a version number"
	case moving, to.HasComputed():
		return change + ": EKS may" + inPlace + "Set rollOnVersionChange to roll instead"
	}
	return change + ": EKS will" + inPlace + "Set rollOnVersionChange to roll instead"
}

// mayTrail reports whether a preview should compare the nodes' version with the cluster's.
func (d decision) mayTrail(action Action) bool {
	return d.Shape().advised && d.Preview && !action.Creates() && d.live != nil && d.live.AMIType != customAMI &&
		d.Inputs.Get("version").IsNull() && d.Inputs.Get("releaseVersion").IsNull()
}
