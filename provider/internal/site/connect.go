package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// routeKey is a way into a cluster, with the options that decide what RBAC must allow.
type routeKey struct {
	cluster                 cloud.ClusterRef
	kubeconfig              kube.Kubeconfig
	surge, force, looksOnly bool
}

type connection struct {
	*drainer.Drainer
	client *kube.Client
	// proven is true once the cluster is known to be the right one.
	proven atomic.Bool
}

// Connect reaches the cluster that the route's groups are in, and checks that a drain would be allowed.
func (s *Site) Connect(ctx context.Context, route roll.Route) (cluster *drainer.Drainer, id string, err error) {
	c, err := s.connect(ctx, route)
	if err == nil && !c.proven.Load() {
		err = s.checkCluster(ctx, c, route)
	}
	if errors.Is(err, kube.ErrUnreachable) {
		err = fmt.Errorf("%w. Run Pulumi where the endpoint can be reached, give a `kubeconfig` that goes through a tunnel or proxy, "+
			"or set `drain.skip` to replace the group without a drain", err)
	}
	if err != nil {
		return nil, "", fmt.Errorf("reaching cluster %s: %w", route.Cluster.Name, err)
	}
	return c.Drainer, c.client.ID, nil
}

// MayNot names what a drain would do in the cluster, and the identity may not.
func (s *Site) MayNot(ctx context.Context, route roll.Route) ([]string, error) {
	c, err := s.connect(ctx, route)
	if err != nil {
		return nil, err
	}
	return c.client.Denied(ctx, drainer.WritePermissions(route.Options))
}

// Reach is how the user's gates and hooks are reached from beside a cluster.
func (s *Site) Reach(ctx context.Context, route roll.Route) (gate.Reach, error) {
	c, err := s.connect(ctx, route)
	if err != nil {
		return gate.Reach{}, err
	}
	alarms := func(ctx context.Context, names []string) map[string]cloud.Alarm {
		return s.AWS.Alarms(ctx, route.Cluster.Region, names)
	}
	return gate.Reach{Alarms: alarms, Cluster: c.client.HTTP, ClusterURL: c.client.Host}, nil
}

func (s *Site) connect(ctx context.Context, route roll.Route) (*connection, error) {
	p, key := s.pool, routeKey{route.Cluster, route.Kubeconfig, !route.Options.NoSurge, route.Options.Force, route.LooksOnly}
	mayDelete := key
	mayDelete.force = true // which serves for one that need not
	p.mu.Lock()
	c := cmp.Or(s.connections[key], s.connections[mayDelete])
	p.mu.Unlock()
	if c != nil && stillWorks(ctx, c.client) {
		return c, nil
	}
	needed := drainer.Permissions(route.Options)
	if route.LooksOnly {
		needed = snapshot.ReadPermissions()
	}
	client, err := s.dial(ctx, route.Cluster, route.Kubeconfig, needed)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drainers[client.ID] == nil {
		p.drainers[client.ID] = drainer.New(p.lifetime, client, p.Run)
	}
	c = &connection{Drainer: p.drainers[client.ID].As(client, s.AWS.LoadBalancing(route.Cluster.Region)), client: client}
	c.proven.Store(route.Kubeconfig.Source == "") // the endpoint is EKS's own word
	s.connections[key] = c
	return c, nil
}

// stillWorks is false once a kubeconfig's token has expired, or a destroy has taken our access.
func stillWorks(ctx context.Context, client *kube.Client) bool {
	return kube.Retry(ctx, func(ctx context.Context) error {
		_, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
		return err
	}) == nil
}

func (s *Site) dial(ctx context.Context, ref cloud.ClusterRef, kubeconfig kube.Kubeconfig, needed []kube.Permission) (*kube.Client, error) {
	if kubeconfig.Source != "" {
		config, err := kubeconfig.Config()
		if err != nil {
			return nil, err
		}
		return kube.Connect(ctx, config, needed)
	}
	cluster, err := s.AWS.Cluster(ctx, ref)
	if err != nil {
		return nil, err
	}
	sign := func(ctx context.Context) (string, error) { return s.AWS.Token(ctx, ref) }
	config := kube.Signed(cluster.Endpoint, cluster.CA, sign)
	config.Transport = s.pool.network.Kubernetes
	client, err := kube.Connect(ctx, config, needed)
	switch {
	case err == nil && s.pool.network.Client != nil:
		client.Interface = s.pool.network.Client(client.Interface)
	case errors.Is(err, kube.ErrUnreachable) && cluster.PrivateOnly:
		err = fmt.Errorf("its endpoint is private, and %w", err)
	case errors.Is(err, kube.ErrUnauthorized):
		err = fmt.Errorf("%w. Give the AWS provider's identity an EKS access entry, or set `kubeconfig`", err)
	}
	return client, err
}
