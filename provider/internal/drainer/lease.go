package drainer

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/eksroll/pulumi-eksroll/provider/internal/blocking"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// A roll's Lease is the roll as the cluster sees it. These names are part of the state format.
const (
	leaseNamespace   = metav1.NamespaceSystem
	leasePrefix      = "eksroll-"
	ledgerAnnotation = "eksroll.io/ledger"
	managedByLabel   = "app.kubernetes.io/managed-by"
)

// ledgerInterval is the most of a soak that a kill -9 can lose.
const ledgerInterval = 30 * time.Second

func leasePermissions() (needed []kube.Permission) {
	for _, verb := range []string{"get", "create", "update", "patch", "delete"} {
		needed = append(needed, kube.Permission{Verb: verb, Group: coordinationv1.GroupName, Resource: "leases", Namespace: leaseNamespace})
	}
	return needed
}

// rollLease is to be applied, which creates the Lease if there is none.
func rollLease(owner string) *coordinationapply.LeaseApplyConfiguration {
	return coordinationapply.Lease(leasePrefix+owner, leaseNamespace).WithLabels(map[string]string{managedByLabel: "eksroll"})
}

// Ledger reads what a component's roll has moved so far. It is empty if there is no roll.
func (d *Drainer) Ledger(ctx context.Context, owner string) (*drain.Ledger, error) {
	ledger := &drain.Ledger{}
	err := kube.Retry(ctx, func(ctx context.Context) error {
		lease, err := d.client.CoordinationV1().Leases(leaseNamespace).Get(ctx, leasePrefix+owner, metav1.GetOptions{})
		if err != nil || lease.Annotations[ledgerAnnotation] == "" {
			return ignoreGone(err)
		}
		return json.Unmarshal([]byte(lease.Annotations[ledgerAnnotation]), ledger)
	})
	if err != nil {
		return nil, fmt.Errorf("reading the Lease %s/%s%s: %w", leaseNamespace, leasePrefix, owner, err)
	}
	return ledger, nil
}

// Forget deletes the Lease of a roll that is over. It writes nothing if there was no roll.
func (d *Drainer) Forget(ctx context.Context, owner string) error {
	if h := d.silence(owner); h != nil && h.roll.Policy().Moves {
		events := d.recordEvents(h.roll, nil)
		defer events.flush()
		events.ended()
	}
	leases := d.client.CoordinationV1().Leases(leaseNamespace)
	return kube.Retry(ctx, func(ctx context.Context) error {
		if _, err := leases.Get(ctx, leasePrefix+owner, metav1.GetOptions{}); err != nil {
			return ignoreGone(err)
		}
		return ignoreGone(leases.Delete(ctx, leasePrefix+owner, metav1.DeleteOptions{}))
	})
}

// leaseWriter keeps a Lease up with a ledger, which the snapshot's lock guards.
type leaseWriter struct {
	client kubernetes.Interface
	live   *snapshot.Live
	owner  string
	ledger *drain.Ledger

	mu blocking.Mutex
	// written is the version of the ledger that the Lease holds.
	written int
}

// write does nothing if there is no news. Callers that arrive together share one request.
func (w *leaseWriter) write(ctx context.Context) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var version int
	var text []byte
	w.live.Read(func(*snapshot.Cluster) {
		version = w.ledger.Version
		if version != w.written {
			text, err = json.Marshal(w.ledger)
		}
	})
	if text == nil {
		return err
	}
	lease := rollLease(w.owner).WithAnnotations(map[string]string{ledgerAnnotation: string(text)})
	if _, err := w.client.CoordinationV1().Leases(leaseNamespace).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "eksroll", Force: true}); err != nil {
		return fmt.Errorf("writing the Lease %s/%s: %w", leaseNamespace, *lease.Name, err)
	}
	w.written = version
	return nil
}
