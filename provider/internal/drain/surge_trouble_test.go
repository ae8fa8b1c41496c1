package drain

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func singleReplica(a app) *world {
	w := newWorld(1, 1)
	w.roll.NoSurge = false
	w.add(a, "old-0")
	return w
}

func TestASingleReplicaWithNoMaxSurgeNeverRunsTwice(t *testing.T) {
	w := singleReplica(web)
	w.publish(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: appsv1.DeploymentSpec{
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt(0))}},
	}})

	expect(t, w, "evict web-0")
}

func TestASurgeWhoseLabelIsPutBackIsRepeatedAndThenGivenUp(t *testing.T) {
	w := singleReplica(web)
	for range maxSurges {
		expect(t, w, "surge web-0")
		w.editPod("web-0", func(p *corev1.Pod) { p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "5d4f" })
		w.pass(surgeShowsIn)
	}

	assert.Contains(t, says(expect(t, w)), "it cannot be surged: something keeps putting its label pod-template-hash back")
}

func TestASurgedPodEndsWithADeploymentThatIsScaledToZero(t *testing.T) {
	w := singleReplica(web.budget(1))
	expect(t, w, "surge web-0")

	w.apps["web"].replicas = 0
	w.publishController(w.apps["web"])

	expect(t, w, "delete web-0")
}

func TestARefusedSurgeStopsTheRollAtOnce(t *testing.T) {
	w := singleReplica(web)
	w.outage = apierrors.NewForbidden(corev1.Resource("pods"), "web-0", errors.New("labels may not change"))

	plan := expect(t, w, "probe web-0")

	assert.Contains(t, says(plan), "labels may not change (to move it, run `kubectl -n shop rollout restart deployment web`")
	giveUpAt, why := NewStallClock(w.roll, w.now).Observe(plan, w.memory, w.now)
	assert.Equal(t, w.now, giveUpAt, why)
}
