package main

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/cert"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const loopback = "127.0.0.1"

// standInForWebhooks points every webhook at a server on loopback, which allows everything while the webhook's Service has a Ready pod.
func standInForWebhooks(t lab.T, l *lab.Lab, objects []manifest) {
	for _, m := range objects {
		webhooks, _ := m.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			fields, _ := webhook.(map[string]any)
			config, _ := fields["clientConfig"].(map[string]any)
			if config == nil {
				continue // the API server refuses it
			}
			var ca []byte
			if reference, ok := config["service"].(map[string]any); ok {
				ca = standInForService(t, l, reference, objects)
			} else {
				var server *httptest.Server
				server, ca = serveWebhook(t, loopback, func() bool { return true })
				config["url"] = server.URL
			}
			config["caBundle"] = base64.StdEncoding.EncodeToString(ca)
		}
	}
}

// standInForService keeps the webhook's reference to its Service, and that Service's selector, since eksroll reads both.
func standInForService(t lab.T, l *lab.Lab, reference map[string]any, objects []manifest) (ca []byte) {
	i := slices.IndexFunc(objects, func(m manifest) bool {
		return m.GetKind() == "Service" && m.GetNamespace() == reference["namespace"] && m.GetName() == reference["name"]
	})
	if i < 0 {
		t.Fatalf("a webhook calls the Service %v/%v, which is in no manifest", reference["namespace"], reference["name"])
	}
	service := objects[i]
	selector, _, err := unstructured.NestedStringMap(service.Object, "spec", "selector")
	check(t, err)
	serves := func(pod *corev1.Pod) bool {
		return pod.Namespace == service.GetNamespace() && kube.IsServing(pod) && labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels))
	}
	server, ca := serveWebhook(t, service.GetName()+"."+service.GetNamespace()+".svc", func() bool { return len(podsWhere(l, serves)) > 0 })

	// The lab has no Service network. An external name leads the API server to loopback.
	service.Object["spec"] = map[string]any{"type": string(corev1.ServiceTypeExternalName), "externalName": loopback}
	check(t, unstructured.SetNestedStringMap(service.Object, selector, "spec", "selector"))
	reference["port"] = int64(server.Listener.Addr().(*net.TCPAddr).Port)
	return ca
}

func serveWebhook(t lab.T, host string, isUp func() bool) (server *httptest.Server, ca []byte) {
	ca, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	check(t, err)
	certificate, err := tls.X509KeyPair(ca, key)
	check(t, err)
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil || !isUp() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, ca
}
