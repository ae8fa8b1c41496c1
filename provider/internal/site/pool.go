// Package site reaches the real AWS and the real clusters, once each in a run.
package site

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/eks"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

// Pool holds the connections of one run.
type Pool struct {
	// lifetime ends the watches.
	lifetime context.Context
	quota    eks.Quota

	mu    sync.Mutex
	sites map[string]*Site // by identity
	// drainers has all drains of a cluster share one snapshot and one set of floors, however they reach it.
	drainers map[string]*drainer.Drainer
}

// NewPool returns a pool whose connections last as long as the context.
func NewPool(lifetime context.Context) *Pool {
	return &Pool{lifetime: lifetime, sites: map[string]*Site{}, drainers: map[string]*drainer.Drainer{}}
}

// Site is AWS, and the clusters in it, as one identity sees them.
type Site struct {
	*eks.Fleet
	AWS *cloud.Account

	pool        *Pool
	connections map[route]*connection // the pool's lock guards it
}

// Open returns an identity's site.
func (p *Pool) Open(ctx context.Context, identity cloud.Identity) (*Site, error) {
	key, err := json.Marshal(identity)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sites[string(key)] == nil {
		account, err := cloud.Open(ctx, identity)
		if err != nil {
			return nil, err
		}
		p.sites[string(key)] = &Site{Fleet: eks.NewFleet(account), AWS: account, pool: p, connections: map[route]*connection{}}
	}
	return p.sites[string(key)], nil
}

// AdmitRoll takes a roll's share of the cluster's node group quota. See eks.Quota.
func (s *Site) AdmitRoll(ctx context.Context, cluster cloud.ClusterRef, owner string, family, leaving lineage.Family) (certain bool, err error) {
	return s.pool.quota.Admit(ctx, s.Fleet, cluster, owner, family, leaving)
}

// Rolls is Open as a roll.Runner takes it.
func (p *Pool) Rolls(ctx context.Context, identity cloud.Identity) (roll.Site, error) {
	s, err := p.Open(ctx, identity)
	return rollSite{s}, err
}

type rollSite struct{ *Site }

func (s rollSite) Connect(ctx context.Context, target roll.Target) (roll.Cluster, string, error) {
	return s.Site.Connect(ctx, target)
}
