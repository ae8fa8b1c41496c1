package site

import (
	"context"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// These are the same for both kinds: they act on the Auto Scaling group behind a group, as the cluster autoscaler does.

// Grow implements roll.Scaler.
func (s *Site) Grow(ctx context.Context, g cloud.Group, size int) error {
	return s.AWS.Grow(ctx, g, size)
}

// Remove implements roll.Scaler.
func (s *Site) Remove(ctx context.Context, g cloud.Group, instances []string) error {
	return s.AWS.Remove(ctx, g, instances)
}

// Balancers implements roll.Scaler.
func (s *Site) Balancers(ctx context.Context, g cloud.Group, has cloud.Capacity) ([]cloud.Balancer, error) {
	return s.AWS.Balancers(ctx, g, has)
}

// Attach implements roll.Scaler.
func (s *Site) Attach(ctx context.Context, g cloud.Group, attachments []string) error {
	return s.AWS.Attach(ctx, g, attachments)
}

// Deregister implements roll.Scaler.
func (s *Site) Deregister(ctx context.Context, g cloud.Group, instance string) error {
	return s.AWS.Deregister(ctx, g, instance)
}

// Register implements roll.Scaler.
func (s *Site) Register(ctx context.Context, g cloud.Group, instance string) error {
	return s.AWS.Register(ctx, g, instance)
}
