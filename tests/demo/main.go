// Command demo makes the same edit, AL2 to AL2023, on a plain aws.eks.NodeGroup and on a
// RollingNodeGroup, and shows what each did to the workloads. It needs no AWS account.
package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
)

const replicas = 3

var workloads = []string{"web", "worker"}

const introduction = `Two clusters, each with three nodes and two workloads of three pods:
  web     one pod a node, with a budget of 2 out of 3
  worker  no budget
Each also runs a DaemonSet, and a cluster-autoscaler pod that is marked safe-to-evict: "false".
Pulumi, the AWS provider and the Kubernetes control plane are real. EKS and the kubelets are
simulated: pods start in 2 s and stop in 1 s, and EKS's five minutes of grace last 20 s.

The edit:
  - amiType: AL2_x86_64
  + amiType: AL2023_x86_64_STANDARD

`

// A trial is one way to declare the group, and what the edit then did.
type trial struct {
	title   string
	declare func(*lab.Lab) lab.Resource
	// floor is the fewest Ready pods that the resource promises.
	floor  int
	report map[string]judge.Record
}

func main() {
	trials := []*trial{
		{title: "aws.eks.NodeGroup", declare: func(l *lab.Lab) lab.Resource {
			return l.NodeGroup().With("nodeGroupName", "workers")
		}},
		{title: "RollingNodeGroup", floor: replicas - 1, declare: func(l *lab.Lab) lab.Resource {
			return l.RollingNodeGroup().With("nodeGroupNamePrefix", "workers").
				With("drain.evictHeldPods", []string{"kube-system/cluster-autoscaler"})
		}},
	}
	fmt.Print(introduction)

	succeeded := make([]bool, len(trials))
	var running sync.WaitGroup
	for i, trial := range trials {
		running.Go(func() { succeeded[i] = lab.Do(trial.run) })
	}
	running.Wait()
	for i, ok := range succeeded {
		if !ok {
			fmt.Fprintf(os.Stderr, "The trial of %s failed.\n", trials[i].title)
			os.Exit(1)
		}
	}
	fmt.Print("\n", timeline(trials))
}

func (tr *trial) run(t lab.T) {
	tr.say("starting a cluster")
	l := lab.NewWith(t, lab.Options{PodStart: 2 * time.Second, PodStop: time.Second, DeleteGrace: 20 * time.Second})
	stack := l.Stack().Set("workers", tr.declare(l))
	stack.Up().Succeeds()
	l.Deployment("web", replicas, lab.OnePerNode)
	l.Budget("web", lab.MinAvailable(replicas-1))
	l.Deployment("worker", replicas)
	l.DaemonSet("agent")
	l.Deployment("cluster-autoscaler", 1, lab.InNamespace("kube-system"), lab.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"))

	tr.say("pulumi up")
	l.Mark()
	up := stack.Edit("workers", "amiType", lab.AL2023).Up().Succeeds()
	for _, workload := range workloads {
		l.AwaitReady(workload, replicas)
		l.ExpectFloor(workload, tr.floor)
	}
	l.AwaitReady("cluster-autoscaler", 1)
	tr.report = l.Report()
	tr.say(fmt.Sprintf("done in %.0f s", up.Took.Seconds()))
}

func (tr *trial) say(progress string) { fmt.Printf("%-19s%s\n", tr.title, progress) }
