// Command demo makes the same edit, AL2 to AL2023, on a plain aws.eks.NodeGroup and on a
// RollingNodeGroup, and shows what each did to the workloads. A second act does so again, with
// an image on which a workload cannot start. A third replaces a self-managed group. It needs no AWS account.
package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
)

const replicas = 3

var workloads = []string{"web", "worker"}

const introduction = `Two clusters, each with three nodes and two workloads of three pods:
  web     one pod a node, with a budget of 2 out of 3
  worker  no budget
Each workload has a load balancer, to which a client sends steady requests.
Each cluster also runs a DaemonSet, and a cluster-autoscaler pod that is marked safe-to-evict: "false".
Pulumi, the AWS provider and the Kubernetes control plane are real. EKS and the kubelets are
simulated: pods start in 2 s and stop in 1 s, and EKS's five minutes of grace last 20 s.
A load balancer's minutes last seconds.

`

const firstAct = `Act 1. The edit:
  - amiType: AL2_x86_64
  + amiType: AL2023_x86_64_STANDARD

`

const secondAct = `
Act 2. The same edit on two fresh clusters, but the image is bad: worker never becomes Ready on it.
The RollingNodeGroup has drain: {stallTimeout: ` + stallTimeout + `}.

`

const thirdAct = `
Act 3. Self-managed nodes, on two fresh clusters. A new template version alone would change no running
node of the plain group, so the edit renames the group too, which has Pulumi replace it:
  - launchTemplate: {version: "1"}, namePrefix: workers-v1
  + launchTemplate: {version: "2"}, namePrefix: workers-v2

`

// heldPod would otherwise stop a roll.
const heldPod = "kube-system/cluster-autoscaler"

// stallTimeout stands for the default's minutes.
const stallTimeout = "8s"

// A trial is one way to declare the group, and what the edit then did.
type trial struct {
	title   string
	declare func(*lab.Lab) lab.Resource
	edit    func(lab.Resource) lab.Resource
	// floor is the fewest Ready pods that the resource promises, and rollsBack whether it leaves a bad image.
	floor     int
	rollsBack bool

	report  map[string]judge.Record
	traffic map[string]awssim.Traffic
	// stop is the error that the update ended with, if any.
	stop string
}

func main() {
	fmt.Print(introduction, firstAct)
	play(managed(false), false)
	fmt.Print(secondAct)
	play(managed(true), true)
	fmt.Print(thirdAct)
	play(selfManaged(), false)
}

func managed(badImage bool) []*trial {
	edit := func(group lab.Resource) lab.Resource { return group.With("amiType", lab.AL2023) }
	return []*trial{
		{title: "aws.eks.NodeGroup", edit: edit, declare: func(l *lab.Lab) lab.Resource {
			return l.NodeGroup().With("nodeGroupName", "workers")
		}},
		{title: "RollingNodeGroup", floor: replicas - 1, rollsBack: badImage, edit: edit, declare: func(l *lab.Lab) lab.Resource {
			group := l.RollingNodeGroup().With("nodeGroupNamePrefix", "workers").
				With("drain.evictHeldPods", []string{heldPod})
			if badImage {
				return group.With("drain.stallTimeout", stallTimeout)
			}
			return group
		}},
	}
}

func selfManaged() []*trial {
	edit := func(group lab.Resource) lab.Resource {
		return group.With("launchTemplate.version", "2").With("namePrefix", "workers-v2")
	}
	return []*trial{
		{title: "aws.autoscaling.Group", edit: edit, declare: func(l *lab.Lab) lab.Resource {
			return l.AutoScalingGroup().With("namePrefix", "workers-v1")
		}},
		{title: "RollingAutoScalingGroup", floor: replicas - 1, edit: edit, declare: func(l *lab.Lab) lab.Resource {
			return l.RollingAutoScalingGroup().With("namePrefix", "workers-v1").With("drain.evictHeldPods", []string{heldPod})
		}},
	}
}

// play makes the edit on both resources at once.
func play(trials []*trial, badImage bool) {
	succeeded := make([]bool, len(trials))
	var running sync.WaitGroup
	for i, trial := range trials {
		running.Go(func() { succeeded[i] = lab.Do(func(t lab.T) { trial.run(t, badImage) }) })
	}
	running.Wait()
	for i, ok := range succeeded {
		if !ok {
			fmt.Fprintf(os.Stderr, "The trial of %s failed.\n", trials[i].title)
			os.Exit(1)
		}
	}
	fmt.Print("\n", timeline(trials))
	for _, trial := range trials {
		if trial.stop != "" {
			fmt.Printf("\nWhat %s said:\n%s\n", trial.title, trial.stop)
		}
	}
}

func (tr *trial) run(t lab.T, badImage bool) {
	tr.say("starting a cluster")
	l := lab.NewWith(t, lab.Options{PodStart: 2 * time.Second, PodStop: time.Second, DeleteGrace: 20 * time.Second})
	stack := l.Stack().Set("workers", tr.declare(l))
	stack.Up().Succeeds()
	l.Deployment("web", replicas, lab.OnePerNode)
	l.Budget("web", lab.MinAvailable(replicas-1))
	l.Deployment("worker", replicas)
	l.DaemonSet("agent")
	l.Deployment("cluster-autoscaler", 1, lab.InNamespace("kube-system"), lab.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"))
	if badImage {
		l.NeverReadyOn("worker", lab.AL2023)
	}

	fronts := map[string]*lab.Front{}
	for _, workload := range workloads {
		fronts[workload] = l.Expose(workload, awssim.AnyNode, lab.InTreeClassic).Mark()
	}

	tr.say("pulumi up")
	l.Mark()
	up := stack.Set("workers", tr.edit(stack.Resources["workers"])).Up()
	if tr.rollsBack {
		tr.stop = stopIn(up.Fails("the pods are on the old nodes again").Output)
	} else {
		up.Succeeds()
	}
	for _, workload := range workloads {
		if staysDown := badImage && workload == "worker" && !tr.rollsBack; !staysDown {
			l.AwaitReady(workload, replicas)
		}
		l.ExpectFloor(workload, tr.floor)
	}
	l.AwaitReady("cluster-autoscaler", 1)
	tr.report, tr.traffic = l.Report(), map[string]awssim.Traffic{}
	for workload, front := range fronts {
		if tr.floor > 0 {
			front.ExpectNoFailure()
		}
		tr.traffic[workload] = front.SoFar()
	}
	tr.say(fmt.Sprintf("exit %d after %.0f s", up.ExitCode, up.Took.Seconds()))
}

// stopIn cuts the roll's own words out of Pulumi's diagnostics.
func stopIn(output string) string {
	_, diagnostics, _ := strings.Cut(output, "Diagnostics:")
	_, stop, _ := strings.Cut(diagnostics, "roll stopped")
	stop, _, _ = strings.Cut(stop, "\n\n")
	return "    roll stopped" + stop
}

func (tr *trial) say(progress string) { fmt.Printf("%-25s%s\n", tr.title, progress) }
