package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// serveObject answers a request about one object.
func (w *World) serveObject(t *table, r Request) (object, *apierrors.StatusError) {
	stored := t.objects[r.Namespace+"/"+r.Name]
	switch {
	case r.Method == http.MethodPost && r.Subresource == "":
		return w.create(t, r)
	case stored == nil:
		return nil, notFound(r)
	case r.Method == http.MethodGet:
		return stored, nil
	case r.Subresource == "eviction":
		return stored, w.evict(w.podOf(stored), decode(r, &policyv1.Eviction{}).DeleteOptions, r)
	case r.Method == http.MethodDelete:
		return stored, w.deleteObject(stored, decode(r, &metav1.DeleteOptions{}), r)
	case r.Method == http.MethodPut:
		return stored, w.update(stored, decode(r, t.blank()), r)
	}
	text, patched := must(json.Marshal(stored)), t.blank()
	var err error
	switch types.PatchType(r.contentType) {
	case types.JSONPatchType:
		text, err = must(jsonpatch.DecodePatch(r.body)).Apply(text)
	case types.StrategicMergePatchType:
		text, err = strategicpatch.StrategicMergePatch(text, r.body, patched)
	default:
		text, err = jsonpatch.MergePatch(text, r.body)
	}
	if err != nil {
		return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, r.Method, schema.GroupResource{}, "", err.Error(), 0, false)
	}
	return stored, w.update(stored, must(patched, json.Unmarshal(text, patched)), r)
}

func decode[T runtime.Object](r Request, into T) T {
	if len(r.body) > 0 {
		must(into, runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), r.body, into))
	}
	return into
}

func (w *World) create(t *table, r Request) (object, *apierrors.StatusError) {
	o := decode(r, t.blank())
	o.SetNamespace(r.Namespace)
	if p, ok := o.(*corev1.Pod); ok {
		if err := w.admit(p); err != nil {
			return nil, apierrors.NewForbidden(corev1.Resource("pods"), p.Name, err)
		}
	}
	if t.objects[keyOf(o)] != nil {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{Resource: r.Resource}, o.GetName())
	}
	if err := validate(o); err != nil || r.query.Has("dryRun") {
		return o, err
	}
	w.put(o)
	return o, nil
}

func validate(o object) *apierrors.StatusError {
	if err := validation.ValidateAnnotationsSize(o.GetAnnotations()); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}

func (w *World) update(stored, next object, r Request) *apierrors.StatusError {
	if next.GetResourceVersion() != stored.GetResourceVersion() || cmp.Or(next.GetUID(), stored.GetUID()) != stored.GetUID() {
		return conflict(r)
	}
	if p, ok := stored.(*corev1.Pod); ok && w.podOf(p).workload.RefusesSurge && !maps.Equal(p.Labels, next.GetLabels()) {
		return apierrors.NewForbidden(corev1.Resource("pods"), p.Name, errors.New(`admission webhook "labels.example.com" denied the request`))
	}
	if err := validate(next); err != nil || r.query.Has("dryRun") {
		return err
	}
	switch before := stored.(type) {
	case *corev1.Pod:
		if p := w.podOf(before); p.inReplicaSet() && next.GetLabels()[hashLabel] == "" {
			w.judge.surged(p, r.run)
		}
	case *corev1.Node:
		if cordoned := next.(*corev1.Node).Spec.Unschedulable; cordoned != before.Spec.Unschedulable {
			w.note("%s %s", map[bool]string{true: "cordons", false: "uncordons"}[cordoned], before.Name)
			r.run.firstCordon = cmp.Or(r.run.firstCordon, time.Now())
		}
	}
	reflect.ValueOf(stored).Elem().Set(reflect.ValueOf(next).Elem())
	w.put(stored)
	return nil
}

func (w *World) deleteObject(stored object, options *metav1.DeleteOptions, r Request) *apierrors.StatusError {
	if !meetsPreconditions(stored, options) {
		return conflict(r)
	}
	if _, ok := stored.(*corev1.Pod); ok {
		w.takePod(w.podOf(stored), "deletes", r.run)
	} else {
		w.remove(stored)
	}
	return nil
}

func meetsPreconditions(o object, options *metav1.DeleteOptions) bool {
	if options == nil || options.Preconditions == nil {
		return true
	}
	uid, version := options.Preconditions.UID, options.Preconditions.ResourceVersion
	return (uid == nil || *uid == o.GetUID()) && (version == nil || *version == o.GetResourceVersion())
}
