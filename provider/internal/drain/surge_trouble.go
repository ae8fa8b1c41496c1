package drain

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	// surgeShowsIn is far longer than the watch takes to show a surge that was accepted.
	surgeShowsIn = 10 * time.Second
	// maxSurges is how often one pod is surged, if its label is put back.
	maxSurges = 3
)

// IsDenial reports whether an error is a no from admission or RBAC, which a repeat would get too.
func IsDenial(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// surgeLapsed reports whether a pod's surge was accepted, and somebody has put its label back.
func (v *view) surgeLapsed(p *snapshot.Pod) bool {
	a := v.memory.moves[p.UID]
	return v.memory.accepted(p) && a.how == Surge && !p.Surged && !p.Terminating() && v.due(a.answeredAt.Add(surgeShowsIn))
}

// forgetLapsedSurge has the pod judged anew. In the end its workload is taken for one that cannot surge.
func (m *Memory) forgetLapsedSurge(p *snapshot.Pod) {
	delete(m.moves, p.UID)
	if m.lapsedSurges[p.UID]++; m.lapsedSurges[p.UID] >= maxSurges {
		m.surgeRefusals[p.Workload] = "something keeps putting its label pod-template-hash back"
	}
}

func surgeRefused(w snapshot.Workload, why string) verdict {
	return wait(report.SurgeRefused, "it cannot be surged: "+why+
		" (to move it, run `kubectl -n "+w.Namespace+" rollout restart deployment "+w.Name+
		"` while the old nodes are cordoned; or accept a gap with `strategy: Recreate`, or with drain.surge: false)")
}

// isSurplus reports whether a surged pod would have ended by now had it stayed in its ReplicaSet, and its budget will never let it go.
func (v *view) isSurplus(move Move) bool {
	p := move.Pod
	if !p.Surged || len(move.budgets) == 0 {
		return false
	}
	owner := v.cluster.Controllers[p.Workload]
	if owner == nil || owner.Replicas == 0 {
		return true
	}
	b, t := move.budgets[0], v.tallyFor(p)
	return t.ready >= owner.Replicas && b.Needed > owner.Replicas && b.Healthy <= t.ready+t.surged && b.Healthy <= b.Needed
}
