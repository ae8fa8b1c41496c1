// Package kube is the Kubernetes half of the lab: a real control plane, simulated kubelets, and a
// front door whose faults a test controls.
package kube

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/eksroll/pulumi-eksroll/tests/lab/internal/proc"
)

// The controllers that bear on a drain. The rest only cost CPU.
var controllers = []string{
	"deployment", "replicaset", "replicationcontroller", "daemonset", "statefulset", "job", "disruption",
	"garbagecollector", "namespace", "podgc", "nodelifecycle", "taint-eviction-controller",
	"persistentvolume-binder", "pvc-protection", "pv-protection", "clusterrole-aggregation",
}

// ControlPlane is etcd, the API server, the controller manager and the scheduler, on loopback.
type ControlPlane struct {
	// Client and Config are a cluster admin's, straight to the API server.
	Client kubernetes.Interface
	Config *rest.Config
	// Kubeconfig is the path of the same credentials.
	Kubeconfig string
	// CA is the PEM certificate that both the API server and its Front present.
	CA []byte

	bin, dir    string
	certificate tls.Certificate
	processes   []*proc.Process
	// etcd is its URL, and emptyAt its revision before anything used the cluster.
	etcd    string
	emptyAt int64
}

// Config says how to run a control plane.
type Config struct {
	// Bin holds the binaries, and Dir takes their data and logs.
	Bin, Dir string
	// TokenWebhook is asked about the bearer tokens that the API server does not know.
	TokenWebhook string
	// Controllers are run besides the usual ones.
	Controllers []string
	// Small does without the API server's watch cache, which a few hundred objects do not need. An idle control plane then uses a fifth of the CPU.
	Small bool
}

// StartControlPlane returns once the API server answers.
func StartControlPlane(ctx context.Context, config Config) (*ControlPlane, error) {
	var err error
	// Another process can take a port between its choice and its use.
	for attempt := range 3 {
		c := &ControlPlane{bin: config.Bin, dir: filepath.Join(config.Dir, fmt.Sprint(attempt))}
		if err = c.start(ctx, config); err == nil {
			return c, nil
		}
		c.Stop()
	}
	return nil, err
}

// Stop ends every process.
func (c *ControlPlane) Stop() {
	for _, p := range slices.Backward(c.processes) {
		p.Stop()
	}
}

// KubeconfigFor renders a kubeconfig that reaches server as user, or as the admin if user is empty.
func (c *ControlPlane) KubeconfigFor(server, user string) ([]byte, error) {
	return kubeconfig(
		&clientcmdapi.Cluster{Server: server, CertificateAuthorityData: c.CA},
		&clientcmdapi.AuthInfo{Token: c.Config.BearerToken, Impersonate: user})
}

func (c *ControlPlane) start(ctx context.Context, config Config) error {
	ports, err := proc.FreePorts(3)
	if err != nil {
		return err
	}
	etcd, peer := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	c.etcd = etcd
	if err := c.writeCredentials("https://127.0.0.1:"+ports[2], config.TokenWebhook); err != nil {
		return err
	}
	// This etcd cannot report progress on request, and without reports a cached watch of a quiet resource times out.
	progress := "1s"
	if config.Small {
		progress = "10m"
	}
	if err := c.run("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=error",
		"--heartbeat-interval=100", "--election-timeout=500",
		"--experimental-watch-progress-notify-interval="+progress,
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls="+peer,
		"--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer); err != nil {
		return err
	}
	if err := c.run("kube-apiserver", "--etcd-servers="+etcd, "--secure-port="+ports[2],
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--cert-dir=.",
		"--service-account-key-file=tls.crt", "--service-account-signing-key-file=tls.key",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.100.0.0/16",
		"--authorization-mode=RBAC", "--token-auth-file=tokens.csv",
		"--authentication-token-webhook-config-file=webhook.yaml", "--authentication-token-webhook-version=v1",
		"--allow-privileged", "--disable-admission-plugins=ServiceAccount", "--enable-priority-and-fairness=false",
		"--max-requests-inflight=0", "--max-mutating-requests-inflight=0", "--profiling=false", "--watch-cache="+strconv.FormatBool(!config.Small)); err != nil {
		return err
	}
	if err := c.awaitAPIServer(ctx); err != nil {
		return err
	}
	if c.emptyAt, _, err = c.keysCreatedAfter(ctx, math.MaxInt32); err != nil {
		return err
	}

	common := []string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=2000", "--kube-api-burst=4000"}
	if err := c.run("kube-scheduler", common...); err != nil {
		return err
	}
	// The long grace period spares the kubelets their heartbeats.
	return c.run("kube-controller-manager", append(common, "--controllers="+strings.Join(slices.Concat(controllers, config.Controllers), ","),
		"--pvclaimbinder-sync-period=1s", "--node-monitor-grace-period=24h", "--node-startup-grace-period=24h")...)
}

func (c *ControlPlane) run(name string, args ...string) error {
	cmd := exec.Command(filepath.Join(c.bin, name), args...)
	cmd.Dir = c.dir
	cmd.Env = []string{"GOGC=200"}
	p, err := proc.StartLogged(cmd, filepath.Join(c.dir, name+".log"))
	if err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	c.processes = append(c.processes, p)
	return nil
}

func (c *ControlPlane) awaitAPIServer(ctx context.Context) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		if slices.ContainsFunc(c.processes, (*proc.Process).Exited) {
			return false, errors.New("it or etcd exited")
		}
		// A stranger that took the port may never answer.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() != nil {
			return false, nil
		}
		_, err := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the API server: %w\n%s\n%s", err,
			proc.Tail(filepath.Join(c.dir, "etcd.log")), proc.Tail(filepath.Join(c.dir, "kube-apiserver.log")))
	}
	return nil
}

func (c *ControlPlane) writeCredentials(server, tokenWebhook string) error {
	certificate, key, err := selfSigned()
	if err != nil {
		return err
	}
	if c.certificate, err = tls.X509KeyPair(certificate, key); err != nil {
		return err
	}
	c.CA = certificate
	c.Kubeconfig = filepath.Join(c.dir, "admin.yaml")
	c.Config = &rest.Config{
		Host: server, BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{CAData: c.CA},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	admin, err := c.KubeconfigFor(server, "")
	if err != nil {
		return err
	}
	webhook, err := kubeconfig(&clientcmdapi.Cluster{Server: tokenWebhook}, &clientcmdapi.AuthInfo{})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"tls.crt": certificate, "tls.key": key, "admin.yaml": admin, "webhook.yaml": webhook,
		"tokens.csv": []byte(c.Config.BearerToken + ",lab,lab,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(c.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func kubeconfig(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": user},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	})
}

func selfSigned() (certificatePEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kubernetes"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(0, 1, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:        true, BasicConstraintsValid: true,
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER}),
		pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}), nil
}
