package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const (
	speedNodes, speedDeployments = 12, 12
	podStart, podStop            = 2 * time.Second, time.Second
)

// A mover empties a group of speedNodes onto a new one, so many nodes at once.
type mover struct {
	group func(*lab.Lab) lab.Resource
	move  func(t lab.T, l *lab.Lab, stack *lab.Stack, pace int)
}

var (
	eksroll = mover{(*lab.Lab).RollingNodeGroup, func(_ lab.T, _ *lab.Lab, stack *lab.Stack, pace int) {
		stack.Edit("workers", "amiType", lab.AL2023).Edit("workers", "updateConfig.maxUnavailable", pace).Up().Succeeds()
	}}
	kubectl = mover{(*lab.Lab).NodeGroup, drainByHand}
)

func speed() {
	fmt.Println("From the first eviction to the last pod Ready:")
	fmt.Println("| Pace | The limit | eksroll | `kubectl drain` | Against the limit | Against kubectl |\n|---|---|---|---|---|---|")
	for _, pace := range []int{speedNodes, 1} {
		ours, limit := timeMove(eksroll, pace)
		theirs, _ := timeMove(kubectl, pace)
		fmt.Printf("| %d at once | %.0f s | %.1f s | %.1f s | %.2fx | %.2fx as fast |\n",
			pace, limit.Seconds(), ours.Seconds(), theirs.Seconds(), ours.Seconds()/limit.Seconds(), theirs.Seconds()/ours.Seconds())
	}
}

func timeMove(m mover, pace int) (took, limit time.Duration) {
	trial(lab.Options{PodStart: podStart, PodStop: podStop}, func(t lab.T, l *lab.Lab) {
		stack := l.Stack().Set("workers", sized(m.group(l), speedNodes))
		stack.Up().Succeeds()
		names := deploy(t, l, speedDeployments)
		limit = time.Duration(steps(l, pace)) * podStart
		l.Mark()

		m.move(t, l, stack, pace)

		var last time.Time
		for _, name := range names {
			l.AwaitReady(name, replicas)
			timeline := l.Record(name).Timeline
			for i := 1; i < len(timeline); i++ {
				if timeline[i].Ready > timeline[i-1].Ready && timeline[i].At.After(last) {
					last = timeline[i].At
				}
			}
		}
		requests := l.API.Requests()
		took = last.Sub(requests[slices.IndexFunc(requests, kube.Request.IsEviction)].At)
		expectUnharmed(l, t, names)
	})
	return took, limit
}

// steps is how many pod starts must follow one another, given where the scheduler put the pods.
func steps(l *lab.Lab, pace int) (total int) {
	if pace == speedNodes {
		return replicas
	}
	siblings, most := map[[2]string]int{}, map[string]int{}
	for _, pod := range l.Pods() {
		key := [2]string{pod.Spec.NodeName, pod.Labels["app"]}
		siblings[key]++
		most[pod.Spec.NodeName] = max(most[pod.Spec.NodeName], siblings[key])
	}
	for _, n := range most {
		total += n
	}
	return total
}

// drainByHand does what people do today: a second group, a cordon, and kubectl drain.
func drainByHand(t lab.T, l *lab.Lab, stack *lab.Stack, pace int) {
	old := l.Group().Nodes
	stack.Set("next", sized(l.NodeGroup(), speedNodes).With("amiType", lab.AL2023)).Up().Succeeds()
	kubeconfig := filepath.Join(l.Dir, "bench.kubeconfig")
	if err := os.WriteFile(kubeconfig, []byte(l.KubeconfigAs("")), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	run := func(args ...string) error {
		command := exec.Command(l.Kubectl, append(args, "--kubeconfig", kubeconfig)...)
		command.Env = l.Env()
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("kubectl %v: %w\n%s", args, err, output)
		}
		return nil
	}
	if err := run(append([]string{"cordon"}, old...)...); err != nil {
		t.Fatalf("%v", err)
	}
	var drains errgroup.Group
	drains.SetLimit(pace)
	for _, node := range old {
		drains.Go(func() error { return run("drain", "--ignore-daemonsets", node) })
	}
	if err := drains.Wait(); err != nil {
		t.Fatalf("%v", err)
	}
}
