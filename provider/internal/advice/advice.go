// Package advice finds what is wrong with a node group's inputs before a node is launched: mostly
// the traps on the way from AL2 to AL2023.
//
// It draws no conclusion from what it does not know, so a preview with unknown inputs or an
// unreachable cluster says less, and never something false.
package advice

import (
	"fmt"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
)

// Group is the node group that the program asks for. An empty string is unset or not yet known.
type Group struct {
	AMIType string
	// AMITypeKept is true when the program sets no amiType, and AMIType is the one that runs.
	AMITypeKept bool
	// PriorAMIType is the amiType of the group that is running, if there is one.
	PriorAMIType            string
	Version, ReleaseVersion string

	HasDiskSize, HasRemoteAccess, HasLaunchTemplate bool
	LaunchTemplateVersion                           string
}

// Facts are what was read from AWS and the cluster. Whatever could not be read is left empty.
type Facts struct {
	ClusterVersion string
	Template       *Template
	// Creating is whether a new group will be created. EKS refuses some things only then, and a
	// group that is running must not start to fail for them.
	Creating bool
}

// Template is the version of the launch template that the group names.
type Template struct {
	// UserData is decoded from base64.
	UserData []byte
	ImageID  string
	// HopLimit is zero when the template sets none.
	HopLimit int
	// Version is its number.
	Version string
}

// Finding is one problem and its fix.
type Finding struct {
	// Property is the path of the input at fault. Message does not repeat it.
	Property string
	Message  string
	// Refused is whether EKS is certain to refuse the group. Anything else is a warning.
	Refused bool
}

// Check returns what is wrong with a group, in a fixed order.
func Check(group Group, facts Facts) []Finding {
	s := subject{group, facts}
	return slices.Concat(
		s.al2PastItsEnd(),
		s.versionOtherThanClusters(),
		s.wrongRelease(),
		s.conflictsWithTemplate(),
		s.movingTemplateVersion(),
		s.userDataThatCannotJoin(),
		s.hopLimitFalls(),
	)
}

// subject is everything that a check may look at.
type subject struct {
	Group
	Facts
}

func (s subject) family() ami.OSFamily { return ami.Family(s.AMIType) }

func (s subject) hasCustomAMI() bool { return s.Template != nil && s.Template.ImageID != "" }

func warning(property, format string, args ...any) []Finding {
	return []Finding{{Property: property, Message: fmt.Sprintf(format, args...)}}
}

func refusal(property, format string, args ...any) []Finding {
	return []Finding{{Property: property, Message: fmt.Sprintf(format, args...), Refused: true}}
}
