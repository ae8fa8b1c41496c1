package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

const crowdNodes, deploymentsPerNode, crowdReplicas = 300, 4, 25

// crowd rolls a group of 45 nodes in a cluster whose other nodes run 30,000 pods.
func crowd() {
	fmt.Println("A group of 45 nodes and 300 pods, in a cluster of 30,000 more:")
	fmt.Println("| Command | Time | Peak memory | CPU | A pod's size as JSON |\n|---|---|---|---|---|")
	trial(lab.Options{}, func(t lab.T, l *lab.Lab) {
		stack := l.Stack().Set("workers", sized(l.RollingNodeGroup(), 45).With("updateConfig.maxUnavailablePercentage", 10))
		stack.Setenv("GOGC", "100").Setenv("EKSROLL_STRICT_PREVIEW", "1").Up().Succeeds()
		names := deploy(t, l, 300/replicas, ofRealSize)
		for i := range crowdNodes {
			node := l.EKS.AddUnmanagedNode(func(n *corev1.Node) { n.Spec.Unschedulable = true })
			for j := range deploymentsPerNode {
				l.Deployment(fmt.Sprintf("tenant-%d-%d", i, j), crowdReplicas, ofRealSize, func(w *lab.Workload) {
					w.Pod.Spec.NodeName, w.NoWait = node, j < deploymentsPerNode-1 || i%5 != 4
				})
			}
		}
		pods, err := l.Kube.CoreV1().Pods(metav1.NamespaceDefault).List(context.Background(), metav1.ListOptions{Limit: 1})
		if err != nil {
			t.Fatalf("%v", err)
		}
		text, _ := json.Marshal(pods.Items[0]) // it was decoded a moment ago
		l.Mark()

		stack.Edit("workers", "amiType", lab.AL2023)
		for _, command := range [][]string{{"preview"}, {"up", "--yes", "--skip-preview"}} {
			run := stack.Start(command...)
			u := watchPlugin(t, stack, run)
			result := run.Wait()
			if command[0] == "preview" {
				result.Says("300 pods will move")
			}
			fmt.Printf("| `pulumi %s` | %.0f s | %d MB | %.1f s | %.1f kB |\n", command[0], result.Took.Seconds(), u.peakMB, u.cpu.Seconds(), float64(len(text))/1000)
		}
		expectUnharmed(l, t, names, replicas-1)
	})
}

// ofRealSize gives a pod what a Helm chart and a service mesh would.
func ofRealSize(w *lab.Workload) {
	for _, key := range []string{"name", "instance", "version", "component", "part-of", "managed-by"} {
		w.Pod.Labels["app.kubernetes.io/"+key] = "a-typical-" + key
	}
	w.Pod.Annotations["sidecar.example/status"] = strings.Repeat("x", 600)
	main := &w.Pod.Spec.Containers[0]
	for i := range 20 {
		main.Env = append(main.Env, corev1.EnvVar{Name: fmt.Sprint("A_SETTING_OF_THE_APP_", i), Value: strings.Repeat("v", 40)})
	}
	for i := range 5 {
		name := fmt.Sprint("config-", i)
		w.Pod.Spec.Volumes = append(w.Pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
		}})
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/etc/app/" + name})
	}
	sidecar := *main
	sidecar.Name = "proxy"
	w.Pod.Spec.Containers = append(w.Pod.Spec.Containers, sidecar)
}
