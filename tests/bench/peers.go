package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// addSecondGroup begins what people do today. It returns the old group, and a way to run a tool against the cluster.
func addSecondGroup(t lab.T, l *lab.Lab, stack *lab.Stack) (old awssim.Group, run func(tool string, args ...string) error) {
	old = l.Group()
	stack.Set("next", stack.Resources["workers"].With("amiType", lab.AL2023)).Up().Succeeds()
	kubeconfig := filepath.Join(l.Dir, "bench.kubeconfig")
	if err := os.WriteFile(kubeconfig, []byte(l.KubeconfigAs("")), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	return old, func(tool string, args ...string) error {
		command := exec.Command(tool, append(args, "--kubeconfig", kubeconfig)...)
		command.Env = l.Env()
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%s %v: %w\n%s", tool, args, err, output)
		}
		return nil
	}
}

func drainWithKubectl(t lab.T, l *lab.Lab, stack *lab.Stack, pace int) {
	old, run := addSecondGroup(t, l, stack)
	if err := run(l.Kubectl, append([]string{"cordon"}, old.Nodes...)...); err != nil {
		t.Fatalf("%v", err)
	}
	var drains errgroup.Group
	drains.SetLimit(max(pace, 1))
	for _, node := range old.Nodes {
		drains.Go(func() error { return run(l.Kubectl, "drain", "--ignore-daemonsets", "--delete-emptydir-data", node) })
	}
	if err := drains.Wait(); err != nil {
		t.Fatalf("%v", err)
	}
}

func drainWithEksctl(t lab.T, l *lab.Lab, stack *lab.Stack, pace int) {
	old, run := addSecondGroup(t, l, stack)
	if err := run(filepath.Join(filepath.Dir(l.Pulumi), "eksctl-drain"), "--name", old.Name, "--parallel", strconv.Itoa(max(pace, 1))); err != nil {
		t.Fatalf("%v", err)
	}
}
