package drainer

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

type object = map[string]any

func answer(code int, body object) *http.Response {
	text, _ := json.Marshal(body)
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(bytes.NewReader(text))}
}

// webPod is one of the Deployment shop/web.
func webPod() *snapshot.Pod {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: snapshot.KindReplicaSet, Name: "web-5d4f", Controller: new(true)}
	return snapshot.NewPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web-0", UID: "web-0", OwnerReferences: []metav1.OwnerReference{owner},
			Labels: map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "5d4f"},
		},
		Spec: corev1.PodSpec{NodeName: "old-0"},
	})
}
