package drain

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// followerExemption has an early drain, and a rollback, pass over the pods that the program has yet to point at the new group.
func followerExemption(_ *view, p *snapshot.Pod) string {
	if p.Node.Object != nil && !p.Terminating() && followsGroupName(p) {
		return "it selects its group by name"
	}
	return ""
}

// followsGroupName reports whether the pod's own node would stop suiting it under another group's name.
func followsGroupName(p *snapshot.Pod) bool { return selectsGroupName(p, p.Node) }

func selectsGroupName(p *snapshot.Pod, on *snapshot.Node) bool {
	renamed := &snapshot.Node{Object: on.Object.DeepCopy()}
	metav1.SetMetaDataLabel(&renamed.Object.ObjectMeta, snapshot.GroupLabel, "")
	return !fit.Matches(p, renamed)
}
