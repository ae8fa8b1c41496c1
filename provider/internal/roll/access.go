package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// Access is how to reach AWS and the cluster. It holds secrets.
type Access struct {
	AWS        cloud.Identity  `json:"aws"`
	Kubernetes kube.Kubeconfig `json:"kubernetes"`
}

// Site is a cluster, and what is known of it.
type Site struct {
	Account    *cloud.Account
	Cluster    cloud.ClusterRef
	Kubeconfig kube.Kubeconfig
	// ID is the kube.Client.ID that the cluster had before, if it was ever reached.
	ID string
}

// Connect reaches the cluster that groups are in, and checks that a drain would be allowed.
func (s Site) Connect(ctx context.Context, options drain.Options, groups lineage.Family) (*kube.Client, error) {
	connect := s.connectAsAWSIdentity
	if s.Kubeconfig.Source != "" {
		connect = func(ctx context.Context, needed []kube.Permission) (*kube.Client, error) {
			return s.connectWithKubeconfig(ctx, needed, groups)
		}
	}
	client, err := connect(ctx, drainer.Permissions(options))
	if errors.Is(err, kube.ErrUnreachable) {
		err = fmt.Errorf("%w. Run Pulumi where the endpoint can be reached, give a `kubeconfig` that goes through a tunnel or proxy, "+
			"or set `drain.skip` to replace the group without a drain", err)
	}
	if err != nil {
		return nil, fmt.Errorf("reaching cluster %s: %w", s.Cluster.Name, err)
	}
	return client, nil
}

func (s Site) connectAsAWSIdentity(ctx context.Context, needed []kube.Permission) (*kube.Client, error) {
	cluster, err := s.Account.Cluster(ctx, s.Cluster)
	if err != nil {
		return nil, err
	}
	sign := func(ctx context.Context) (string, error) { return s.Account.Token(ctx, s.Cluster) }
	client, err := kube.Connect(ctx, kube.Signed(cluster.Endpoint, cluster.CA, sign), needed)
	switch {
	case errors.Is(err, kube.ErrUnreachable) && cluster.PrivateOnly:
		err = fmt.Errorf("its endpoint is private, and %w", err)
	case errors.Is(err, kube.ErrUnauthorized):
		err = fmt.Errorf("%w. Give the AWS provider's identity an EKS access entry, or set `kubeconfig`", err)
	}
	return client, err
}

// connectWithKubeconfig makes sure of the cluster: in the wrong one, a drain
// would find no nodes and pass.
func (s Site) connectWithKubeconfig(ctx context.Context, needed []kube.Permission, groups lineage.Family) (*kube.Client, error) {
	config, err := s.Kubeconfig.Config()
	if err != nil {
		return nil, err
	}
	client, err := kube.Connect(ctx, config, needed)
	if err != nil {
		return nil, err
	}
	if err := s.checkCluster(ctx, client, groups); err != nil {
		return nil, err
	}
	return client, nil
}

// checkCluster takes one of the groups' instances among the nodes for proof. A name is none:
// the group was adopted as "workers", and the next cluster may have a "workers" too.
func (s Site) checkCluster(ctx context.Context, client *kube.Client, groups lineage.Family) error {
	described, err := Describe(ctx, s.Account, groups)
	if err != nil {
		return err
	}
	nodes, err := drainer.New(ctx, client).Nodes(ctx)
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	var named lineage.Family // the groups whose name is on some node
	for _, n := range nodes {
		if slices.ContainsFunc(described, func(g snapshot.Group) bool { return slices.Contains(g.Instances, snapshot.InstanceOf(n)) }) {
			return nil
		}
		named = append(named, groups.Filter(func(g cloud.Group) bool { return g.Name == n.Labels[snapshot.GroupLabel] })...)
	}

	const fix = "Point `kubeconfig`, or the Kubernetes provider, at this cluster, or remove it to use the AWS provider's identity"
	byLabel := slices.ContainsFunc(described, func(g snapshot.Group) bool { return g.ByLabel })
	populated := slices.IndexFunc(groups, func(g cloud.Group) bool { return g.Working() && g.Desired > 0 })
	switch {
	case s.ID != "" && s.ID != client.ID:
		return errors.New("the kubeconfig leads to another cluster than the one this group was last seen in. " + fix)
	case len(named) == 0 && populated >= 0:
		return fmt.Errorf("the kubeconfig leads to a cluster with none of the %d nodes of %s. %s", groups[populated].Desired, groups[populated].Name, fix)
	case len(named) == 0, byLabel && slices.ContainsFunc(named, hasUniqueName):
		return nil
	case !byLabel || s.isElsewhere(ctx, client):
		return fmt.Errorf("the kubeconfig leads to another cluster, which has a node group %s too. %s", named[0].Name, fix)
	}
	return nil
}

// hasUniqueName reports whether we are sure to have named a group: an adopted one gets its owner together with a stage.
func hasUniqueName(g cloud.Group) bool {
	return g.Tags[lineage.OwnerTag] != "" && g.Tags[lineage.StageTag] == ""
}

// isElsewhere reports whether the endpoint that EKS gives is another cluster than the client's. It
// waits little and is false if it cannot tell, because a kubeconfig is often the only way in.
func (s Site) isElsewhere(ctx context.Context, client *kube.Client) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	direct, err := s.connectAsAWSIdentity(ctx, nil)
	return err == nil && direct.ID != client.ID
}
