package main

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const volumeDriver = "ebs.csi.aws.com"

// load creates the objects. The webhooks come once the pods are up, as they would have after any install.
func load(t lab.T, l *lab.Lab, objects []manifest) {
	ctx, cancel := context.WithCancel(context.Background())
	var standIns sync.WaitGroup
	t.Cleanup(func() { cancel(); standIns.Wait() })
	check(t, addStorageClass(ctx, l, "default", map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}))
	standIns.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) { provisionVolumes(ctx, l); finishJobs(ctx, l) }, time.Second)
	})
	standInForWebhooks(t, l, objects)

	client := dynamic.NewForConfigOrDie(l.RESTConfig)
	settle := sync.OnceFunc(func() { awaitSteadyPods(l) })
	for _, m := range objects {
		switch kind := m.GetKind(); {
		case kind == "Service":
			if ip, _, _ := unstructured.NestedString(m.Object, "spec", "clusterIP"); ip != corev1.ClusterIPNone {
				unstructured.RemoveNestedField(m.Object, "spec", "clusterIP") // it is from another cluster's range
			}
		case kind == "Deployment" || kind == "StatefulSet":
			annotations, _, _ := unstructured.NestedStringMap(m.Object, "spec", "template", "metadata", "annotations")
			annotations = labels.Merge(annotations, labels.Set{judge.WorkloadAnnotation: m.String()})
			check(t, unstructured.SetNestedStringMap(m.Object, annotations, "spec", "template", "metadata", "annotations"))
		case slices.Contains(webhookKinds, kind):
			settle()
		}
		resource, _ := meta.UnsafeGuessKindToResource(m.GroupVersionKind())
		_, err := client.Resource(resource).Namespace(m.GetNamespace()).Create(ctx, m.Unstructured, metav1.CreateOptions{})
		if err != nil && (m.GetKind() != "Namespace" || !apierrors.IsAlreadyExists(err)) {
			t.Fatalf("%s, in %s: %v", m, m.file, err)
		}
	}
	settle()
}

func check(t lab.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// awaitSteadyPods does not wait for every pod, since some never start in the lab.
func awaitSteadyPods(l *lab.Lab) {
	const quiet = 15 * time.Second
	best, since := -1, time.Now()
	l.Eventually("the pods to start", func() bool {
		if ready := len(podsWhere(l, kube.IsServing)); ready > best {
			best, since = ready, time.Now()
		}
		return time.Since(since) > quiet
	})
}

func podsWhere(l *lab.Lab, match func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	for _, item := range l.Kubelets.Pods.GetStore().List() {
		if pod := item.(*corev1.Pod); match(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// finishJobs stands in for the work of an install's Jobs. What fails here, or in provisionVolumes, is done on the next round.
func finishJobs(ctx context.Context, l *lab.Lab) {
	for _, pod := range podsWhere(l, kube.IsServing) {
		if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "Job" {
			_ = l.Kubelets.Finish(ctx, pod)
		}
	}
}

func addStorageClass(ctx context.Context, l *lab.Lab, name string, annotations map[string]string) error {
	_, err := l.Kube.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Annotations: annotations},
		Provisioner: volumeDriver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, metav1.CreateOptions{})
	return err
}

// provisionVolumes gives each claim a volume in the zone of the node that the scheduler has chosen for its pod.
func provisionVolumes(ctx context.Context, l *lab.Lab) {
	claims, err := l.Kube.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for _, claim := range claims.Items {
		if claim.Spec.VolumeName != "" || claim.Spec.StorageClassName == nil {
			continue
		}
		_ = addStorageClass(ctx, l, *claim.Spec.StorageClassName, nil)
		node, chosen, _ := l.Kubelets.Nodes.GetStore().GetByKey(claim.Annotations["volume.kubernetes.io/selected-node"])
		if chosen {
			volume := volumeFor(claim, node.(*corev1.Node).Labels[corev1.LabelTopologyZone])
			_, _ = l.Kube.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
		}
	}
}

func volumeFor(claim corev1.PersistentVolumeClaim, zone string) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	inZone := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
		ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: volumeDriver, VolumeHandle: name}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}},
		}},
	}}
}
