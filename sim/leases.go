package sim

import (
	"cmp"
	"context"
	"maps"
	"net/http"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/client-go/kubernetes"
	typed "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// A run renews two Leases every few seconds, which is most of its requests. These do that without encoding anything.
type (
	quickClient struct {
		kubernetes.Interface
		server apiServer
	}
	quickCoordination struct {
		typed.CoordinationV1Interface
		server apiServer
	}
	quickLeases struct {
		typed.LeaseInterface
		server    apiServer
		namespace string
	}
)

func (s apiServer) quicken(client kubernetes.Interface) kubernetes.Interface {
	return quickClient{client, s}
}

func (c quickClient) CoordinationV1() typed.CoordinationV1Interface {
	return quickCoordination{c.Interface.CoordinationV1(), c.server}
}

func (c quickCoordination) Leases(namespace string) typed.LeaseInterface {
	return quickLeases{c.CoordinationV1Interface.Leases(namespace), c.server, namespace}
}

func (l quickLeases) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return l.send(ctx, http.MethodPut, lease.Name, func(stored *coordinationv1.Lease, r Request) (*coordinationv1.Lease, *apierrors.StatusError) {
		if stored == nil {
			return nil, notFound(r)
		}
		return stored, l.server.world.update(stored, lease.DeepCopy(), r)
	})
}

// Apply is server-side apply. A manager's fields go when it leaves them out.
func (l quickLeases) Apply(ctx context.Context, sent *coordinationapply.LeaseApplyConfiguration, o metav1.ApplyOptions) (*coordinationv1.Lease, error) {
	w := l.server.world
	return l.send(ctx, http.MethodPatch, *sent.Name, func(lease *coordinationv1.Lease, _ Request) (*coordinationv1.Lease, *apierrors.StatusError) {
		lease = cmp.Or(lease, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: *sent.Name}})
		before := cmp.Or(w.applied[manager{lease, o.FieldManager}], coordinationapply.Lease("", ""))
		annotations := reapplied(lease.Annotations, before.Annotations, sent.Annotations)
		if err := validation.ValidateAnnotationsSize(annotations); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		lease.Annotations, lease.Labels = annotations, reapplied(lease.Labels, nil, sent.Labels)
		if sent.Spec != nil || before.Spec != nil {
			s := cmp.Or(sent.Spec, coordinationapply.LeaseSpec())
			lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: s.HolderIdentity, LeaseDurationSeconds: s.LeaseDurationSeconds, RenewTime: s.RenewTime}
		}
		w.applied[manager{lease, o.FieldManager}] = sent
		w.put(lease)
		return lease, nil
	})
}

// manager is one that has applied fields to a Lease.
type manager struct {
	lease *coordinationv1.Lease
	name  string
}

func reapplied(has, before, now map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, has)
	for key := range before {
		delete(result, key)
	}
	maps.Copy(result, now)
	return result
}

func (l quickLeases) send(
	ctx context.Context, method, name string, serve func(*coordinationv1.Lease, Request) (*coordinationv1.Lease, *apierrors.StatusError),
) (lease *coordinationv1.Lease, err error) {
	w, r := l.server.world, Request{Method: method, Resource: "leases", Namespace: l.namespace, Name: name}
	var refusal *apierrors.StatusError
	err = l.server.exchange(ctx, r, func() {
		stored, _ := w.table(r.Resource).objects[l.namespace+"/"+name].(*coordinationv1.Lease)
		if refusal = w.refuse(r); refusal == nil {
			lease, refusal = serve(stored, r)
		}
		lease = lease.DeepCopy()
	})
	if err == nil && refusal != nil {
		return nil, refusal
	}
	return lease, err
}
