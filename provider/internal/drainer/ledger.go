package drainer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/eksroll/pulumi-eksroll/provider/internal/blocking"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// An object's annotations may hold 256 KiB. So a ledger that outgrows its roll's Lease sheds pages, each to a Lease of its own.
// A page is written once. What changes after that goes into the roll's Lease again, or a later page, which count before it.

const (
	pageBytes = 96 << 10
	// ledgerInterval is the most of a soak that a kill -9 can lose.
	ledgerInterval = 30 * time.Second
)

// leaseWriter keeps the Leases up with a ledger, which the snapshot's lock guards.
type leaseWriter struct {
	client kubernetes.Interface
	live   *snapshot.Live
	owner  string
	ledger *drain.Ledger

	mu blocking.Mutex
	// written is the version of the ledger that the Leases hold.
	written int
	// paged holds the best of each workload as the pages have it.
	paged map[snapshot.Workload]int
	pages int
}

// Ledger reads what a component's roll has moved so far. It is empty if there is no roll.
func (d *Drainer) Ledger(ctx context.Context, owner string) (*drain.Ledger, error) {
	leases, err := d.listLeases(ctx)
	if err != nil {
		return nil, err
	}
	w, err := d.openLedger(leases, nil, owner)
	if err != nil {
		return nil, err
	}
	return w.ledger, nil
}

func (d *Drainer) openLedger(leases []coordinationv1.Lease, live *snapshot.Live, owner string) (w *leaseWriter, err error) {
	w = &leaseWriter{client: d.client, live: live, owner: owner, ledger: &drain.Ledger{}}
	find := func(name string) int {
		return slices.IndexFunc(leases, func(l coordinationv1.Lease) bool { return l.Name == leasePrefix+name })
	}
	for ; find(w.nextPage()) >= 0; w.pages++ {
		if err := readInto(w.ledger, leases[find(w.nextPage())]); err != nil {
			return nil, err
		}
	}
	w.paged = map[snapshot.Workload]int{}
	maps.Copy(w.paged, w.ledger.Best)
	if i := find(owner); i >= 0 {
		err = readInto(w.ledger, leases[i])
		if !metav1.HasAnnotation(leases[i].ObjectMeta, snapshot.RequestAnnotation) { // somebody has lifted it
			w.ledger.Hold = drain.Request{}
		}
	}
	return w, err
}

func readInto(ledger *drain.Ledger, lease coordinationv1.Lease) error {
	if text := lease.Annotations[ledgerAnnotation]; text != "" {
		if err := json.Unmarshal([]byte(text), ledger); err != nil {
			return fmt.Errorf("reading the Lease %s/%s: %w", leaseNamespace, lease.Name, err)
		}
	}
	return nil
}

func (w *leaseWriter) nextPage() string { return w.owner + pageInfix + strconv.Itoa(w.pages+1) }

// write does nothing if there is no news. Callers that arrive together share one request.
func (w *leaseWriter) write(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		var version int
		var part *drain.Ledger
		var isPage bool
		var text []byte
		var err error
		w.live.Locked(func(*snapshot.Cluster) {
			if version = w.ledger.Version; version != w.written {
				part, isPage = w.nextPart()
				text, err = json.Marshal(part)
			}
		})
		if text == nil {
			return err
		}
		name, annotations := w.owner, map[string]string{ledgerAnnotation: string(text)}
		if isPage {
			name = w.nextPage()
		} else if part.Hold.Node != "" {
			annotations[snapshot.RequestAnnotation] = snapshot.HoldRequest
		}
		lease, options := rollLease(name).WithAnnotations(annotations), metav1.ApplyOptions{FieldManager: "eksroll", Force: true}
		if _, err := w.client.CoordinationV1().Leases(leaseNamespace).Apply(ctx, lease, options); err != nil {
			return fmt.Errorf("writing the Lease %s/%s: %w", leaseNamespace, *lease.Name, err)
		}
		if !isPage {
			w.written = version
			return nil
		}
		w.pages++
		maps.Copy(w.paged, part.Best)
	}
}

// nextPart returns a page while the workloads that are on none would fill one, and after that the ledger's head.
func (w *leaseWriter) nextPart() (part *drain.Ledger, isPage bool) {
	var workloads []snapshot.Workload
	var size int
	for _, workload := range w.ledger.Workloads() {
		if best, paged := w.paged[workload]; paged && best == w.ledger.Best[workload] {
			continue
		}
		workloads = append(workloads, workload)
		entries, _ := json.Marshal(w.ledger.Page([]snapshot.Workload{workload})) // of text and numbers
		if size += len(entries); size > pageBytes {
			return w.ledger.Page(workloads), true
		}
	}
	return w.ledger.Head(workloads), false
}
