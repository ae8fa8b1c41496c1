package kube

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Pod annotations, holding Go durations, that override the kubelets' delays.
const (
	StartDelayAnnotation = "lab/start-delay"
	StopDelayAnnotation  = "lab/stop-delay"
)

// PodNetwork holds the pods' addresses. It is the range that is set aside for tests, and nothing connects to it.
const PodNetwork = "198.18.0.0/15"

const (
	byNode         = "node"
	kubeletWorkers = 16
)

// Kubelets plays the kubelet of every node: it runs no container, and reports as if it did.
type Kubelets struct {
	// Pods and Nodes are informers, for others to share.
	Pods, Nodes cache.SharedIndexInformer

	client kubernetes.Interface
	queue  workqueue.TypedRateLimitingInterface[string]

	mu                    sync.Mutex
	startDelay, stopDelay time.Duration
	extraStart            func(*corev1.Pod) time.Duration
	deadlines             map[transition]time.Time
	lastAddress           netip.Addr
	gate                  func(*corev1.Pod) bool
	unready               []*func(*corev1.Pod, *corev1.Node) bool
}

// A transition is a pod's start or its stop.
type transition struct {
	pod      types.UID
	stopping bool
}

// StartKubelets serves the cluster's nodes until ctx ends.
func StartKubelets(ctx context.Context, client kubernetes.Interface, startDelay, stopDelay time.Duration) (*Kubelets, error) {
	k := &Kubelets{
		client: client, startDelay: startDelay, stopDelay: stopDelay,
		deadlines: map[transition]time.Time{}, lastAddress: netip.MustParsePrefix(PodNetwork).Addr(),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](5*time.Millisecond, time.Second)),
		Nodes: coreinformers.NewNodeInformer(client, 0, nil),
		Pods: coreinformers.NewPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{
			byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil },
		}),
	}
	context.AfterFunc(ctx, k.queue.ShutDown)
	if _, err := k.Pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    k.enqueue,
		UpdateFunc: func(_, pod any) { k.enqueue(pod) },
	}); err != nil {
		return nil, err
	}
	if _, err := k.Nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    k.enqueuePodsOn,
		UpdateFunc: func(_, node any) { k.enqueuePodsOn(node) },
		DeleteFunc: k.enqueuePodsOn,
	}); err != nil {
		return nil, err
	}
	go k.Pods.RunWithContext(ctx)
	go k.Nodes.RunWithContext(ctx)
	for range kubeletWorkers {
		go k.work(ctx)
	}
	return k, nil
}

// SetDelays changes how long pods take to start and to stop from now on.
func (k *Kubelets) SetDelays(start, stop time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.startDelay, k.stopDelay = start, stop
}

// AddToStart has each pod take as much longer to start as a function says.
func (k *Kubelets) AddToStart(extra func(*corev1.Pod) time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.extraStart = extra
}

// KeepUnready fails the readiness probe of the pods that match, running ones too, until heal is called.
func (k *Kubelets) KeepUnready(match func(*corev1.Pod, *corev1.Node) bool) (heal func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unready = append(k.unready, &match)
	k.enqueueAll()
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.unready = slices.DeleteFunc(k.unready, func(rule *func(*corev1.Pod, *corev1.Node) bool) bool { return rule == &match })
		k.enqueueAll()
	}
}

// GateBy says when a pod's readiness gates are met, in place of a controller that would set their conditions.
func (k *Kubelets) GateBy(met func(*corev1.Pod) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.gate = met
}

// meetsGates comes back to a pod that does not, since no change of the cluster tells when it will.
func (k *Kubelets) meetsGates(pod *corev1.Pod) bool {
	k.mu.Lock()
	gate := k.gate
	k.mu.Unlock()
	unmet := func(g corev1.PodReadinessGate) bool { return !HasCondition(pod, g.ConditionType) }
	if !slices.ContainsFunc(pod.Spec.ReadinessGates, unmet) || gate == nil || gate(pod) {
		return true
	}
	k.queue.AddAfter(cache.MetaObjectToName(pod).String(), 100*time.Millisecond)
	return false
}

// ContainersReady is IsReady but for the readiness gates.
func ContainersReady(pod *corev1.Pod) bool { return HasCondition(pod, corev1.ContainersReady) }

// HasCondition reports whether a condition of the pod is true.
func HasCondition(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func (k *Kubelets) newAddress() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lastAddress = k.lastAddress.Next()
	return k.lastAddress.String()
}

// Finish ends the pod's containers with success.
func (k *Kubelets) Finish(ctx context.Context, pod *corev1.Pod) error {
	pod = pod.DeepCopy()
	pod.ResourceVersion = ""
	return k.report(ctx, pod, corev1.PodSucceeded, false)
}

// ReportContainers sets what the pod's status says of its containers, of which it otherwise says nothing.
func (k *Kubelets) ReportContainers(ctx context.Context, pod *corev1.Pod, statuses ...corev1.ContainerStatus) error {
	patch, err := json.Marshal(map[string]any{"status": map[string]any{"containerStatuses": statuses}})
	if err != nil {
		return err
	}
	_, err = k.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func (k *Kubelets) enqueue(pod any) { k.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod)).String()) }

func (k *Kubelets) enqueueAll() {
	for _, key := range k.Pods.GetStore().ListKeys() {
		k.queue.Add(key)
	}
}

func (k *Kubelets) enqueuePodsOn(node any) {
	// Neither call can fail: the informer gave us the node, and the index exists.
	name, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(node)
	keys, _ := k.Pods.GetIndexer().IndexKeys(byNode, name)
	for _, key := range keys {
		k.queue.Add(key)
	}
}

func (k *Kubelets) work(ctx context.Context) {
	for {
		key, closed := k.queue.Get()
		if closed {
			return
		}
		if err := k.sync(ctx, key); err != nil && !apierrors.IsNotFound(err) {
			k.queue.AddRateLimited(key)
		} else {
			k.queue.Forget(key)
		}
		k.queue.Done(key)
	}
}

func (k *Kubelets) sync(ctx context.Context, key string) error {
	item, exists, err := k.Pods.GetStore().GetByKey(key)
	if err != nil || !exists {
		return err
	}
	pod := item.(*corev1.Pod)
	if pod.Spec.NodeName == "" {
		return nil
	}
	node, err := k.node(ctx, pod.Spec.NodeName)
	switch {
	case apierrors.IsNotFound(err):
		return k.remove(ctx, pod)
	case err != nil:
		return err
	case NodeReadiness(node) == corev1.ConditionUnknown:
		// Nobody is there to start or stop anything.
		return k.report(ctx, pod, pod.Status.Phase, false)
	case pod.DeletionTimestamp != nil:
		if !k.isDue(key, pod) {
			return nil
		}
		return k.remove(ctx, pod)
	case IsFinished(pod) || NodeReadiness(node) == corev1.ConditionFalse:
		return k.report(ctx, pod, pod.Status.Phase, false)
	case k.isDue(key, pod):
		return k.report(ctx, pod, corev1.PodRunning, k.passesProbe(pod, node))
	}
	return nil
}

// node asks the API server about a node that the cache lacks, which may be new rather than gone.
func (k *Kubelets) node(ctx context.Context, name string) (*corev1.Node, error) {
	if node, exists, err := k.Nodes.GetStore().GetByKey(name); err == nil && exists {
		return node.(*corev1.Node), nil
	}
	return k.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
}

// isDue reports whether the pod has had its time to start or stop, and comes back to it if not.
func (k *Kubelets) isDue(key string, pod *corev1.Pod) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	t := transition{pod.UID, pod.DeletionTimestamp != nil}
	if _, begun := k.deadlines[t]; !begun {
		delay, annotation := k.startDelay, StartDelayAnnotation
		if t.stopping {
			delay, annotation = k.stopDelay, StopDelayAnnotation
		} else if k.extraStart != nil {
			delay += k.extraStart(pod)
		}
		if own, err := time.ParseDuration(pod.Annotations[annotation]); err == nil {
			delay = own
		}
		k.deadlines[t] = time.Now().Add(delay)
	}
	left := time.Until(k.deadlines[t])
	if left > 0 {
		k.queue.AddAfter(key, left)
	}
	return left <= 0
}

func (k *Kubelets) passesProbe(pod *corev1.Pod, node *corev1.Node) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !slices.ContainsFunc(k.unready, func(rule *func(*corev1.Pod, *corev1.Node) bool) bool { return (*rule)(pod, node) })
}

func (k *Kubelets) remove(ctx context.Context, pod *corev1.Pod) error {
	// The Job controller keeps its finalizer on a pod until the pod has an outcome.
	if len(pod.Finalizers) > 0 && !IsFinished(pod) {
		return k.report(ctx, pod, corev1.PodFailed, false)
	}
	return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{UID: &pod.UID},
	})
}

func (k *Kubelets) report(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, ready bool) error {
	met := map[corev1.PodConditionType]bool{corev1.ContainersReady: ready, corev1.PodReady: ready && k.meetsGates(pod)}
	if pod.Status.Phase == phase && ContainersReady(pod) == ready && IsReady(pod) == met[corev1.PodReady] {
		return nil
	}
	pod, now := pod.DeepCopy(), metav1.Now()
	pod.Status.Phase = phase
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = &now
	}
	if phase == corev1.PodRunning && pod.Status.PodIP == "" {
		pod.Status.PodIP = k.newAddress()
		pod.Status.PodIPs = []corev1.PodIP{{IP: pod.Status.PodIP}}
	}
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		status := corev1.ConditionFalse
		if met[kind] {
			status = corev1.ConditionTrue
		}
		pod.Status.Conditions = append(
			slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }),
			corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: now})
	}
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
