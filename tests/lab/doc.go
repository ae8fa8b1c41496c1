// Package lab runs Pulumi programs against an EKS cluster that needs no AWS account.
//
// Real: the Pulumi CLI and its YAML host, terraform-provider-aws, etcd, the API server, the
// controller manager and the scheduler. Simulated: AWS (package awssim) and the kubelets (package
// kube). Everything listens on loopback, and each test has a lab of its own. `make lab` fetches the tools.
// Under Share, the control plane and the AWS provider are wiped and handed on instead of started anew.
//
// A test tells a story: given this cluster, make this edit, expect these floors.
//
//	func TestMigration(t *testing.T) {
//		t.Parallel()
//		l := lab.New(t)
//		stack := l.Stack().Set("workers", l.RollingNodeGroup())
//		stack.Up().Succeeds()
//		l.Deployment("web", 3, lab.OnePerNode)
//		l.Budget("web", lab.MinAvailable(2))
//
//		l.Mark()
//		stack.Edit("workers", "amiType", lab.AL2023).Up().Succeeds()
//
//		l.ExpectFloor("web", 2)
//		l.ExpectGroupsEmptyWhenDeleted()
//		l.ExpectNoLeftovers()
//		stack.Preview("--expect-no-changes").Succeeds()
//	}
//
// Faults are switched on by methods that return the function that heals them: see Cluster.EKS,
// Cluster.API, Cluster.Kubelets and Lab.AWS.
//
// A group is managed (Cluster.NodeGroup) or self-managed (Cluster.AutoScalingGroup). One model of Auto
// Scaling runs both, so the same faults and verdicts apply. It scales in the busiest instance of the
// fullest zone, rebalances zones, and holds an instance for its termination hook; EKS's sizes lag it.
//
// Options choose the oldest supported CLI, or a stand-in for Pulumi Cloud (package pulumicloud).
// Released gives a release, to upgrade from. A race that a plugin reports fails the test.
//
// Three environment variables matter. EKSROLL_CACHE is where the tools are, EKSROLL_PLUGIN_DIR is
// where the product's plugin is, and EKSROLL_LAB_KEEP keeps each lab's logs and state when it ends.
package lab
