package lab_test

import (
	"encoding/base64"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

func awsConfig(url string, id awssim.Identity) aws.Config {
	return aws.Config{
		Region: lab.Region, BaseEndpoint: &url,
		Credentials: credentials.NewStaticCredentialsProvider(id.AccessKey, id.SecretKey, ""),
	}
}

// signIn reaches the lab's cluster with a token that was signed for the named one.
func signIn(t *testing.T, l *lab.Lab, id awssim.Identity, cluster string) kubernetes.Interface {
	t.Helper()
	config := awsConfig(l.AWS.URL, id)
	config.BaseEndpoint = nil // Presigning sends nothing, and EKS takes only STS's own host.
	presigned, err := sts.NewPresignClient(sts.NewFromConfig(config, sts.WithAPIOptions(
		smithyhttp.SetHeaderValue("x-k8s-aws-id", cluster), smithyhttp.SetHeaderValue("X-Amz-Expires", "60"),
	))).PresignGetCallerIdentity(t.Context(), nil)
	require.NoError(t, err)
	described, err := eks.NewFromConfig(awsConfig(l.AWS.URL, awssim.Admin)).DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: &l.Name})
	require.NoError(t, err)
	ca, err := base64.StdEncoding.DecodeString(*described.Cluster.CertificateAuthority.Data)
	require.NoError(t, err)
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host: *described.Cluster.Endpoint, TLSClientConfig: rest.TLSClientConfig{CAData: ca}, QPS: -1,
		BearerToken: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(presigned.URL)),
	})
	require.NoError(t, err)
	return client
}

func createGroup(t *testing.T, l *lab.Lab, name string, size int32) error {
	_, err := eks.NewFromConfig(awsConfig(l.AWS.URL, awssim.Admin)).CreateNodegroup(t.Context(), &eks.CreateNodegroupInput{
		ClusterName: &l.Name, NodegroupName: &name, NodeRole: new("role"), Subnets: []string{"subnet-a"},
		ScalingConfig: &ekstypes.NodegroupScalingConfig{MinSize: &size, DesiredSize: &size, MaxSize: &size},
	})
	return err
}

func TestEndpoint(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	listNodes := func(client kubernetes.Interface) error {
		_, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		return err
	}
	admin := signIn(t, l, awssim.Admin, l.Name)
	require.NoError(t, listNodes(admin))
	require.True(t, apierrors.IsUnauthorized(listNodes(signIn(t, l, awssim.Admin, "another"))))

	intern := signIn(t, l, l.AWS.AddUser("intern"), l.Name)
	require.True(t, apierrors.IsForbidden(listNodes(intern)))
	l.Grant("intern", lab.Everything)
	l.Eventually("the grant to apply", func() bool { return listNodes(intern) == nil })

	l.API.Inject(kube.Fault{Status: http.StatusTooManyRequests, Times: 1})
	require.True(t, apierrors.IsTooManyRequests(listNodes(admin)))
	require.NoError(t, listNodes(admin))

	watch, err := admin.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	node := l.EKS.AddUnmanagedNode()
	added := (<-watch.ResultChan()).Object
	require.IsType(t, &corev1.Node{}, added, "%v", added)
	require.Equal(t, node, added.(*corev1.Node).Name)
	l.API.DropWatches()
	l.Eventually("the watch to end", func() bool { _, open := <-watch.ResultChan(); return !open })
	require.Equal(t, 1, l.API.Count(kube.Request.IsWatch))

	l.AWS.ExpireTokens()
	require.True(t, apierrors.IsUnauthorized(listNodes(admin)))
	require.NoError(t, listNodes(signIn(t, l, awssim.Admin, l.Name)))
}

func TestNodeFaults(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	ready := l.EKS.Break(awssim.StayNotReady, awssim.Named("workers"))
	untaint := l.EKS.Break(awssim.StartupTaint, awssim.Named("workers"))
	require.NoError(t, createGroup(t, l, "workers", 2))
	l.Deployment("web", 2, lab.OnePerNode, lab.NoWait)
	l.Eventually("the scheduler to find no node", func() bool { return l.Report()["web"].Unschedulable == 2 })
	ready()
	untaint()
	l.AwaitReady("web", 2)

	l.StatefulSet("db", 2)
	l.BarePod("debug")
	l.Job("report")
	l.Finish("report")
	require.Equal(t, corev1.PodSucceeded, l.Pods("report")[0].Status.Phase)

	l.Mark()
	heal := l.NeverReadyOn("web", lab.AL2023)
	l.Eventually("web to be down", func() bool { return l.Record("web").Ready() == 0 })
	time.Sleep(100 * time.Millisecond)
	heal()
	l.AwaitReady("web", 2)
	require.GreaterOrEqual(t, l.Record("web").Outage(), 100*time.Millisecond)

	node := l.Group().Nodes[0]
	l.MakeUnreachable(node)
	l.Eventually("the node's pod to be unready", func() bool { return l.Record("web").Ready() == 1 })
	l.EditNode(node, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	require.Equal(t, []string{"node " + node + " is cordoned"}, l.Leftovers())
	l.EKS.Vanish(node)
	l.Eventually("the node's pods to go", func() bool {
		return !slices.ContainsFunc(l.Pods(), func(pod corev1.Pod) bool { return pod.Spec.NodeName == node })
	})
}

func TestRefusalsAndPaging(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	l.AWS.SetGroupQuota(3)
	for _, name := range []string{"a", "b", "c"} {
		require.NoError(t, createGroup(t, l, name, 1))
	}
	require.ErrorAs(t, createGroup(t, l, "a", 1), new(*ekstypes.ResourceInUseException))
	require.ErrorAs(t, createGroup(t, l, "d", 1), new(*ekstypes.ResourceLimitExceededException))

	var listed []string
	pages := eks.NewListNodegroupsPaginator(eks.NewFromConfig(awsConfig(l.AWS.URL, awssim.Admin)), &eks.ListNodegroupsInput{ClusterName: &l.Name})
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		listed = append(listed, page.Nodegroups...)
	}
	require.Equal(t, []string{"a", "b", "c"}, listed)

	heal := l.AWS.Deny("eks:CreateNodegroup")
	require.ErrorContains(t, createGroup(t, l, "d", 1), "AccessDenied")
	heal()
	l.EKS.MakeGone()
	require.ErrorAs(t, createGroup(t, l, "d", 1), new(*ekstypes.ResourceNotFoundException))
}
