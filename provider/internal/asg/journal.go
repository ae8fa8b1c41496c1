package asg

import (
	"context"
	"maps"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// Record writes to a group's tags, and not to its instances'. A group that is gone needs no record.
func (f *Fleet) Record(ctx context.Context, g cloud.Group, entry lineage.Entry) error {
	changed := maps.Clone(entry)
	maps.DeleteFunc(changed, func(key, value string) bool { return g.Tags[key] == value })
	return f.TagScalingGroup(ctx, g, changed, nil)
}

// Erase takes a tag off a group.
func (f *Fleet) Erase(ctx context.Context, g cloud.Group, key string) error {
	return f.TagScalingGroup(ctx, g, nil, []string{key})
}
