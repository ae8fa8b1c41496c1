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
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// ErrTeardownCutShort is the error of a teardown that was interrupted.
var ErrTeardownCutShort = errors.New("the teardown was cut short, and the group is still running. " +
	"Run the command again, or run `pulumi up` with the group in the program to keep it")

// A cluster is given this long to come back before a teardown asks AWS whether it can go on without.
const outageGrace, outageRetry = 20 * time.Second, 2 * time.Second

// tearDown follows a roll's rules for as long as a node stays that takes pods. With none, it goes on.
func (s *retiring) tearDown(ctx context.Context) error {
	if s.retirement.Current == nil {
		s.settings = s.retirement.Settings
		s.settings.Abort = false // no edit could take it out
	}
	s.settings.PauseAfter = nil // nor could one raise it
	family := s.route.Groups.Standing()
	superseded := family.Filter(func(g cloud.Group) bool { return g.ARN == s.retirement.ARN || lineage.StageOf(g) != "" })
	s.old = slices.Concat(superseded, s.successors(family, superseded))
	s.route.Groups = s.old
	if len(s.old) == 0 {
		return nil
	}
	s.successor, s.course = nil, drain.Course{Teardown: s.whoStays(ctx)}
	if err := s.awaitPendingRolls(ctx); err != nil {
		return err
	}
	if err := s.settle(ctx, s.drainForGood(ctx)); err != nil {
		return err
	}
	for _, g := range s.old.Besides(s.own.GroupRef) {
		if toldOf := lineage.StageOf(g) == lineage.Abandoned; toldOf || s.old.ShowsRecorded(g) {
			continue
		}
		s.log.Warning("If Pulumi was killed while it created node group " + g.Name + ", it has no record of that group, and leaves it running. " +
			report.ToDelete(g))
	}
	return nil
}

// successors returns the later groups, whose Drains a Ctrl-C or a kill may have kept out of state. There are none if another
// plugin has been at work under drain.skip, since that does not tell this one of the successor which it keeps.
func (s *retiring) successors(family, superseded lineage.Family) lineage.Family {
	skippedByAnother := func(g cloud.Group) bool {
		isThisPlugin, said := s.coordinator.lastWriter(g)
		return said == skips && !isThisPlugin
	}
	if slices.ContainsFunc(superseded, skippedByAnother) {
		return nil
	}
	return family.Filter(func(g cloud.Group) bool {
		return s.own.Name != "" && g.CreatedAt.After(s.own.CreatedAt) && lineage.StageOf(g) == ""
	})
}

// settle says whether the groups may be deleted after a drain that has ended with an error, or none.
func (s *retiring) settle(ctx context.Context, err error) error {
	var stop *report.Stop
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ErrTeardownCutShort
	case errors.As(err, &stop) && stop.Barrier.Cause == report.NoNodeStays:
		if len(stop.Status.Left) > 0 {
			stop.Status.Note = stop.Status.LeftBehind()
		}
		s.goOnUndrained(stop.Status)
		return nil
	case errors.As(err, &stop):
		stop.Groups, stop.WayOn = 1, s.wayOn(stop)
		return stop
	case isOutOfReach(err):
		return s.goOnUnseen(ctx, err)
	default:
		return err
	}
}

func (s *retiring) wayOn(stop *report.Stop) string {
	advice := report.AfterTeardown
	if stop.RolledBack {
		advice = "Put the component back to keep it, or set " + report.RetryVariable + "=1 to try again."
	}
	if s.retirement.mayBeDestroy() {
		return "If this is a destroy, and the cluster's other nodes go too, set EKSROLL_SKIP_DRAIN=1 and run it again.\n" + advice
	}
	return advice
}

// isOutOfReach includes a refusal, since a destroy may have taken our access first.
func isOutOfReach(err error) bool {
	causes := []error{cloud.ErrNotFound, kube.ErrUnreachable, context.DeadlineExceeded, kube.ErrUnauthorized, kube.ErrShutOut}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// goOnUnseen lets a group go with pods that could not be seen, but only if AWS shows that they would have had nowhere to go.
func (s *retiring) goOnUnseen(ctx context.Context, cause error) error {
	running, err := s.world.ClusterInstances(ctx, s.route.Cluster)
	leaving := slices.Concat(s.old.Names(), s.course.Teardown.AlsoLeaving)
	running = slices.DeleteFunc(running, func(i cloud.Instance) bool { return slices.Contains(leaving, i.Group) })
	stays := strings.Join(s.old.Names(), " and ") + " stays, because its pods cannot be seen, and "
	switch {
	case err != nil && !errors.Is(err, cloud.ErrNotFound):
		return fmt.Errorf("%sAWS does not say whether other nodes could take them (%w): %w", stays, err, cause)
	case len(running) > 0:
		return fmt.Errorf("%sthe cluster has %s that could take them, such as %s: %w",
			stays, report.Count(len(running), "other instance"), running[0].ID, cause)
	}
	s.goOnUndrained(report.Status{Roster: report.Roster{OldGroups: s.old.Names()}, Note: report.Undrained(s.old, cause)})
	return nil
}

func (s *retiring) goOnUndrained(status report.Status) {
	if status.Note != "" {
		s.log.Warning(status.Note)
	}
	status.Barriers = nil
	s.log.Progress(func() report.Status { return status })
}

func (s *retiring) drainForGood(ctx context.Context) error {
	if err := s.connectPatiently(ctx); err != nil {
		return err
	}
	for _, g := range s.old {
		if err := s.world.Record(ctx, g, lineage.Entry{lineage.TeardownTag: "true"}); err != nil {
			return err
		}
	}
	// We cannot see which role the other EC2 nodes have. If the cluster cannot be read, the drain says so.
	nodes, _ := s.cluster.Nodes(ctx)
	isUnmanaged := func(n *corev1.Node) bool { return snapshot.InstanceOf(n) != "" && n.Labels[snapshot.GroupLabel] == "" }
	unmanaged := slices.IndexFunc(nodes, isUnmanaged)
	if unmanaged >= 0 && s.world.RoleLosesAccess(ctx, s.old) {
		s.log.Warning(report.RoleLosesAccess(s.old[0], nodes[unmanaged].Name))
	}
	leaving := slices.Concat(s.old.Names(), s.course.Teardown.AlsoLeaving)
	mayStay := func(n *corev1.Node) bool { return !slices.Contains(leaving, n.Labels[snapshot.GroupLabel]) }
	if s.retirement.mayBeDestroy() && slices.ContainsFunc(nodes, mayStay) {
		if err := s.take(ctx, s.close); err != nil {
			return err
		}
		sleep(ctx, s.coordinator.DestroyGrace)
	}
	err := s.completeWithNoSuccessor(ctx)
	if stop := new(report.Stop); err == nil || errors.As(err, &stop) && stop.Barrier.Cause == report.NoNodeStays {
		_ = s.cluster.Forget(ctx, s.owner) // a Lease that is left stops nothing
	}
	return err
}

func (s *retiring) connectPatiently(ctx context.Context) (err error) {
	for giveUpAt := time.Now().Add(outageGrace); ; sleep(ctx, outageRetry) {
		s.cluster, _, err = s.world.Connect(ctx, s.route)
		outage := errors.Is(err, kube.ErrUnreachable)
		if err != nil && s.route.Kubeconfig.Source != "" {
			// The one in state may hold a token that has expired, or be a path on another machine.
			s.cluster, _, err = s.world.Connect(ctx, Route{Cluster: s.route.Cluster, Groups: s.old, Options: s.route.Options})
			outage = outage || errors.Is(err, kube.ErrUnreachable)
		}
		if err == nil || !outage || time.Now().After(giveUpAt) || ctx.Err() != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
