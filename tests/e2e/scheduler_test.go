package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

var placements = flag.Int("placements", 100, "how many pods TestTheFitCheckOnRandomClusters puts to the scheduler")

const podsPerCluster = 25

// A pod on a cordoned node is put to the fit check, and then really replaced. The scheduler must agree.
func TestTheFitCheckOnRandomClusters(t *testing.T) {
	t.Parallel()
	d := &differential{t: t, client: lab.NewControlPlane(t), objects: map[string]runtime.Object{}, ask: startFitCheck(t)}
	d.addNamespacesAndVolumes()
	for cluster := *firstSeed; d.fits+d.misfits < *placements; cluster++ {
		c := d.randomCluster(cluster)
		for range podsPerCluster {
			if d.fits+d.misfits < *placements {
				c.replaceAPod()
			}
		}
		c.clear()
	}
	t.Logf("%d placements: %d fit and %d do not, %d of those for a host name label; %d false fits, %d false misfits, %d asked twice",
		d.fits+d.misfits, d.fits, d.misfits, d.unlabellings, d.falseFits, d.falseMisfits, d.repeats)
	require.Greater(t, min(d.fits, d.misfits), *placements/5, "the clusters are too easy or too hard to prove much")
}

type differential struct {
	t      *testing.T
	client kubernetes.Interface
	ask    func(question any) fitAnswer
	// objects is the cluster, as the API server has answered our writes.
	objects map[string]runtime.Object

	fits, misfits, unlabellings, falseFits, falseMisfits, repeats int
}

type fitAnswer struct {
	Reason  string
	Unlabel []string
}

func startFitCheck(t *testing.T) func(question any) fitAnswer {
	binary := filepath.Join(t.TempDir(), "fitcheck")
	output, err := exec.Command("go", "build", "-C", "../..", "-o", binary, "./provider/cmd/fitcheck").CombinedOutput()
	require.NoError(t, err, "%s", output)

	cmd := exec.CommandContext(t.Context(), binary)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	questions, answers := json.NewEncoder(in), json.NewDecoder(out)
	return func(question any) (a fitAnswer) {
		require.NoError(t, questions.Encode(question))
		require.NoError(t, answers.Decode(&a))
		return a
	}
}

func objectKey(o runtime.Object) string { return fmt.Sprintf("%T %s", o, o.(metav1.Object).GetName()) }

// keep records what a write returned.
func (d *differential) keep(o runtime.Object, err error) {
	d.t.Helper()
	require.NoError(d.t, err)
	kinds, _, err := scheme.Scheme.ObjectKinds(o)
	require.NoError(d.t, err)
	o.GetObjectKind().SetGroupVersionKind(kinds[0])
	o.(metav1.Object).SetManagedFields(nil)
	d.objects[objectKey(o)] = o
}

func (d *differential) create(p *corev1.Pod) {
	d.keep(d.client.CoreV1().Pods(p.Namespace).Create(d.t.Context(), p, metav1.CreateOptions{}))
}

func (d *differential) remove(p *corev1.Pod) {
	require.NoError(d.t, d.client.CoreV1().Pods(p.Namespace).Delete(d.t.Context(), p.Name, *metav1.NewDeleteOptions(0)))
	delete(d.objects, objectKey(p))
}

func (d *differential) editNode(name string, edit func(*corev1.Node)) {
	require.NoError(d.t, kube.EditNode(d.t.Context(), d.client, name, edit))
	d.keep(d.client.CoreV1().Nodes().Get(d.t.Context(), name, metav1.GetOptions{}))
}

// compare puts a pod on an old node, asks about it, and has the scheduler place its replacement.
func (d *differential) compare(template *corev1.Pod, oldNode string, surge bool) fitAnswer {
	old := template.DeepCopy()
	old.Name, old.Spec.NodeName = template.Name+"-old", oldNode
	d.create(old)
	objects := slices.Collect(maps.Values(d.objects))
	a := d.ask(map[string]any{"objects": objects, "pod": old.Namespace + "/" + old.Name, "surge": surge})
	if !surge {
		d.remove(old)
	}
	fits, refusal := a.Reason == "", d.schedule(template)
	if fits != (refusal == "") { // the scheduler's watches may have been behind
		d.repeats++
		if refusal == "" {
			d.remove(template)
		}
		time.Sleep(time.Second)
		refusal = d.schedule(template)
	}
	if surge {
		d.remove(old)
	}
	spec, _ := json.Marshal(template)
	switch {
	case fits && refusal != "":
		d.falseFits++
		d.t.Errorf("%s was said to fit, but %s\n%s", template.Name, refusal, spec)
	case !fits && refusal == "":
		d.falseMisfits++
		d.t.Errorf("%s was scheduled, although %s\n%s", template.Name, a.Reason, spec)
	}
	if fits {
		d.fits++
	} else {
		d.misfits++
	}
	return a
}

// schedule creates a pod, and returns why the scheduler refused it. A pod that it places stays.
func (d *differential) schedule(template *corev1.Pod) (refusal string) {
	pods := d.client.CoreV1().Pods(template.Namespace)
	d.create(template)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		p, err := pods.Get(d.t.Context(), template.Name, metav1.GetOptions{})
		d.keep(p, err)
		if p.Spec.NodeName != "" {
			return ""
		}
		for _, c := range p.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
				d.remove(p)
				return c.Message
			}
		}
	}
	d.t.Fatalf("the scheduler said nothing of %s", template.Name)
	return ""
}
