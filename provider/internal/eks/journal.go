package eks

import (
	"context"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// Record writes to a group's tags. A group that is gone needs no record.
func (f *Fleet) Record(ctx context.Context, g cloud.Group, entry lineage.Entry) error {
	f.owners.Delete(g.GroupRef)
	return ignoreNotFound(f.account.Tag(ctx, g, entry))
}

// Erase takes a tag off a group.
func (f *Fleet) Erase(ctx context.Context, g cloud.Group, key string) error {
	return f.account.Untag(ctx, g, key)
}
