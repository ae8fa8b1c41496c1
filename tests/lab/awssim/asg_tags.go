package awssim

import (
	"fmt"
	"maps"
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

func (s *asg) tagValues() map[string]string {
	values := map[string]string{}
	for key, tag := range s.Tags {
		values[key] = tag.Value
	}
	return values
}

func (a *AWS) createOrUpdateASGTags(r *request) (any, error) {
	return result("CreateOrUpdateTags"), a.editASGTags(r, func(tags map[string]Tag, key string, tag Tag) { tags[key] = tag })
}

func (a *AWS) deleteASGTags(r *request) (any, error) {
	return result("DeleteTags"), a.editASGTags(r, func(tags map[string]Tag, key string, _ Tag) { delete(tags, key) })
}

func (a *AWS) editASGTags(r *request, edit func(tags map[string]Tag, key string, tag Tag)) error {
	for i, name := range r.list("Tags.member.%d.ResourceId") {
		s, err := a.findASG(r, name)
		if err != nil {
			return err
		}
		key, tag := r.tag(i)
		edit(s.Tags, key, tag)
	}
	return nil
}

// tag reads the request's tag with this index, counted from 0.
func (r *request) tag(i int) (key string, tag Tag) {
	member := fmt.Sprintf("Tags.member.%d.", i+1)
	return r.FormValue(member + "Key"), Tag{
		Value: r.FormValue(member + "Value"), PropagateAtLaunch: r.FormValue(member+"PropagateAtLaunch") == "true", WrittenAt: time.Now(),
	}
}

func (a *AWS) describeASGTags(r *request) (any, error) {
	passes := func(fields map[string]string) bool {
		for i, filter := range r.list("Filters.member.%d.Name") {
			if !slices.Contains(r.list(fmt.Sprintf("Filters.member.%d.Values.member.%%d", i+1)), fields[strings.ToLower(filter)]) {
				return false
			}
		}
		return true
	}
	var members []xmlText
	for _, c := range a.clusters {
		for _, g := range c.groups {
			s := g.asg
			for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
				if passes(map[string]string{"auto-scaling-group": s.Name, "key": key, "value": s.Tags[key].Value}) {
					members = append(members, s.describeTag(key))
				}
			}
		}
	}
	return result("DescribeTags", element("Tags", members...)), nil
}

func (s *asg) describeTag(key string) xmlText {
	return element("member", text("ResourceId", s.Name), text("ResourceType", "auto-scaling-group"),
		text("Key", key), text("Value", s.Tags[key].Value), text("PropagateAtLaunch", s.Tags[key].PropagateAtLaunch))
}
