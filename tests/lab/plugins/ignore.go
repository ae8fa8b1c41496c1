package plugins

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
)

// pulumi-aws runs these resources through the bridge's SDKv2 path, and the lab's bridge through its Plugin Framework path.
// The latter heeds any path of ignoreChanges that parses. This file takes that kindness away.

// tagsAll is an input that pulumi-aws fills in, and the one by which it writes tags.
const tagsAll = "tagsAll"

// withTagsAll fills it in. The provider's defaultTags are left out: the lab's bridge adds them by itself.
func (t awsType) withTagsAll(inputs *structpb.Struct) *structpb.Struct {
	if !t.hasTagsAll {
		return inputs
	}
	all := inputs.GetFields()["tags"]
	if tags := all.GetStructValue(); tags != nil { // only the keys count, and this provider cannot tell which values are secret
		all = structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{}})
		for key := range tags.GetFields() {
			all.GetStructValue().Fields[key] = structpb.NewStringValue("")
		}
	}
	return edited(inputs, map[string]*structpb.Value{tagsAll: all})
}

// heeded returns the paths of ignoreChanges on which pulumi-aws would drop a difference between state and inputs.
// It compares them as text with its own spelling of each value's path. A tag stays only if it is ignored in tagsAll too.
func (t awsType) heeded(ignoreChanges []string, state, inputs *structpb.Struct) (paths []string) {
	ignored := func(path string) bool { return slices.Contains(ignoreChanges, path) }
	var visit func(path string, v *structpb.Value)
	visit = func(path string, v *structpb.Value) {
		if ignored(path) {
			paths = append(paths, path)
		}
		for key, field := range v.GetStructValue().GetFields() {
			visit(pathTo(path, key), field)
		}
		for i, item := range v.GetListValue().GetValues() {
			visit(fmt.Sprintf("%s[%d]", path, i), item)
		}
	}
	for _, side := range []*structpb.Struct{state, inputs} {
		for name, v := range side.GetFields() {
			if !t.hasTagsAll || name != "tags" && name != tagsAll {
				visit(name, v)
			}
		}
	}
	if t.hasTagsAll && ignored("tags") && ignored(tagsAll) {
		return append(paths, "tags")
	}
	for key := range state.GetFields()[tagsAll].GetStructValue().GetFields() {
		if (ignored("tags") || ignored(pathTo("tags", key))) && ignored(pathTo(tagsAll, key)) {
			paths = append(paths, pathTo("tags", key))
		}
	}
	return paths
}

func pathTo(parent, key string) string {
	if strings.ContainsAny(key, `."[]`) {
		return fmt.Sprintf("%s.[%q]", parent, key)
	}
	return parent + "." + key
}
