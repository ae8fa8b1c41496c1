package drainer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// A roll's Lease is the roll as the cluster sees it. These names are part of the state format.
const (
	leaseNamespace   = metav1.NamespaceSystem
	leasePrefix      = "eksroll-"
	pageInfix        = "-page-"
	ledgerAnnotation = "eksroll.io/ledger"
	managedByLabel   = "app.kubernetes.io/managed-by"
)

func leasePermissions() (needed []kube.Permission) {
	for _, verb := range []string{"get", "list", "create", "update", "patch", "delete"} {
		needed = append(needed, kube.Permission{Verb: verb, Group: coordinationv1.GroupName, Resource: "leases", Namespace: leaseNamespace})
	}
	return needed
}

// rollLease is to be applied, which creates the Lease if there is none.
func rollLease(owner string) *coordinationapply.LeaseApplyConfiguration {
	return coordinationapply.Lease(leasePrefix+owner, leaseNamespace).WithLabels(map[string]string{managedByLabel: "eksroll"})
}

// listLeases returns those of every roll in the cluster.
func (d *Drainer) listLeases(ctx context.Context) (leases []coordinationv1.Lease, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) error {
		list, err := d.client.CoordinationV1().Leases(leaseNamespace).List(ctx, metav1.ListOptions{LabelSelector: managedByLabel + "=eksroll"})
		if err == nil {
			leases = list.Items
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing the Leases in %s: %w", leaseNamespace, err)
	}
	return leases, nil
}

// belongsTo reports whether a Lease is an owner's own, or a page of its ledger.
func belongsTo(lease coordinationv1.Lease, owner string) bool {
	return lease.Name == leasePrefix+owner || strings.HasPrefix(lease.Name, leasePrefix+owner+pageInfix)
}

// Rest is Forget for a roll that was taken back, and still has its new group. It leaves a Lease that says so, with no ledger.
func (d *Drainer) Rest(ctx context.Context, owner string, why report.Status) error {
	d.mu.Lock()
	h := d.heartbeats[owner]
	d.mu.Unlock()
	err := d.Forget(ctx, owner)
	if h != nil {
		h.signOff(ctx, &report.Stop{Status: why, RolledBack: true})
	}
	return err
}

// Forget deletes the Leases of a roll that is over. It writes nothing if there was no roll.
func (d *Drainer) Forget(ctx context.Context, owner string) error {
	if h := d.silence(owner); h != nil && h.roll.Stage.Moves() {
		events := d.recordEvents(h.roll, nil)
		defer events.flush()
		events.ended()
	}
	leases, err := d.listLeases(ctx)
	for _, lease := range leases {
		if belongsTo(lease, owner) {
			err = errors.Join(err, kube.Retry(ctx, func(ctx context.Context) error {
				return ignoreGone(d.client.CoordinationV1().Leases(leaseNamespace).Delete(ctx, lease.Name, metav1.DeleteOptions{}))
			}))
		}
	}
	return err
}
