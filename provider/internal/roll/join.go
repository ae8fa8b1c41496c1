package roll

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const joinPoll = 2 * time.Second

// awaitJoining does for a first self-managed group what EKS does for a managed one. The AWS provider
// is done before any node has joined, and the teardown of another group may be right behind.
//
// It does not wait for Ready, since the CNI may come later in the program, and fails only if no node joins.
func (s *arriving) awaitJoining(ctx context.Context) error {
	var joined, desired int
	err := wait.PollUntilContextTimeout(ctx, joinPoll, s.route.Options.StallTimeout, true, func(context.Context) (bool, error) {
		g, err := describe(ctx, s.world, s.own)
		if err != nil {
			return false, err
		}
		nodes, err := s.cluster.Nodes(ctx)
		joined, desired = len(slices.DeleteFunc(nodes, func(n *corev1.Node) bool { return snapshot.GroupOf(n, g) != g.Name })), g.Desired
		s.log.InfoStatus(fmt.Sprintf("%d of %s joined", joined, report.Count(desired, "node")))
		return drain.Enough(joined, desired), err
	})
	if !wait.Interrupted(err) || ctx.Err() != nil {
		return err
	}
	shortfall := fmt.Sprintf("%d of the %s of %s joined cluster %s within drain.stallTimeout", joined, report.Count(desired, "node"), s.own.Name, s.route.Cluster.Name)
	if joined == 0 {
		return fmt.Errorf("%s. Check clusterName, %s", shortfall, report.JoinChecks)
	}
	s.log.Warning("Only " + shortfall + ".")
	return nil
}
