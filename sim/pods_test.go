package sim

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAGroupIsRemovedOntoANodePoolThatHasNoNode(t *testing.T) {
	act(t, func(s scene) {
		api, db := s.runAPI(), s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 1})
		s.AddNodePool()

		s.stack.Remove(s.workers)
		s.stack.Up().Succeeds(t)

		require.Equal(t, []int{3, 3, 1}, []int{s.Tally(api).Ready, s.Tally(api).Moves, s.Tally(db).Ready})
	})
}

func TestOneNodeRollsWithTwoReplicasThatAvoidEachOther(t *testing.T) {
	act(t, func(s scene) {
		pair := s.Run(&Workload{Name: "pair", Replicas: 2, OnePerNode: true, MaxUnavailable: 1})

		s.migrate().Preview().Succeeds(t).Omits(t, "would hold up")
		s.stack.Up().Succeeds(t)

		require.Equal(t, Tally{Ready: 1, Fewest: 1, Moves: 1, OnImage: map[int]int{2: 1}}, s.Tally(pair))
	}, func(c *Component) { c.Size = 1 })
}

func TestAnIdentityThatMayNotCreatePodsRollsAndIsTold(t *testing.T) {
	act(t, func(s scene) {
		api := s.runAPI()
		s.Refuse(func(r Request) *apierrors.StatusError {
			if r.Method == http.MethodPost && r.Resource == "pods" && r.Subresource == "" || r.Resource == "nodepools" {
				return apierrors.NewForbidden(corev1.Resource(r.Resource), "", errors.New(`User "ci" cannot create resource "`+r.Resource+`"`))
			}
			return nil
		})

		s.migrate().Preview().Succeeds(t, "may not create pods")
		s.stack.Up().Succeeds(t, "may not create pods")

		require.Equal(t, 3, s.Tally(api).Moves)
	})
}

func TestAPodThatIsReadyForMomentsDoesNotPutAStallOff(t *testing.T) {
	act(t, func(s scene) {
		s.Run(&Workload{Name: "flaps", Replicas: 4, Broken: 1, Has: Flaps})
		s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 3, MinAvailable: 3})

		stalled := s.expectStall(s.migrate("timeout", "2h").Up())

		require.Less(t, stalled.Took, time.Hour)
	}, allAtOnce)
}
