// Package judge watches a cluster from outside the product, and says what its workloads went through.
package judge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// WorkloadLabel is the pod label that names a workload.
const WorkloadLabel = "app"

// WorkloadAnnotation takes its place on pods whose labels are not the lab's to choose.
const WorkloadAnnotation = "lab/workload"

// A Sample is a workload's number of Ready pods from a moment on. A terminating pod is not Ready.
type Sample struct {
	At    time.Time
	Ready int
}

// A Record is what happened to one workload between a mark and a report.
type Record struct {
	// Timeline starts at the mark, and ends at the report.
	Timeline []Sample
	// Moves counts the pods that were created.
	Moves int
	// Unschedulable counts the pods for which the scheduler, at some point, found no node.
	Unschedulable int
}

// Fewest is the lowest number of Ready pods.
func (r Record) Fewest() int {
	return slices.MinFunc(r.Timeline, func(a, b Sample) int { return a.Ready - b.Ready }).Ready
}

// Ready is the number of Ready pods at the report.
func (r Record) Ready() int { return r.Timeline[len(r.Timeline)-1].Ready }

// Outage is the time with no Ready pod.
func (r Record) Outage() time.Duration { return r.Below(1) }

// Below is the time with fewer than floor Ready pods.
func (r Record) Below(floor int) time.Duration {
	var total time.Duration
	for i, sample := range r.Timeline[:len(r.Timeline)-1] {
		if sample.Ready < floor {
			total += r.Timeline[i+1].At.Sub(sample.At)
		}
	}
	return total
}

// Judge sees every change of every pod.
type Judge struct {
	client kubernetes.Interface

	mu            sync.Mutex
	pods          map[types.UID]*corev1.Pod
	unschedulable map[types.UID]bool
	records       map[string]*Record
}

// New starts to record what the informer of pods sees.
func New(client kubernetes.Interface, pods cache.SharedInformer) (*Judge, error) {
	j := &Judge{client: client, pods: map[types.UID]*corev1.Pod{}, unschedulable: map[types.UID]bool{}, records: map[string]*Record{}}
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { j.observe(nil, asPod(pod)) },
		UpdateFunc: func(before, after any) { j.observe(asPod(before), asPod(after)) },
		DeleteFunc: func(pod any) { j.observe(asPod(pod), nil) },
	})
	return j, err
}

// Mark forgets everything up to now.
func (j *Judge) Mark(ctx context.Context) error {
	if err := j.catchUp(ctx); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, record := range j.records {
		*record = Record{Timeline: []Sample{{time.Now(), record.Ready()}}}
	}
	return nil
}

// Report returns each workload's record since the last mark.
func (j *Judge) Report(ctx context.Context) (map[string]Record, error) {
	if err := j.catchUp(ctx); err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	report := map[string]Record{}
	for workload, record := range j.records {
		closed := *record
		closed.Timeline = append(slices.Clone(record.Timeline), Sample{time.Now(), record.Ready()})
		report[workload] = closed
	}
	return report, nil
}

// Ready is the workload's number of Ready pods, as last seen.
func (j *Judge) Ready(workload string) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	if record := j.records[workload]; record != nil {
		return record.Ready()
	}
	return 0
}

// Leftovers describes every mark that a roll may set in the cluster, and must not leave.
func (j *Judge) Leftovers(ctx context.Context) ([]string, error) {
	nodes, err := j.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	pods, err := j.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	leases, err := j.client.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=eksroll"})
	if err != nil {
		return nil, err
	}
	var found []string
	for _, lease := range leases.Items {
		found = append(found, "there is a Lease "+lease.Name)
	}
	inspect := func(kind string, meta metav1.ObjectMeta, keys ...string) {
		for _, key := range slices.AppendSeq(slices.AppendSeq(keys, maps.Keys(meta.Labels)), maps.Keys(meta.Annotations)) {
			if strings.Contains(key, "eksroll") || key == corev1.LabelNodeExcludeBalancers || strings.HasSuffix(key, "/scale-down-disabled") {
				found = append(found, fmt.Sprintf("%s %s has %s", kind, meta.Name, key))
			}
		}
	}
	for _, node := range nodes.Items {
		if node.Spec.Unschedulable {
			found = append(found, fmt.Sprintf("node %s is cordoned", node.Name))
		}
		var taints []string
		for _, taint := range node.Spec.Taints {
			taints = append(taints, taint.Key)
		}
		inspect("node", node.ObjectMeta, taints...)
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			inspect("pod", pod.ObjectMeta)
		}
	}
	slices.Sort(found)
	return found, nil
}

func (j *Judge) observe(before, after *corev1.Pod) {
	j.mu.Lock()
	defer j.mu.Unlock()
	changes := map[*Record]int{}
	if before != nil {
		delete(j.pods, before.UID)
		if kube.IsServing(before) {
			changes[j.recordOf(before)]--
		}
	}
	if after != nil {
		j.pods[after.UID] = after
		record := j.recordOf(after)
		if kube.IsServing(after) {
			changes[record]++
		}
		if before == nil || before.UID != after.UID {
			record.Moves++
		}
		if isUnschedulable(after) && !j.unschedulable[after.UID] {
			j.unschedulable[after.UID] = true
			record.Unschedulable++
		}
	}
	for record, change := range changes {
		if change != 0 {
			record.Timeline = append(record.Timeline, Sample{time.Now(), record.Ready() + change})
		}
	}
}

func (j *Judge) recordOf(pod *corev1.Pod) *Record {
	workload := cmp.Or(pod.Annotations[WorkloadAnnotation], pod.Labels[WorkloadLabel])
	if j.records[workload] == nil {
		j.records[workload] = &Record{Timeline: []Sample{{At: time.Now()}}}
	}
	return j.records[workload]
}

// catchUp waits until the watch has delivered all that the API server knows now.
func (j *Judge) catchUp(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		live, err := j.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		for _, pod := range live.Items {
			seen := j.pods[pod.UID]
			if seen == nil {
				return false, nil
			}
			if order, err := resourceversion.CompareResourceVersion(seen.ResourceVersion, pod.ResourceVersion); err != nil || order < 0 {
				return false, err
			}
		}
		return len(j.pods) == len(live.Items), nil
	})
}

func isUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

func asPod(event any) *corev1.Pod {
	if missed, wasMissed := event.(cache.DeletedFinalStateUnknown); wasMissed {
		event = missed.Obj
	}
	return event.(*corev1.Pod)
}
