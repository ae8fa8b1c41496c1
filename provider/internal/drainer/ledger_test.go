package drainer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

func TestALedgerOfAnySizeFitsItsLeases(t *testing.T) {
	ctx, d := t.Context(), New(t.Context(), fake.NewClientset(), Caller{})
	w, err := d.openLedger(nil, &snapshot.Live{}, "owner")
	require.NoError(t, err)
	ledger := w.ledger
	ledger.Best, ledger.Restarting, ledger.Zone = map[snapshot.Workload]int{}, map[snapshot.Workload]bool{}, "a"
	workload := func(i int) snapshot.Workload {
		return snapshot.Workload{Kind: snapshot.KindDeployment, Namespace: "shop", Name: fmt.Sprint(strings.Repeat("w", 60), i)}
	}
	for i := range 6000 {
		ledger.Best[workload(i)], ledger.Restarting[workload(i)] = 2, true
	}
	ledger.Version++
	require.NoError(t, w.write(ctx))
	ledger.Best[workload(0)], ledger.Version = 3, ledger.Version+1 // which is on a page by now
	require.NoError(t, w.write(ctx))

	leases, err := d.listLeases(ctx)
	require.NoError(t, err)
	for _, lease := range leases {
		require.NoError(t, validation.ValidateAnnotationsSize(lease.Annotations))
	}
	read, err := d.Ledger(ctx, "owner")
	require.NoError(t, err)
	read.Version = ledger.Version
	require.Equal(t, ledger, read)

	require.NoError(t, d.Forget(ctx, "owner"))
	leases, _ = d.listLeases(ctx)
	require.Empty(t, leases)
}
