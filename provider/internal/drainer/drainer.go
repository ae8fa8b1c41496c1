// Package drainer carries out what package drain decides. It makes every request that a drain sends to the cluster.
package drainer

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/eksroll/pulumi-eksroll/provider/internal/blocking"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Drainer acts on one cluster. Every drain of that cluster in a run shares
// it, so they see each other's evictions before the watches do.
type Drainer struct {
	client kubernetes.Interface
	aws    snapshot.LoadBalancing
	*shared
}

type shared struct {
	// lifetime ends the watches.
	lifetime  context.Context
	connected time.Time
	run       Caller
	// The snapshot's lock guards memory.
	memory *drain.Memory
	// eventsRefused is true once RBAC has refused one.
	eventsRefused atomic.Bool
	// dryRunsRefused is the same for a dry run.
	dryRunsRefused atomic.Bool

	mu      sync.Mutex
	live    *snapshot.Live
	watcher kubernetes.Interface
	unwatch context.CancelFunc
	users   int
	// reopened holds when each node was put back into the load balancers.
	reopened map[string]time.Time
	// heldFromTheStart says, for each owner whose roll this run has looked at, whether it has been on hold ever since.
	heldFromTheStart map[string]bool
	// heartbeats holds one for each owner whose roll is under way.
	heartbeats map[string]*heartbeat

	locking blocking.Mutex
	lock    *clusterLock
	// lockUsers counts those of each owner, and yielding holds the owners whose rolls are on hold.
	lockUsers map[string]int
	yielding  map[string]bool
}

// New returns a Drainer whose watches, once started, last as long as the context.
func New(ctx context.Context, client kubernetes.Interface, run Caller) *Drainer {
	return &Drainer{client: client, shared: &shared{connected: time.Now(),
		lifetime: ctx, run: run, memory: drain.NewMemory(), reopened: map[string]time.Time{}, heartbeats: map[string]*heartbeat{},
		lockUsers: map[string]int{}, yielding: map[string]bool{}, heldFromTheStart: map[string]bool{},
	}}
}

// As returns a Drainer that makes its requests through another client, and shares all else.
func (d *Drainer) As(client kubernetes.Interface, aws snapshot.LoadBalancing) *Drainer {
	return &Drainer{client, aws, d.shared}
}

// watch returns the cluster's snapshot. One that nobody is using, and that
// another client feeds, is started anew: that client's token may have expired.
func (d *Drainer) watch() (live *snapshot.Live, done func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.users == 0 && d.watcher != d.client {
		if d.unwatch != nil {
			d.unwatch()
		}
		ctx, cancel := context.WithCancel(d.lifetime)
		d.live, d.watcher, d.unwatch = snapshot.Watch(ctx, d.client, d.aws), d.client, cancel
	}
	d.users++
	return d.live, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.users--
	}
}

// Permissions lists what a drain with these options does in the cluster.
func Permissions(o drain.Options) []kube.Permission {
	return append(WritePermissions(o), snapshot.ReadPermissions()...)
}

// WritePermissions lists those that a preview can do without.
func WritePermissions(o drain.Options) []kube.Permission {
	needed := append([]kube.Permission{{Verb: "patch", Resource: "nodes"}, {Verb: "create", Resource: "pods/eviction"}}, leasePermissions()...)
	if !o.NoSurge {
		needed = append(needed, kube.Permission{Verb: "patch", Resource: "pods"})
	}
	if o.Force {
		needed = append(needed, kube.Permission{Verb: "delete", Resource: "pods"})
	}
	return needed
}

// Inspect shows the snapshot to a caller that only looks. It gives up on a cluster that is silent for longer than patience.
func (d *Drainer) Inspect(ctx context.Context, groups drain.Groups, patience time.Duration, look func(*snapshot.Cluster)) error {
	live, done := d.watch()
	defer done()
	if err := live.AwaitSync(ctx, patience); err != nil {
		return err
	}
	live.Locked(func(c *snapshot.Cluster) {
		c.Assign(groups.All()...)
		look(c)
	})
	return nil
}

// Nodes asks the API server for every node.
func (d *Drainer) Nodes(ctx context.Context) ([]*corev1.Node, error) {
	return snapshot.ListNodes(ctx, d.client, func(*corev1.Node) bool { return true })
}

// ThisPod is zero outside a pod.
func ThisPod() drain.PulumiPod {
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return drain.PulumiPod{}
	}
	hostname := os.Getenv("HOSTNAME")
	if hostname == "" {
		hostname, _ = os.Hostname() // without one, no pod is taken for ours
	}
	namespace, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return drain.PulumiPod{Hostname: hostname, Namespace: string(namespace)}
}

// Outside is what a drain needs of the world beyond its cluster.
type Outside interface {
	// Observe asks AWS how the groups stand now.
	Observe(context.Context) (drain.Groups, error)
	// AskGates returns nothing if there are none.
	AskGates(context.Context) []gate.Answer
	// CallHook makes one call.
	CallHook(context.Context, drain.Call) gate.Reply
	// Remove and Grow are for a roll in waves. Each can be repeated.
	Remove(ctx context.Context, group string, instances []string) error
	Grow(ctx context.Context, size int) error
	// Deregister takes an instance out of the load balancers that its group is attached to.
	Deregister(ctx context.Context, group, instance string) error
}
