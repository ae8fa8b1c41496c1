package snapshot

import (
	"context"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
)

// source is one kind of object that the snapshot holds.
type source struct {
	group, resource string
	example         runtime.Object
	// selector is one of labels.
	selector, fields string
}

func nodeSource() source { return source{resource: "nodes", example: &corev1.Node{}} }
func podSource() source  { return source{resource: "pods", example: &corev1.Pod{}} }

func budgetSource() source {
	return source{group: policyv1.GroupName, resource: "poddisruptionbudgets", example: &policyv1.PodDisruptionBudget{}}
}

func sources() []source {
	return []source{
		nodeSource(),
		podSource(),
		{resource: "services", example: &corev1.Service{}},
		{resource: "persistentvolumeclaims", example: &corev1.PersistentVolumeClaim{}},
		{resource: "persistentvolumes", example: &corev1.PersistentVolume{}},
		{group: appsv1.GroupName, resource: "deployments", example: &appsv1.Deployment{}},
		// A Deployment speaks for its ReplicaSets, which change several times for each pod that moves.
		{group: appsv1.GroupName, resource: "replicasets", example: &appsv1.ReplicaSet{}, selector: "!" + appsv1.DefaultDeploymentUniqueLabelKey},
		{group: appsv1.GroupName, resource: "statefulsets", example: &appsv1.StatefulSet{}},
		budgetSource(),
		{group: storagev1.GroupName, resource: "volumeattachments", example: &storagev1.VolumeAttachment{}},
		{group: storagev1.GroupName, resource: "csinodes", example: &storagev1.CSINode{}},
		{group: appsv1.GroupName, resource: "daemonsets", example: &appsv1.DaemonSet{}},
		{group: admissionv1.GroupName, resource: "validatingwebhookconfigurations", example: &admissionv1.ValidatingWebhookConfiguration{}},
		{group: admissionv1.GroupName, resource: "mutatingwebhookconfigurations", example: &admissionv1.MutatingWebhookConfiguration{}},
		{group: networkingv1.GroupName, resource: "ingresses", example: &networkingv1.Ingress{}},
		{resource: "namespaces", example: &corev1.Namespace{}},
		{resource: "resourcequotas", example: &corev1.ResourceQuota{}},
	}
}

// ReadPermissions lists what Watch needs.
func ReadPermissions() (needed []kube.Permission) {
	for _, s := range sources() {
		for _, verb := range []string{"list", "watch"} {
			needed = append(needed, kube.Permission{Verb: verb, Group: s.group, Resource: s.resource})
		}
	}
	return needed
}

const pageTimeout = 30 * time.Second

// follow feeds a snapshot until the context ends. The channel closes after the first full list.
func (s source) follow(ctx context.Context, client kubernetes.Interface, l *Live) <-chan struct{} {
	f := newFeed(l)
	objects := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list := &internalversion.List{}
			var err error
			list.ResourceVersion, err = s.each(ctx, client, func(o metav1.Object) {
				list.Items = append(list.Items, digested{o})
				f.noteListed(o)
			})
			return list, err
		},
		WatchFuncWithContext: s.requests(client).WatchWithContext,
	}
	go cache.NewNamedReflector(s.resource, objects, s.example, f, 0).RunWithContext(ctx)
	return f.synced
}

// each visits the digest of every object, as of now. It holds one page at a time, where a
// reflector's own list would hold every pod in the cluster whole, and might be stale.
func (s source) each(ctx context.Context, client kubernetes.Interface, visit func(metav1.Object)) (resourceVersion string, err error) {
	var version atomic.Value // the pager may still be fetching when it returns an error
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		page, err := s.requests(client).ListWithContext(ctx, options)
		if list, ok := page.(metav1.ListInterface); ok && err == nil {
			version.Store(list.GetResourceVersion())
		}
		return page, err
	})
	pages.PageBufferSize = 0
	err = pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(digest(object))
		return nil
	})
	resourceVersion, _ = version.Load().(string)
	return resourceVersion, err
}

func (s source) requests(client kubernetes.Interface) *cache.ListWatch {
	api := map[string]rest.Interface{
		corev1.GroupName: client.CoreV1().RESTClient(), appsv1.GroupName: client.AppsV1().RESTClient(),
		policyv1.GroupName: client.PolicyV1().RESTClient(), storagev1.GroupName: client.StorageV1().RESTClient(),
		admissionv1.GroupName: client.AdmissionregistrationV1().RESTClient(), networkingv1.GroupName: client.NetworkingV1().RESTClient(),
	}[s.group]
	return cache.NewFilteredListWatchFromClient(api, s.resource, metav1.NamespaceAll, func(o *metav1.ListOptions) { o.LabelSelector, o.FieldSelector = s.selector, s.fields })
}

// digested lets a digest pass through a reflector, which never copies it.
type digested struct{ metav1.Object }

func (digested) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (d digested) DeepCopyObject() runtime.Object { return d }
