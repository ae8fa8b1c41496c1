package drainer

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// flushTimeout is all that a roll ever waits for its events.
const flushTimeout = 2 * time.Second

// events tell someone who has only kubectl who cordoned a node, and why a pod moved. To fail at that stops nothing.
type events struct {
	record.EventSink
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	// why ends every message.
	why  string
	roll drain.Roll
	// log is nil outside a drain.
	log report.Log

	unsent  atomic.Int64
	refused *atomic.Bool
}

func (d *Drainer) recordEvents(roll drain.Roll, log report.Log) *events {
	e := &events{
		EventSink: &typedcorev1.EventSinkImpl{Interface: d.client.CoreV1().Events("")}, roll: roll, log: log, refused: &d.eventsRefused,
		// Each pod moves once, so the spam filter would only drop news.
		broadcaster: record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: math.MaxInt32, LRUCacheSize: 256})),
	}
	e.broadcaster.StartRecordingToSink(e)
	e.recorder = e.broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "eksroll"})
	e.why = "Pulumi (" + d.run.String() + ")"
	if len(roll.All()) > 0 {
		e.why += " is " + describe(roll)
	}
	return e
}

func describe(roll drain.Roll) string {
	switch old := strings.Join(roll.OldNames(), " and "); {
	case roll.Back && len(roll.Old) == 0:
		return "moving pods back to node group " + roll.New.Name
	case roll.Shrinks:
		return "shrinking node group " + old
	case roll.New == nil:
		return "deleting node group " + old
	case roll.Back:
		return fmt.Sprintf("rolling back from node group %s to %s", old, roll.New.Name)
	default:
		return fmt.Sprintf("replacing node group %s with %s", old, roll.New.Name)
	}
}

// began and ended tell the roll's Lease.
func (e *events) began() {
	if e.roll.Back {
		e.record(e.lease(), corev1.EventTypeWarning, "RollbackStarted", "The pods go back")
	} else {
		e.record(e.lease(), corev1.EventTypeNormal, "RollStarted", "The roll begins, or goes on")
	}
}

func (e *events) ended() {
	if e.roll.Back {
		e.record(e.lease(), corev1.EventTypeWarning, "RolledBack", "The pods are back")
	} else {
		e.record(e.lease(), corev1.EventTypeNormal, "RollFinished", "The old nodes are drained")
	}
}

func (e *events) lease() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease", Namespace: leaseNamespace, Name: leasePrefix + e.roll.Owner}
}

func (e *events) marked(mark drain.Mark) {
	switch node := nodeReference(mark.Node); {
	case mark.Cordon == snapshot.CordonedByRoll:
		e.record(node, corev1.EventTypeNormal, "Cordoned", "Cordoned by eksroll")
	case mark.Turn != nil && mark.Turn.Over:
		e.record(node, corev1.EventTypeNormal, "Drained", "Drained by eksroll")
	}
}

// moved tells the workload, which outlasts the pod. An operator's object is not known to us, so there the pod is told.
func (e *events) moved(c *snapshot.Cluster, move drain.Move) {
	p := move.Pod
	about := &corev1.ObjectReference{APIVersion: "v1", Kind: snapshot.KindPod, Namespace: p.Namespace, Name: p.Name, UID: p.UID}
	if owner := c.Controllers[p.Workload]; owner != nil && p.Workload.Watched() {
		about = &corev1.ObjectReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: p.Workload.Kind, Namespace: p.Namespace, Name: owner.Name, UID: owner.UID}
	}
	if verb := map[drain.How]string{drain.Evict: "Evicted", drain.Delete: "Deleted"}[move.How]; verb != "" {
		e.record(about, corev1.EventTypeNormal, "PodMoved", fmt.Sprintf("%s pod %s from node %s", verb, p.Name, p.NodeName))
	}
}

// stopped tells the nodes that stay cordoned with their pods on them.
func (e *events) stopped(c *snapshot.Cluster, stop *report.Stop) {
	kind, reason := corev1.EventTypeWarning, "RollStopped"
	if stop.Outcome() == report.Paused {
		kind, reason = corev1.EventTypeNormal, "RollPaused"
	}
	if stop.Barrier.Cause == report.NoNodeStays {
		return
	}
	why := strings.TrimSuffix(stop.Why+"; "+stop.Blocker(), "; ")
	e.record(e.lease(), kind, reason, "The roll "+why)
	for _, n := range e.roll.OldNodes(c) {
		if n.Leaving {
			e.record(nodeReference(n.Name), kind, reason, "Stays cordoned: the roll "+why)
		}
	}
}

// nodeReference has the name for a UID, as the kubelet's has, which is how kubectl looks a node's events up.
func nodeReference(name string) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: types.UID(name)}
}

func (e *events) record(about *corev1.ObjectReference, kind, reason, what string) {
	if !e.refused.Load() {
		e.unsent.Add(1)
		e.recorder.Event(about, kind, reason, what+". "+e.why+".")
	}
}

func (e *events) Create(event *corev1.Event) (*corev1.Event, error) {
	return e.send(func() (*corev1.Event, error) { return e.EventSink.Create(event) })
}

func (e *events) Patch(event *corev1.Event, change []byte) (*corev1.Event, error) {
	return e.send(func() (*corev1.Event, error) { return e.EventSink.Patch(event, change) })
}

func (e *events) send(request func() (*corev1.Event, error)) (*corev1.Event, error) {
	defer e.unsent.Add(-1)
	event, err := request()
	denied := apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if denied && e.log != nil && !e.refused.Swap(true) {
		e.log.Warning(report.EventsRefused)
	}
	return event, err
}

// flush is needed because the broadcaster drops what it has not sent, and the plugin may end next.
func (e *events) flush() {
	_ = wait.PollUntilContextTimeout(context.Background(), 10*time.Millisecond, flushTimeout, true,
		func(context.Context) (bool, error) { return e.unsent.Load() <= 0, nil })
	e.broadcaster.Shutdown()
}
