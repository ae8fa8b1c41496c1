package operators

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

var cloudNativePG = operator{
	name: "cloudnative-pg", module: "github.com/cloudnative-pg/cloudnative-pg", crds: "config/crd/bases/*.yaml",
	// Its webhooks can only listen on every address, so they are off. They cover its own kinds, and no pod or eviction.
	args: []string{"controller", "--metrics-bind-address=0", "--webhook-port=-1"},
	// Given a folder for the webhooks' certificate, it does not look for its own Deployment.
	env:  []string{"OPERATOR_NAMESPACE=kube-system", "WEBHOOK_CERT_DIR=.", "PLUGIN_SOCKET_DIR=plugins"},
	self: "operator/manager_" + runtime.GOARCH,
}

var clusters = kind{"Cluster", schema.GroupVersionResource{Group: "postgresql.cnpg.io", Version: "v1", Resource: "clusters"}}

const healthy = "Cluster in healthy state"

func TestPostgresWithItsPrimaryOnTheFirstNode(t *testing.T) {
	s := beginPostgres(t)
	s.database("db", 0, 1, 2)

	s.roll()

	s.expectHandedOver("db", 3)
}

func TestPostgresWithItsPrimaryOnTheLastNode(t *testing.T) {
	s := beginPostgres(t)
	s.database("db", 2, 0, 1)

	s.roll()

	s.expectHandedOver("db", 3)
}

func TestPostgresOnAllNodesAtOnce(t *testing.T) {
	s := beginPostgres(t, "updateConfig.maxUnavailable", 3)
	s.database("db", 0, 1, 2)

	s.roll()

	s.expectHandedOver("db", 3)
}

func TestPostgresPrimariesEachBesideTheOthersReplica(t *testing.T) {
	s := beginPostgres(t)
	s.database("east", 0, 1)
	s.database("west", 1, 0)

	s.roll()

	s.expectHandedOver("east", 2)
	s.expectHandedOver("west", 2)
}

func TestPostgresOfOneInstance(t *testing.T) {
	s := beginPostgres(t)
	s.database("db", 0)

	s.migrate("drain.stallTimeout", "15s").Preview().Succeeds("db-primary")
	s.stack.Up().Fails("PodDisruptionBudget default/db-primary")
	s.expectFirstStanding()
	s.ExpectFloor("db", 1)

	s.kubectl("patch", "cluster", "db", "--type=merge", "--patch", `{"spec":{"enablePDB":false}}`)
	s.edit("drain.stallTimeout", "1m").Up().Succeeds()
	s.expectRolled()
	s.ExpectMoves("db", 1)
	s.awaitPhase(clusters, "db", healthy)
}

func beginPostgres(t *testing.T, properties ...any) *story {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the instances need all of 127.0.0.0/8 to be loopback")
	}
	return begin(t, cloudNativePG, properties...)
}

// database creates a Cluster with an instance on each of the given nodes, the primary first, and waits until it is healthy.
func (s *story) database(name string, onNodes ...int) {
	s.t.Helper()
	nodes := s.Nodes()
	for i, node := range onNodes {
		s.volume(fmt.Sprintf("%s-%d", name, i+1), nodes[node].Labels[corev1.LabelTopologyZone])
	}
	spec := lab.Map{
		"instances": len(onNodes),
		"storage":   lab.Map{"size": "1Gi"},
		"inheritedMetadata": lab.Map{
			"labels": lab.Map{judge.WorkloadLabel: name},
			// The stand-in for PostgreSQL starts these pods.
			"annotations": lab.Map{kube.StartDelayAnnotation: "24h"},
		},
	}
	s.create(clusters, name, spec)
	s.runPostgres(name)
	s.AwaitReady(name, len(onNodes))
	s.awaitPhase(clusters, name, healthy)
}

// volume sets an EBS volume in a zone aside for a claim.
func (s *story) volume(claim, zone string) {
	s.t.Helper()
	_, err := s.Kube.CoreV1().PersistentVolumes().Create(s.t.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: claim},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			ClaimRef:               &corev1.ObjectReference{Namespace: metav1.NamespaceDefault, Name: claim},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "ebs.csi.aws.com", VolumeHandle: claim}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
			}}}},
		},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
}

// expectHandedOver checks that each instance moved once, one at a time, and that the primary changed once and by plan.
func (s *story) expectHandedOver(name string, instances int) {
	s.t.Helper()
	s.ExpectFloor(name, instances-1)
	s.ExpectMoves(name, instances)
	s.awaitPhase(clusters, name, healthy)
	events, err := s.Kube.CoreV1().Events(metav1.NamespaceDefault).List(s.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
	require.NoError(s.t, err)
	reasons := map[string]int{}
	for _, event := range events.Items {
		reasons[event.Reason]++
	}
	assert.Equal(s.t, 1, reasons["SwitchingOver"], "switchovers of %s", name)
	assert.Zero(s.t, reasons["FailingOver"], "failovers of %s", name)
}
