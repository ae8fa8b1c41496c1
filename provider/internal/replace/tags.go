package replace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// Tags gives the tags among a group's inputs or outputs by key, be they a map or a list.
func Tags(group property.Map) property.Map {
	tags := value.Object(group.Get("tags"))
	for _, tag := range value.Items(group.Get("tags")) {
		tags = tags.Set(keyOf(tag), value.Object(tag).Get("value"))
	}
	return tags
}

func keyOf(tag property.Value) string { return value.Text(value.Object(tag).Get("key")) }

func isOurs(tag property.Value) bool { return strings.HasPrefix(keyOf(tag), lineage.TagPrefix) }

// tags ignores each of our tags by its key.
func (managed) tags(d decision) (tags property.Value, atBirth []string) {
	tags = d.Inputs.Get("tags")
	for key, v := range d.birthTags().AllStable {
		if !v.IsNull() {
			tags = value.With(tags, key, v)
		}
		// Even while tags is unknown: an update plan holds a run to the ignoreChanges of its preview.
		atBirth = append(atBirth, tagPaths(key)...)
	}
	return tags, slices.Concat(atBirth, tagPaths(lineage.RecordedTag), tagPaths(lineage.ProgressTag))
}

// tagPaths keep a tag that was written behind Pulumi, and that state has since learnt of. The engine's
// ignoreChanges covers only inputs. The AWS provider's compares paths as text, in this odd spelling.
func tagPaths(key string) []string {
	return []string{fmt.Sprintf("tags.[%q]", key), fmt.Sprintf("tagsAll.[%q]", key)}
}

// tags cannot, since a list has no keys. It ignores the whole list, unless the user's own
// tags are to change in place. Ours are then passed as they stand.
func (selfManaged) tags(d decision) (tags property.Value, atBirth []string) {
	ours, atBirth := d.birthTags(), []string{"tags"}
	if d.Prior.HasGroup && !d.defersEdits() && len(d.reasons()) == 0 && d.edits("tags") {
		ours, atBirth = d.ourTagsNow(), nil
	}
	declared := d.Inputs.Get("tags")
	if !declared.IsNull() && !declared.IsArray() {
		return declared, atBirth
	}
	list := value.Items(declared)
	for key, v := range ours.AllStable {
		if !v.IsNull() {
			tag := map[string]property.Value{"key": property.New(key), "value": v, "propagateAtLaunch": property.New(false)}
			list = append(list, property.New(tag))
		}
	}
	return property.WithGoValue(declared, list), atBirth
}

// ourTagsNow go by AWS, since a refresh may yet bring state up to that. An unforeseen replacement, as
// by --replace, would be born with these. So they name the owner, and do not tell of a roll that is over.
func (d decision) ourTagsNow() property.Map {
	ours := Tags(d.Prior.Group)
	if d.live != nil {
		ours = value.Object(value.Of(d.live.Tags))
	}
	ours = ours.Set(lineage.OwnerTag, d.ownerValue())
	for key := range ours.Keys() {
		if !strings.HasPrefix(key, lineage.TagPrefix) || key == lineage.DeclaredTag && d.Surveyed && !d.midRoll() {
			ours = ours.Delete(key)
		}
	}
	return ours
}

func (managed) editsTags(d decision) bool { return d.editsValue("tags") }

func (selfManaged) editsTags(d decision) bool {
	declared, theirs := d.Inputs.Get("tags"), slices.DeleteFunc(value.Items(d.Prior.Group.Get("tags")), isOurs)
	return !d.ignores("tags") && (declared.HasComputed() || !sameObjects(declared, property.New(theirs), true))
}
