package roll

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Fleet is what a roll asks of a kind of group.
type Fleet interface {
	// Generations finds the groups of an owner, beginning from those that state knows.
	Generations(ctx context.Context, owner string, known ...lineage.Member) (lineage.Family, error)
	// Group says how a group stands now, or returns cloud.ErrNotFound.
	Group(context.Context, cloud.GroupRef) (cloud.Group, error)
	// Capacity gives a group's live size and its instances, or returns cloud.ErrDenied.
	Capacity(context.Context, cloud.Group) (cloud.Capacity, error)

	// Taint keeps pods off the nodes that join a group later. It reports busy if it cannot just now.
	Taint(ctx context.Context, g cloud.Group, key string) (busy bool, err error)
	// HideFromAutoscaler keeps a group from being grown.
	HideFromAutoscaler(context.Context, cloud.Group) error
	// Untaint and ShowToAutoscaler undo those two, for a rollback.
	Untaint(ctx context.Context, g cloud.Group, key string) error
	ShowToAutoscaler(context.Context, cloud.Group) error
	// ResumeRebalancing undoes what Remove has suspended, as Bound does too.
	ResumeRebalancing(context.Context, cloud.Group) error
	// ResumeHealing lets AWS replace a reopened group's unhealthy instances again, if that is safe by now.
	ResumeHealing(context.Context, cloud.Group) (resumed bool, err error)
	// Trim lowers a group's size to the instances that it has.
	Trim(context.Context, cloud.Group) error
	// Bound gives a group that has been grown or shrunk its bounds again, and keeps its live size.
	Bound(ctx context.Context, g cloud.Group, least, most int) error
	// TagScalingGroup sets and removes the user's autoScalingGroupTags.
	TagScalingGroup(ctx context.Context, g cloud.Group, set map[string]string, remove []string) error
	// InCluster returns a cluster's groups, but for some that are known. It leaves out what it cannot read.
	InCluster(ctx context.Context, cluster cloud.ClusterRef, known []string) lineage.Family
	// RoleLosesAccess reports whether the groups' deletion may shut other nodes out of the cluster.
	RoleLosesAccess(context.Context, lineage.Family) bool
}

// Scaler is what a roll asks of the Auto Scaling group behind a group of either kind.
type Scaler interface {
	// Grow raises a group's size, and never lowers it.
	Grow(ctx context.Context, g cloud.Group, size int) error
	// Remove terminates some instances, and shrinks their group by them. It does nothing to one that is ending already.
	Remove(ctx context.Context, g cloud.Group, instances []string) error
	// Balancers says how the load balancers that a group is attached to judge its instances.
	Balancers(ctx context.Context, g cloud.Group, has cloud.Capacity) ([]cloud.Balancer, error)
	// Attach adds to those.
	Attach(ctx context.Context, g cloud.Group, attachments []string) error
	// Deregister takes an instance out of them, and Register puts it back.
	Deregister(ctx context.Context, g cloud.Group, instance string) error
	Register(ctx context.Context, g cloud.Group, instance string) error
}

// AWS is the two together.
type AWS interface {
	Fleet
	Scaler
}

// Journal is the record of a roll, kept on the groups. Reading a group reads its record.
type Journal interface {
	Record(context.Context, cloud.Group, lineage.Entry) error
	Erase(ctx context.Context, g cloud.Group, key string) error
}

// Cluster is what a roll asks of Kubernetes.
type Cluster interface {
	// Run takes the old nodes through the roll's stage, or returns a *report.Stop.
	Run(context.Context, drain.Roll, drainer.Outside, report.Log) error
	// Lock keeps the cluster's lock, which Run takes, from one Run to the next.
	Lock(owner string) (unlock func())
	// Release takes a roll's marks off a group's nodes.
	Release(context.Context, snapshot.Group) error
	// Reopen takes off those that keep pods away.
	Reopen(context.Context, snapshot.Group) error
	// Forget deletes the Lease of an owner's roll.
	Forget(ctx context.Context, owner string) error
	// Rest leaves of it only that the roll was taken back, and why.
	Rest(ctx context.Context, owner string, why report.Status) error
	Nodes(context.Context) ([]*corev1.Node, error)
}

// World is the groups of one kind, and their clusters, as one AWS identity sees them.
type World interface {
	AWS
	Journal
	// Connect returns a cluster, and an id that tells it from any other.
	Connect(context.Context, Route) (cluster Cluster, id string, err error)
	// GiveUpInstances shrinks a group to nothing, unless its nodes hold a pod that a drain would move.
	GiveUpInstances(context.Context, Cluster, cloud.Group) error
	// ClusterInstances asks EC2 for the instances of a cluster, or returns cloud.ErrNotFound if that is gone.
	ClusterInstances(context.Context, cloud.ClusterRef) ([]cloud.Instance, error)
	// Reach is how the user's gates and hooks are reached from beside a cluster.
	Reach(context.Context, Route) (gate.Reach, error)
}

// Route is a cluster to connect to, and what is known of it.
type Route struct {
	Cluster    cloud.ClusterRef
	Kubeconfig kube.Kubeconfig
	// KnownID is the id that the cluster had before, if it was ever reached.
	KnownID string
	// Groups are some that it has.
	Groups lineage.Family
	// Options decide which permissions a drain needs there.
	Options drain.Options
	// LooksOnly is true for a preview, which needs only those to read.
	LooksOnly bool
}
