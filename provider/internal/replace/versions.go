package replace

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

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
		warnings = append(warnings, fmt.Sprintf("version: the nodes run Kubernetes %s and the cluster %s, "+
			"and nothing in the program moves them. "+
			"Set version to the cluster's version output", d.live.Version, d.Facts.ClusterVersion))
	}
	return warnings
}

func (d decision) inPlaceWarning(path string) string {
	const inPlace = " replace the nodes in place, under its own rules and with no way back. "
	from, to := value.At(d.Prior.Group, path), value.At(d.Inputs, path)
	change, moving := describeChange(path, from, to), path == "launchTemplate.version" && d.hasMovingVersion()
	switch {
	case moving && d.RollsOnMovingVersion():
		return unreadTemplate
	case moving, to.HasComputed():
		return change + ": EKS may" + inPlace + "Remove rollOnVersionChange: false to roll instead"
	}
	return change + ": EKS will" + inPlace + "Remove rollOnVersionChange: false to roll instead"
}

// mayTrail reports whether a preview should compare the nodes' version with the cluster's.
func (d decision) mayTrail(action Action) bool {
	return d.Shape().advised && d.Preview && !action.Creates() && d.live != nil && d.live.AMIType != customAMI &&
		d.Inputs.Get("version").IsNull() && d.Inputs.Get("releaseVersion").IsNull()
}

const unreadTemplate = "launchTemplate.version: the template could not be read, so there is no telling whether its version has moved, " +
	"and an update stops rather than let EKS replace the nodes in place. Allow ec2:DescribeLaunchTemplateVersions, or write a version number"

// checkMovingVersion leaves a preview to warn, which may only have been short of time.
func (d decision) checkMovingVersion(action Action) error {
	if action == Keep && d.RollsOnMovingVersion() && !d.Preview && !d.Skip && !d.ignores("launchTemplate.version") {
		return errors.New(unreadTemplate)
	}
	return nil
}

// inPlaceAlternative completes the refusal of a new group's version, where EKS could update the old group instead.
func (d decision) inPlaceAlternative(property string) string {
	onlyVersions := d.Prior.HasGroup && len(d.changed(d.versionInputs())) == len(d.reasons())
	if !onlyVersions || property != "version" && property != "releaseVersion" {
		return ""
	}
	return ". To have EKS update the nodes in place instead, as its version rollback needs, set rollOnVersionChange: false"
}

func (managed) versionChange(d decision) string {
	from, ok := d.Family.Original()
	version, release := d.Inputs.Get("version"), d.Inputs.Get("releaseVersion")
	switch {
	case !ok || version.Secret() || release.Secret():
		return ""
	case d.templateSetsImage():
		return fmt.Sprintf("Release: %s -> %s. The Kubernetes version is that image's.", from.ReleaseVersion, d.Facts.Template.ImageID)
	}
	if release.IsNull() {
		release = managed{}.inherited(d).Get("releaseVersion")
	}
	spelt := func(declared property.Value, otherwise string) string {
		if declared.IsComputed() {
			return "(not known yet)"
		}
		return cmp.Or(value.Text(declared), otherwise)
	}
	return fmt.Sprintf("Kubernetes: %s -> %s. Release: %s -> %s.",
		from.Version, spelt(version, cmp.Or(d.Facts.ClusterVersion, "the cluster's")), from.ReleaseVersion, spelt(release, "the latest"))
}

func (selfManaged) versionChange(d decision) string {
	from, ok := d.Family.Original()
	secret := d.Inputs.Get("launchTemplate").HasSecrets() || d.Inputs.Get("mixedInstancesPolicy").HasSecrets()
	if _, _, version := d.Template(); ok && from.TemplateVersion != "" && !secret {
		return fmt.Sprintf("Template version: %s -> %s. Its image decides the Kubernetes version and the release.",
			from.TemplateVersion, cmp.Or(version, "(not known yet)"))
	}
	return ""
}
