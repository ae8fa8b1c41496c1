package roll

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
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

// tearDown follows a roll's rules for as long as a node stays that takes pods. With none, it goes on. Of the other generations it touches only
// those known to be superseded: one that is not may be a successor that we were not told of.
func (s *retiring) tearDown(ctx context.Context) (outcome, error) {
	s.successor, s.strategy = nil, drain.WholeGroup{}
	if s.retirement.Current == nil {
		s.settings = s.retirement.Settings
		s.settings.Abort = false // no edit could take it out
	}
	s.old = s.route.Groups.Standing().Filter(func(g cloud.Group) bool { return g.ARN == s.retirement.ARN || lineage.StageOf(g) != "" })
	s.route.Groups = s.old
	if len(s.old) == 0 {
		return finished, nil
	}
	var stop *report.Stop
	switch err := s.drainWithNoSuccessor(ctx); {
	case err == nil:
	case ctx.Err() != nil:
		return finished, ErrTeardownCutShort
	case errors.As(err, &stop) && stop.Hold.Cause == report.NoNodeStays:
		if len(stop.Status.Left) > 0 {
			stop.Status.Note = stop.Status.LeftBehind()
		}
		s.goOnUndrained(stop.Status)
	case errors.As(err, &stop):
		stop.Groups, stop.WayOn = 1, report.AfterTeardown
		if stop.RolledBack {
			stop.WayOn = "Put the component back to keep it, or set " + report.RetryVariable + "=1 to try again."
		}
		return finished, stop
	case errors.Is(err, cloud.ErrNotFound), errors.Is(err, kube.ErrUnreachable), errors.Is(err, context.DeadlineExceeded),
		errors.Is(err, kube.ErrUnauthorized), errors.Is(err, kube.ErrShutOut): // a destroy may have taken our access first
		s.goOnUndrained(report.Status{Roster: report.Roster{OldGroups: s.old.Names()}, Note: report.Undrained(s.old, err)})
	default:
		return finished, err
	}
	return finished, nil
}

func (s *retiring) goOnUndrained(status report.Status) {
	if status.Note != "" {
		s.log.Warning(status.Note)
	}
	status.Holds = nil
	s.log.Progress(func() report.Status { return status })
}

func (s *retiring) drainWithNoSuccessor(ctx context.Context) error {
	if err := s.connectPatiently(ctx); err != nil {
		return err
	}
	for _, g := range s.old {
		if err := s.site.Record(ctx, g, lineage.Entry{lineage.TeardownTag: "true"}); err != nil {
			return err
		}
	}
	// We cannot see which role the other EC2 nodes have. If the cluster cannot be read, the drain says so.
	nodes, _ := s.cluster.Nodes(ctx)
	unmanaged := slices.IndexFunc(nodes, func(n *corev1.Node) bool { return snapshot.InstanceOf(n) != "" && n.Labels[snapshot.GroupLabel] == "" })
	if unmanaged >= 0 && s.site.RoleLosesAccess(ctx, s.old) {
		s.log.Warning(report.RoleLosesAccess(s.old[0], nodes[unmanaged].Name))
	}
	if err := s.take(ctx, s.old, drain.Cordon); err != nil {
		return err
	}
	old := func(n *corev1.Node) bool { return slices.Contains(s.old.Names(), n.Labels[snapshot.GroupLabel]) }
	if len(s.retirement.Declared) == 0 && slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return !old(n) }) {
		select {
		case <-time.After(s.coordinator.DestroyGrace):
		case <-ctx.Done():
		}
	}
	h := s.handover
	h.kept, h.own = s.retirement.kept(), s.old.ByAge()[0]
	err := departure{handover: &h, drainGoal: drain.Teardown, soakGoal: drain.TeardownSoak}.run(ctx)
	if stop := new(report.Stop); err == nil || errors.As(err, &stop) && stop.Hold.Cause == report.NoNodeStays {
		_ = s.cluster.Forget(ctx, s.owner) // a Lease that is left holds up nothing
	}
	return err
}

func (s *retiring) connectPatiently(ctx context.Context) (err error) {
	for giveUpAt := time.Now().Add(outageGrace); ; {
		s.cluster, _, err = s.site.Connect(ctx, s.route)
		outage := errors.Is(err, kube.ErrUnreachable)
		if err != nil && s.route.Kubeconfig.Source != "" {
			// The one in state may hold a token that has expired, or be a path on another machine.
			s.cluster, _, err = s.site.Connect(ctx, Route{Cluster: s.route.Cluster, Groups: s.old, Options: s.route.Options})
		}
		if err == nil || !outage && !errors.Is(err, kube.ErrUnreachable) || time.Now().After(giveUpAt) {
			return err
		}
		select {
		case <-time.After(outageRetry):
		case <-ctx.Done():
			return err
		}
	}
}

// kept names the groups of this cluster that the program declares.
func (r *Retirement) kept() (names []string) {
	for _, arn := range r.Declared {
		if member, ok := lineage.MemberOf(arn); ok && sameCluster(arn, r.ARN) {
			names = append(names, member.Name)
		}
	}
	return names
}
