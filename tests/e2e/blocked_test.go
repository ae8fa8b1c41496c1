package e2e

// A story here does not wait for drain.stallTimeout, which a busy machine can make pass too soon. It ends the run itself,
// once that has named what blocks it. What a stall does is for the simulation to show.

import (
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// leases returns those that eksroll keeps in the cluster.
func (s *story) leases() []coordinationv1.Lease {
	s.t.Helper()
	ours := metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=eksroll"}
	list, err := s.Kube.CoordinationV1().Leases("kube-system").List(s.t.Context(), ours)
	require.NoError(s.t, err)
	return list.Items
}

// awaitBlockers waits until a run has said each of texts. The status line has room for one blocker, and the Lease for the others.
func (s *story) awaitBlockers(run *lab.Run, texts ...string) *lab.Run {
	s.t.Helper()
	began := metav1.NowMicro()
	return run.Await("it named "+strings.Join(texts, " and "), func() bool {
		said := run.Output()
		for _, lease := range s.leases() {
			if began.Before(lease.Spec.RenewTime) {
				said += lease.Annotations["eksroll.io/blockers"]
			}
		}
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said, text) })
	})
}

// interruptWhenBlocked runs `pulumi up`, and presses Ctrl-C once it has said each of texts. It is not for a run that ends
// by itself: a signal that comes as the CLI exits kills that, and leaves the stack locked.
func (s *story) interruptWhenBlocked(texts ...string) lab.Result {
	s.t.Helper()
	return s.awaitBlockers(s.stack.StartUp(), texts...).Interrupt().Wait().Fails().Omits("the roll has not begun")
}

// failWhenBlocked is for a story about what Pulumi does after a Drain's error, since after Ctrl-C it does nothing.
// The error is that the cluster has stopped accepting the run's token. AWS would still delete a group.
func (s *story) failWhenBlocked(run *lab.Run, texts ...string) lab.Result {
	s.t.Helper()
	s.awaitBlockers(run, texts...)
	isHeartbeat := func(r kube.Request) bool { return r.Query.Get("fieldManager") == "eksroll-heartbeat" }
	defer s.API.Inject(kube.Fault{Match: isHeartbeat, Status: http.StatusUnauthorized})()
	return run.Wait().Fails("its credentials have expired")
}
