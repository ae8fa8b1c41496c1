// Command eksctl-drain runs eksctl's own drain of a managed group, with the defaults of
// `eksctl drain nodegroup`. That command itself wants CloudFormation, which the lab lacks.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	api "github.com/weaveworks/eksctl/pkg/apis/eksctl.io/v1alpha5"
	"github.com/weaveworks/eksctl/pkg/drain"
	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	maxGracePeriod  = 10 * time.Minute
	podEvictionWait = 10 * time.Second
	queriesASecond  = 25
)

func main() {
	kubeconfig, group, parallel := flag.String("kubeconfig", "", ""), flag.String("name", "", ""), flag.Int("parallel", 1, "")
	flag.Parse()
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	config.QPS, config.Burst = queriesASecond, 2*queriesASecond
	nodeGroup := &api.ManagedNodeGroup{NodeGroupBase: &api.NodeGroupBase{Name: *group}, Unowned: true}
	drainer := drain.NewNodeGroupDrainer(kubernetes.NewForConfigOrDie(config), nodeGroup, maxGracePeriod, 0, podEvictionWait, false, false, *parallel)
	if err := drainer.Drain(context.Background(), semaphore.NewWeighted(int64(*parallel))); err != nil {
		log.Fatal(err)
	}
}
