// Package site reaches the real AWS and the real clusters, once each in a run.
package site

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/asg"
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
	network  Network
	quota    eks.Quota
	// Run is what the clusters are told of this run. Set it before the first connection.
	Run drainer.Caller

	mu         sync.Mutex
	identities map[string]*identity
	// drainers has all drains of a cluster share one snapshot and one set of floors, however they reach it.
	drainers map[string]*drainer.Drainer
}

// NewPool returns a pool whose connections last as long as the context.
func NewPool(lifetime context.Context, network Network) *Pool {
	return &Pool{lifetime: lifetime, network: network, identities: map[string]*identity{}, drainers: map[string]*drainer.Drainer{}}
}

// Fleet is the groups of one kind, and their record.
type Fleet interface {
	roll.Fleet
	roll.Journal
	// Delete has AWS begin to delete a group, with whatever is on it.
	Delete(context.Context, cloud.Group) error
	// Vacate has a group end all its instances, and reports whether they are gone. It can be repeated.
	Vacate(context.Context, cloud.Group) (gone bool, err error)
	// AdmitRoll takes a roll's share of any quota on a cluster's groups. Those that are leaving count as gone.
	// certain is false when the quota could not be read.
	AdmitRoll(ctx context.Context, cluster cloud.ClusterRef, owner string, family, leaving lineage.Family) (certain bool, err error)
}

// Site is one kind of group, and the clusters that it is in, as one identity sees them.
type Site struct {
	Fleet
	// Scaler is the same for both kinds: it acts on the Auto Scaling group behind a group, as the cluster autoscaler does.
	roll.Scaler
	*identity
}

// identity is what its sites share.
type identity struct {
	AWS    *cloud.Account
	fleets map[cloud.Kind]Fleet

	pool        *Pool
	connections map[routeKey]*connection // the pool's lock guards it
}

// Open returns an identity's site for a kind of group.
func (p *Pool) Open(ctx context.Context, id cloud.Identity, kind cloud.Kind) (*Site, error) {
	key, err := json.Marshal(id)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	shared := p.identities[string(key)]
	if shared == nil {
		account, err := p.network.account(ctx, id)
		if err != nil {
			return nil, err
		}
		fleets := map[cloud.Kind]Fleet{cloud.Managed: eks.NewFleet(account, &p.quota), cloud.SelfManaged: asg.NewFleet(account)}
		shared = &identity{AWS: account, fleets: fleets, pool: p, connections: map[routeKey]*connection{}}
		p.identities[string(key)] = shared
	}
	return &Site{shared.fleets[kind], shared.AWS, shared}, nil
}

// Coordinator returns the one for the run's rolls.
func (p *Pool) Coordinator() *roll.Coordinator {
	open := func(ctx context.Context, id cloud.Identity, kind cloud.Kind) (roll.World, error) {
		s, err := p.Open(ctx, id, kind)
		return world{s}, err
	}
	return &roll.Coordinator{DestroyGrace: 2 * time.Second, Open: open}
}

// world is a Site as package roll sees it.
type world struct{ *Site }

func (w world) GiveUpInstances(ctx context.Context, cluster roll.Cluster, g cloud.Group) error {
	return w.Site.GiveUpInstances(ctx, cluster.(*drainer.Drainer), g) // Connect has made it
}

func (w world) Connect(ctx context.Context, route roll.Route) (roll.Cluster, string, error) {
	return w.Site.Connect(ctx, route)
}

func (w world) ClusterInstances(ctx context.Context, cluster cloud.ClusterRef) ([]cloud.Instance, error) {
	return w.AWS.ClusterInstances(ctx, cluster)
}
