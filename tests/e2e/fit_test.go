package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

var dedicated = []lab.Map{{"key": "dedicated", "value": "shop", "effect": "NO_SCHEDULE"}}

func tolerating(toleration corev1.Toleration) lab.Option {
	return func(w *lab.Workload) { w.Pod.Spec.Tolerations = append(w.Pod.Spec.Tolerations, toleration) }
}

func TestAPodThatFitsNowhereIsNotEvicted(t *testing.T) {
	s := rolling(t, "instanceTypes", []string{"m5.2xlarge"}, "updateConfig.maxUnavailable", 3)
	welcome := tolerating(corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists})
	s.Deployment("big", 1, welcome, lab.Requests("cpu", "6"))
	s.StatefulSet("zonal", 1, welcome, mounting(s, "data", lab.Region+"c"))
	s.Deployment("intolerant", 1)
	s.guard("api", welcome)
	s.Mark()

	s.migrate("instanceTypes", []string{"m5.large"}, "subnetIds", []string{"subnet-a", "subnet-b"}, "taints", dedicated)
	s.stack.Up().Fails("Nothing was created", "default/zonal-0", "default/intolerant-")
	s.edit("drain.force", true, "drain.pauseAfter", 0).Up().Fails("paused")
	run := s.edit("drain.force", nil, "drain.pauseAfter", nil).StartUp().Await("api to move", func() bool { return s.Record("api").Moves == 3 && s.Record("api").Ready() == 3 })
	run.Interrupt().Wait().Fails(
		"no node that stays has 6 cpu free (most: ",
		"no node that stays is in the zone of its volume data",
		"it does not tolerate the taint dedicated=shop:NoSchedule")

	for _, workload := range []string{"big", "zonal", "intolerant"} {
		s.ExpectMoves(workload, 0)
	}
	s.ExpectMoves("api", 3)
}

// spreadOverHosts adds api, with two pods on each of three nodes, beside web, whose pods need their nodes' host names.
func (s *story) spreadOverHosts() *story {
	s.Deployment("api", 6, func(w *lab.Workload) {
		w.Pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: &metav1.LabelSelector{MatchLabels: w.Pod.Labels},
		}}
	})
	s.guard("web", lab.OnePerNode)
	s.Mark()
	return s
}

func (s *story) unlabelledNodes() []corev1.Node {
	return slices.DeleteFunc(s.Nodes(), func(n corev1.Node) bool { return n.Labels[corev1.LabelHostname] != "" })
}

func TestAStrictSpreadOverHostsRolls(t *testing.T) {
	s := rolling(t).spreadOverHosts()

	s.migrate().Preview().Succeeds().Omits("hold up the roll")
	s.stack.Up().Succeeds()

	s.ExpectFloor("api", 5)
	s.ExpectMoves("api", 6)
	s.expectRolledOnto(lab.AL2023)
}

func TestAStrictSpreadOverHostsReverts(t *testing.T) {
	s := rolling(t).spreadOverHosts()
	s.migrate("drain.pauseAfter", 2).Up().Fails("paused")
	require.Len(t, s.unlabelledNodes(), 2)

	s.revert().Up().Succeeds()

	s.ExpectFloor("api", 5)
	require.Empty(t, s.unlabelledNodes())
	s.expectRolledOnto(lab.AL2)
}

// attachLimit has nodes say how many volumes their CSI driver can attach.
func (s *story) attachLimit(limit int32, nodes ...string) {
	for _, node := range nodes {
		_, err := s.Kube.StorageV1().CSINodes().Create(s.t.Context(), &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: storagev1.CSINodeSpec{
			Drivers: []storagev1.CSINodeDriver{{Name: "ebs.csi.aws.com", NodeID: node, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}}},
		}}, metav1.CreateOptions{})
		require.NoError(s.t, err)
	}
}

// attaching makes a bound CSI volume, and returns the option that mounts it.
func attaching(s *story, name string) lab.Option {
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	_, err := s.Kube.CoreV1().PersistentVolumes().Create(s.t.Context(), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "ebs.csi.aws.com", VolumeHandle: name}},
	}}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	_, err = s.Kube.CoreV1().PersistentVolumeClaims("default").Create(s.t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	return func(w *lab.Workload) {
		w.Pod.Spec.Volumes = append(w.Pod.Spec.Volumes, corev1.Volume{
			Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}},
		})
	}
}

func TestADatabaseWhoseVolumesCannotAttachKeepsRunning(t *testing.T) {
	s := rolling(t)
	s.StatefulSet("db", 1, attaching(s, "data"), attaching(s, "wal"))
	s.Mark()
	s.migrate("drain.pauseAfter", 0).Up().Fails("paused")
	s.attachLimit(1, s.newest().Nodes...)

	s.edit("drain.pauseAfter", 9)
	s.interruptWhenBlocked("default/db-0", "is at its limit of attached ebs.csi.aws.com volumes")

	s.ExpectMoves("db", 0)
}

// Each workload gets random constraints. The drain must move just those that the real scheduler can place.
func TestTheFitCheckAgreesWithTheScheduler(t *testing.T) {
	s := rolling(t, "instanceTypes", []string{"m5.2xlarge"}, "updateConfig.maxUnavailable", 3, "labels", lab.Map{"tier": "gold", "disk": "ssd", "cores": "8"})
	requiring := func(terms ...corev1.NodeSelectorTerm) lab.Option {
		return func(w *lab.Workload) {
			w.Pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
			}}
		}
	}
	rule := func(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	none := func(*lab.Workload) {}
	choices := [][]lab.Option{
		{
			none, tolerating(corev1.Toleration{Key: "dedicated", Value: "search"}),
			tolerating(corev1.Toleration{Key: "dedicated", Value: "shop", Effect: corev1.TaintEffectNoExecute}),
			tolerating(corev1.Toleration{Key: "dedicated", Value: "shop"}), tolerating(corev1.Toleration{Key: "dedicated", Value: "shop"}),
			tolerating(corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists}),
			tolerating(corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}),
			tolerating(corev1.Toleration{Key: "dedicated", Value: "shop", Effect: corev1.TaintEffectNoSchedule}),
		},
		{none, none, none, lab.NodeSelector("tier", "gold"), lab.NodeSelector("tier", "gold"), lab.NodeSelector("disk", "ssd")},
		{
			none, requiring(term(corev1.LabelTopologyZone, lab.Region+"c")), requiring(term(corev1.LabelTopologyZone, lab.Region+"a", lab.Region+"c")),
			requiring(rule("cores", corev1.NodeSelectorOpGt, "4")), requiring(rule("cores", corev1.NodeSelectorOpGt, "1")),
			requiring(rule("disk", corev1.NodeSelectorOpExists), term("tier", "gold")), requiring(rule("tier", corev1.NodeSelectorOpNotIn, "bronze")),
		},
	}
	workloads := map[string][]lab.Option{}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 40 {
		options := []lab.Option{lab.NoWait}
		for _, choice := range choices {
			options = append(options, choice[random.IntN(len(choice))])
		}
		workloads[fmt.Sprint("w", i)] = options
	}
	// What a pod needs is more than its containers' sum: init containers and sidecars count, each in its own way.
	sized := func(main, setup string, sidecar bool) []lab.Option {
		return []lab.Option{lab.NoWait, choices[0][3], lab.Requests("cpu", setup), func(w *lab.Workload) {
			first := *w.Pod.Spec.Containers[0].DeepCopy()
			first.Name = "setup"
			if sidecar {
				first.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
			w.Pod.Spec.InitContainers = []corev1.Container{first}
		}, lab.Requests("cpu", main)}
	}
	workloads["init-fits"], workloads["init-too-big"], workloads["sidecar-too-big"] = sized("1200m", "1200m", false), sized("10m", "3", false), sized("1200m", "1200m", true)
	for name, options := range workloads {
		s.Deployment(name, 1, options...)
	}
	for name := range workloads {
		s.AwaitReady(name, 1)
	}
	s.Mark()

	s.migrate("instanceTypes", []string{"m5.large"}, "subnetIds", []string{"subnet-a", "subnet-b"}, "labels", lab.Map{"tier": "gold", "cores": "2"},
		"taints", append(slices.Clone(dedicated), lab.Map{"key": "soft", "effect": "PREFER_NO_SCHEDULE"}))
	s.stack.Up().Fails("the roll has not begun")
	s.edit("drain.force", true, "drain.pauseAfter", 0).Up().Fails("paused")                      // past that refusal, to the drain's own check
	s.edit("drain.force", false, "drain.pauseAfter", 99).Up().Fails("fit on no node that stays") // a minute after nothing else is left to move

	var kept []string
	for name, record := range s.Report() {
		require.Zero(t, record.Unschedulable, "%s was evicted, and the scheduler found no node", name)
		if record.Moves == 0 {
			kept = append(kept, name)
		}
	}
	require.Greater(t, len(kept), 10)
	require.Greater(t, len(workloads)-len(kept), 10)
	for _, pod := range s.Pods(kept...) {
		require.NoError(t, s.Kube.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	}
	s.Eventually("the scheduler's verdicts", func() bool {
		report := s.Report()
		return !slices.ContainsFunc(kept, func(name string) bool { return report[name].Unschedulable == 0 && report[name].Ready() == 0 })
	})
	for _, pod := range s.Pods(kept...) {
		require.False(t, kube.IsReady(&pod), "%s was held back, but the scheduler placed it", pod.Name)
	}
}
