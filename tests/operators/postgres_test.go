package operators

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const (
	// statusPort is where the operator asks a pod for its status. It cannot be set, so each pod gets a loopback address.
	statusPort = "8000"
	// An instance takes so long to start, to be promoted, and to come back as a replica once it is demoted.
	postgresStart, postgresPromotion, postgresRejoin = 2 * time.Second, time.Second, 3 * time.Second
)

// postgres stands in for what runs inside the pods of one CloudNativePG Cluster. It ends the Jobs that make the
// instances, answers the operator's questions, and obeys status.targetPrimary. Every decision is the operator's.
type postgres struct {
	s    *story
	name string

	mu sync.Mutex
	// current and target are the Cluster's primaries. They have differed since switching.
	current, target string
	switching       time.Time
	instances       map[types.UID]*instance
}

type instance struct {
	name, address string
	upAt          time.Time
	gone          bool
}

func (s *story) runPostgres(name string) {
	p := &postgres{s: s, name: name, instances: map[types.UID]*instance{}}
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(s.t.Context(), func(ctx context.Context) {
			if err := p.sync(ctx); err != nil && ctx.Err() == nil {
				s.t.Logf("the stand-in for %s will try again: %v", name, err)
			}
		}, 200*time.Millisecond)
	})
}

func (p *postgres) sync(ctx context.Context) error {
	cluster, err := p.s.client(clusters).Get(ctx, p.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pods, err := p.s.Kube.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: "cnpg.io/cluster=" + p.name})
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current, _, _ = unstructured.NestedString(cluster.Object, "status", "currentPrimary")
	p.target, _, _ = unstructured.NestedString(cluster.Object, "status", "targetPrimary")
	for _, i := range p.instances {
		i.gone = true
	}
	for _, pod := range pods.Items {
		if i := p.instances[pod.UID]; i != nil {
			i.gone = pod.DeletionTimestamp != nil
		}
	}
	if err := p.promote(ctx); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		switch {
		case pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || kube.IsFinished(&pod):
		case pod.Labels["cnpg.io/jobRole"] != "":
			err = p.s.Kubelets.Finish(ctx, &pod)
		default:
			err = p.run(ctx, &pod)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// promote shuts the current primary down, and a moment later has the target take over.
func (p *postgres) promote(ctx context.Context) error {
	if p.current == p.target {
		p.switching = time.Time{}
		return nil
	}
	if p.switching.IsZero() {
		p.switching = time.Now()
	}
	for _, i := range p.instances {
		if i.name == p.current {
			i.upAt = time.Now().Add(postgresRejoin)
		}
	}
	if !p.isUp(p.target) || time.Since(p.switching) < postgresPromotion {
		return nil
	}
	patch := fmt.Appendf(nil, `{"status":{"currentPrimary":%q}}`, p.target)
	if _, err := p.s.client(clusters).Patch(ctx, p.name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	p.current = p.target
	return nil
}

func (p *postgres) isUp(name string) bool {
	for _, i := range p.instances {
		if i.name == name && i.isUp() {
			return true
		}
	}
	return false
}

func (i *instance) isUp() bool { return !i.gone && time.Now().After(i.upAt) }

// run reports a pod's status in the kubelet's stead, so that the pod is never Running without an address.
func (p *postgres) run(ctx context.Context, pod *corev1.Pod) error {
	i := p.instances[pod.UID]
	if i == nil {
		i = &instance{name: pod.Name, upAt: time.Now().Add(postgresStart)}
		if err := p.serve(ctx, i); err != nil {
			return err
		}
		p.instances[pod.UID] = i
	}
	up := i.isUp()
	if pod.Status.Phase == corev1.PodRunning && kube.IsReady(pod) == up {
		return nil
	}
	ready := corev1.ConditionFalse
	if up {
		ready = corev1.ConditionTrue
	}
	patch, err := json.Marshal(lab.Map{"metadata": lab.Map{"uid": pod.UID}, "status": corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: i.address, PodIPs: []corev1.PodIP{{IP: i.address}},
		Conditions: []corev1.PodCondition{
			{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: metav1.Now()},
			{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()},
		},
	}})
	if err != nil {
		return err
	}
	_, err = p.s.Kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// serve gives an instance an address, and answers there until the test ends.
func (p *postgres) serve(ctx context.Context, i *instance) error {
	secret, err := p.s.Kube.CoreV1().Secrets(metav1.NamespaceDefault).Get(ctx, p.name+"-server", metav1.GetOptions{})
	if err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return err
	}
	i.address = fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	listener, err := tls.Listen("tcp", net.JoinHostPort(i.address, statusPort), &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !i.isUp() {
			http.Error(w, "PostgreSQL is down", http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(lab.Map{
			"systemID": "1", "timeLineID": 1, "loadedConfigurationHash": "lab", "executableHash": "lab",
			"currentLsn": "0/1000000", "receivedLsn": "0/1000000", "replayLsn": "0/1000000",
			"isPrimary":           i.name == p.current,
			"isWalReceiverActive": i.name != p.current && p.isUp(p.current),
		})
	})}
	go func() { _ = server.Serve(listener) }()
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return nil
}
