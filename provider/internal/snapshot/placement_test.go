package snapshot

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func spreadPod(name, version string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Labels: map[string]string{"app": "web", "version": version},
			OwnerReferences: []metav1.OwnerReference{{Kind: KindStatefulSet, Name: "web", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "a", TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, MinDomains: new(int32(2)), TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}, MatchLabelKeys: []string{"version"},
		}}},
	}
}

func TestSiblingsShareEqualTermsAndNoOthers(t *testing.T) {
	c := NewCluster()
	for name, version := range map[string]string{"web-0": "1", "web-1": "1", "web-2": "2"} {
		c.Put(spreadPod(name, version), time.Time{})
	}
	spread := func(name string) *Spread { return &c.Pods["shop/"+name].Placement.Spreads[0] }

	assert.Same(t, spread("web-0"), spread("web-1"))
	assert.Equal(t, "app=web,version=2", spread("web-2").Selector.String(), "matchLabelKeys, as an API server before 1.34 leaves them")
	assert.Equal(t, []*Pod{c.Pods["shop/web-2"]}, slices.Collect(c.Scheduled.Candidates(&spread("web-2").Term)))
}

func TestTheIndexForgetsAPod(t *testing.T) {
	c := NewCluster()
	c.Put(spreadPod("web-0", "1"), time.Time{})
	c.Put(spreadPod("web-0", "2"), time.Time{})
	c.Remove(spreadPod("web-0", "2"))

	assert.Empty(t, c.Scheduled.labelled)
}
