package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func TestAPodThatPodSecurityWouldRefuseStays(t *testing.T) {
	s := rolling(t)
	namespaces := s.Kube.CoreV1().Namespaces()
	_, err := namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "strict"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	enforce := func(level string) {
		patch := `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "` + level + `"}}}`
		_, err := namespaces.Patch(t.Context(), "strict", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	s.StatefulSet("db", 1, lab.InNamespace("strict"))
	enforce("restricted")
	s.Mark()
	const refusal = `would refuse its replacement: pods "db-0" is forbidden: violates PodSecurity`

	s.migrate().Preview().Succeeds(refusal)
	s.stack.Up().Fails(refusal, "Nothing was created")

	enforce("baseline")
	s.edit("drain.pauseAfter", 0).Up().Fails("paused")
	enforce("restricted")
	run := s.edit("drain.pauseAfter", nil).StartUp().AwaitOutput(refusal)
	require.Zero(t, s.evictions())

	enforce("baseline")
	run.Wait().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}

func TestASurgedPodKeepsAnOwner(t *testing.T) {
	s := rolling(t)
	s.Deployment("solo", 1)
	name := s.Pods("solo")[0].Name
	ownedBy := func(kind string, controls bool) func() bool {
		return func() bool {
			pod, err := s.Kube.CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
			require.NoError(t, err)
			return slices.EqualFunc(pod.OwnerReferences, []string{kind}, func(owner metav1.OwnerReference, kind string) bool {
				return owner.Kind == kind && (owner.Controller != nil && *owner.Controller) == controls
			})
		}
	}
	starts := s.HoldStarts("solo")

	run := s.migrate().StartUp().Await("the Deployment to own the surged pod", ownedBy("Deployment", false))
	run.Interrupt()
	run.Wait()
	s.Eventually("the ReplicaSet to have it back", ownedBy("ReplicaSet", true))

	starts.LetAll()
	s.stack.Up().Succeeds()
	s.expectRolledOnto(lab.AL2023)
}
