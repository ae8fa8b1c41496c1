package awssim

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Tag is one of an Auto Scaling group's.
type Tag struct {
	Value             string
	PropagateAtLaunch bool
	// WrittenAt is the time of the last call that set it.
	WrittenAt time.Time
}

func newTag(in parameters) Tag {
	return Tag{in["Value"], in["PropagateAtLaunch"] == "true", time.Now()}
}

func (s ASG) tagValues() map[string]string {
	values := map[string]string{}
	for key, tag := range s.Tags {
		values[key] = tag.Value
	}
	return values
}

func validateASGTags(tags map[string]Tag) error {
	if len(tags) > 50 {
		return refusal(http.StatusBadRequest, "LimitExceeded", "You may not have more than 50 tags on an Auto Scaling group.")
	}
	for key, tag := range tags {
		if strings.HasPrefix(key, "aws:") {
			return invalidQuery("Tag key %s uses a reserved prefix.", key)
		}
		if len(key) > 128 || len(tag.Value) > 256 {
			return invalidQuery("Tag %s is too long.", key)
		}
	}
	return nil
}

func (a *AWS) createOrUpdateASGTags(r *request) (any, error) {
	return a.editASGTags(r, func(tags map[string]Tag, in parameters) { tags[in["Key"]] = newTag(in) })
}

func (a *AWS) deleteASGTags(r *request) (any, error) {
	return a.editASGTags(r, func(tags map[string]Tag, in parameters) { delete(tags, in["Key"]) })
}

func (a *AWS) editASGTags(r *request, edit func(tags map[string]Tag, in parameters)) (any, error) {
	for _, in := range r.parameters().structures("Tags") {
		g, err := a.findASG(r, in["ResourceId"])
		if err != nil {
			return nil, err
		}
		tags := maps.Clone(g.ASG.Tags)
		edit(tags, in)
		if err := validateASGTags(tags); err != nil {
			return nil, err
		}
		g.ASG.Tags = tags
	}
	return r.answer()
}

func (a *AWS) describeASGTags(r *request) (any, error) {
	filters := r.parameters().structures("Filters")
	var members []xmlText
	for name, g := range a.asgs(r.region) {
		for _, key := range slices.Sorted(maps.Keys(g.ASG.Tags)) {
			fields := map[string]string{"auto-scaling-group": name, "key": key, "value": g.ASG.Tags[key].Value}
			if !slices.ContainsFunc(filters, func(f parameters) bool { return !slices.Contains(f.list("Values"), fields[strings.ToLower(f["Name"])]) }) {
				members = append(members, g.describeTag(key))
			}
		}
	}
	return r.answer(element("Tags", members...))
}

func (g *group) describeTag(key string) xmlText {
	tag := g.ASG.Tags[key]
	return element("member", text("ResourceId", g.ASG.Name), text("ResourceType", "auto-scaling-group"),
		text("Key", key), text("Value", tag.Value), text("PropagateAtLaunch", tag.PropagateAtLaunch))
}
