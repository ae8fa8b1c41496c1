package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// ErrTeardownCutShort is the error of a teardown that was interrupted.
var ErrTeardownCutShort = errors.New("the teardown was cut short, and the group is still running. " +
	"Run the command again, or run `pulumi up` with the group in the program to keep it")

// A cluster is given this long to come back before a teardown goes on without it.
const outageGrace, outageRetry = 20 * time.Second, 2 * time.Second

// tearDown never keeps a destroy waiting. Of the other generations it touches only
// those known to be superseded: one that is not may be a successor that we were not told of.
func (r Retirement) tearDown(ctx context.Context, h handover, site Site, family lineage.Family) error {
	groups := family.Standing().Filter(func(g cloud.Group) bool { return g.ARN == r.ARN || g.Tags[lineage.StageTag] != "" })
	if len(groups) == 0 {
		return nil
	}
	h = h.withoutSuccessor()
	for _, arn := range r.Declared {
		if kept, ok := lineage.MemberOf(arn); ok && sameCluster(arn, r.ARN) {
			h.kept = append(h.kept, kept.Name)
		}
	}
	err := h.drainForTeardown(ctx, site, groups)
	var stop *report.Stop
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return ErrTeardownCutShort
	case errors.As(err, &stop) && stop.AwaitsKeptGroup():
		return fmt.Errorf("%s\nRun `pulumi up` again once those nodes have started, or put the component back to keep the group",
			report.List(strings.Join(groups.Names(), " and ")+" is still running, because the nodes that are to take its pods have not started:", stop.Plan.Blockers))
	case errors.As(err, &stop):
		h.log.Warning(stop.Abandoning())
	case errors.Is(err, cloud.ErrNotFound), errors.Is(err, kube.ErrUnreachable), errors.Is(err, context.DeadlineExceeded),
		errors.Is(err, kube.ErrUnauthorized), errors.Is(err, kube.ErrForbidden): // a destroy may have taken our access first
		h.log.Warning(fmt.Sprintf("Deleting the group without a drain, so the pods on %s end with their nodes: %v", strings.Join(groups.Names(), " and "), err))
	default:
		return err
	}
	return nil
}

func (h handover) drainForTeardown(ctx context.Context, site Site, groups lineage.Family) error {
	client, err := h.connectForTeardown(ctx, site, groups)
	if err != nil {
		return err
	}
	for _, g := range groups {
		if err := h.account.Tag(ctx, g, map[string]string{lineage.TeardownTag: "true"}); ignoreNotFound(err) != nil {
			return err
		}
	}
	h.warnOfSharedRole(ctx, client, groups)
	return h.run(ctx, client, groups, drain.Teardown)
}

func (h handover) connectForTeardown(ctx context.Context, site Site, groups lineage.Family) (*kube.Client, error) {
	for giveUpAt := time.Now().Add(outageGrace); ; {
		client, err := site.Connect(ctx, h.options, groups)
		outage := errors.Is(err, kube.ErrUnreachable)
		if err != nil && site.Kubeconfig.Source != "" {
			// The one in state may hold a token that has expired, or be a path on another machine.
			client, err = Site{Account: site.Account, Cluster: site.Cluster}.Connect(ctx, h.options, groups)
		}
		if err == nil || !outage && !errors.Is(err, kube.ErrUnreachable) || time.Now().After(giveUpAt) {
			return client, err
		}
		select {
		case <-time.After(outageRetry):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// warnOfSharedRole speaks up when the last managed group of a role goes, in a cluster with other
// EC2 nodes. EKS then takes the role out of aws-auth, and we cannot see which role those nodes have.
func (h handover) warnOfSharedRole(ctx context.Context, client *kube.Client, groups lineage.Family) {
	nodes, err := drainer.New(ctx, client).Nodes(ctx)
	unmanaged := slices.IndexFunc(nodes, func(n *corev1.Node) bool { return snapshot.InstanceOf(n) != "" && n.Labels[snapshot.GroupLabel] == "" })
	if err != nil || unmanaged < 0 {
		return // the drain that follows reports a cluster that cannot be read
	}
	going := groups[0]
	names, _ := h.account.GroupNames(ctx, going.Cluster) // if EKS will not say, the warning stands
	for _, name := range names {
		if !slices.Contains(groups.Names(), name) {
			other, err := h.account.Group(ctx, cloud.GroupRef{Cluster: going.Cluster, Name: name})
			if err == nil && other.NodeRole == going.NodeRole && !other.Deleting() && !lineage.WasTornDown(other) {
				return
			}
		}
	}
	h.log.Warning(fmt.Sprintf("%s is the last managed group with the role %s, so EKS takes that role out of aws-auth. "+
		"Other nodes that use it, as %s may, turn NotReady unless it has an access entry or you map it again.", going.Name, going.NodeRole, nodes[unmanaged].Name))
}
