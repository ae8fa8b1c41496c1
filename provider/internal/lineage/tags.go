package lineage

import (
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// TagPrefix starts every tag of ours.
const TagPrefix = "eksroll.io/"

// A group has these tags from birth.
const (
	// OwnerTag is a random id that all generations of one component share.
	OwnerTag = TagPrefix + "owner"
	// ReplacesTag is the ARN of the generation before, which has no OwnerTag if it was adopted.
	ReplacesTag = TagPrefix + "replaces"
	// RotationTag is a hash of the `rotation` input.
	RotationTag = TagPrefix + "rotation"
	// DeclaredTag holds a Birth.
	DeclaredTag = TagPrefix + "declared"
)

// A group gets these when it is on its way out.
const (
	// SuccessorTag is the ARN of the generation that takes over.
	SuccessorTag = TagPrefix + "successor"
	// PluginTag tells which instance of the plugin wrote SuccessorTag.
	PluginTag = TagPrefix + "plugin"
	// DrainerTag tells which instance Pulumi will ask to delete the group's own Drain.
	DrainerTag = TagPrefix + "drainer"
	// StageTag holds a Stage.
	StageTag = TagPrefix + "stage"
	// TeardownTag is set before a teardown cordons a group, which may yet stay.
	TeardownTag = TagPrefix + "teardown"
	// ProgressTag holds a Progress. A group has it or TeardownTag, so it takes no more room.
	ProgressTag = TagPrefix + "progress"
	// RecordedTag says that Pulumi has had a group in state. On a first group it takes the room of ReplacesTag.
	// On the one that keep-old gives up, it takes that of DrainerTag.
	RecordedTag = TagPrefix + "recorded"
	// HiddenTag starts the tags that keep a self-managed group's own for the autoscaler, while it is hidden from that.
	HiddenTag = TagPrefix + "hidden-"
)

// MaxUserTags is what the tags above leave of the 50 that EKS allows a group.
const MaxUserTags = 50 - 9

// MaxSelfManagedUserTags leaves room for five suspended processes as well, and for a HiddenTag beside the tag that it keeps.
const MaxSelfManagedUserTags = MaxUserTags - 6

// Stage says whether a group on its way out can count on its own Drain. It is empty until a successor has arrived.
type Stage string

// The stages.
const (
	// DrainPending means that the group's Drain will be deleted, and so will run, before the group is.
	DrainPending Stage = "guarded"
	// NoDrainPending means that Pulumi may delete the group without running anything of ours.
	NoDrainPending Stage = "unguarded"
	// Relieved means that the group is drained and has given up its instances, and that only its deletion is left.
	Relieved Stage = "relieved"
	// Abandoned means that the group is drained, and Pulumi will never delete it.
	Abandoned Stage = "abandoned"
)

// StageOf reads a group's stage.
func StageOf(g cloud.Group) Stage { return Stage(g.Tags[StageTag]) }

// IsRelieved reports whether a group is, and has not been grown again since.
func IsRelieved(g cloud.Group) bool { return StageOf(g) == Relieved && g.Desired == 0 }

// Entry records the stage.
func (s Stage) Entry() Entry { return Entry{StageTag: string(s)} }

// WasClosed reports whether a self-managed group's own tags show that a roll has closed it.
func WasClosed(g cloud.Group) bool {
	for key := range g.Tags {
		if strings.HasPrefix(key, HiddenTag) || strings.HasPrefix(key, cloud.SuspendedTag) {
			return true
		}
	}
	return false
}

// WasGivenUp reports whether keep-old has made an older group the component's again.
func WasGivenUp(g cloud.Group) bool { return g.Tags[RecordedTag] != "" && g.Tags[ReplacesTag] != "" }

// WasTornDown reports whether a teardown may have left the group cordoned.
func WasTornDown(g cloud.Group) bool { return g.Tags[TeardownTag] != "" }

// Entry is one write to a group's record: tags, by key.
type Entry map[string]string
