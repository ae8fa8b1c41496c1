package sdk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// The ManagedNodeGroup is the real one of @pulumi/eks 2.8, the last that needs no plugin.
func TestTheMoveFromManagedNodeGroup(t *testing.T) {
	t.Parallel()
	p, l := typeScriptProgram(t, "fromEks"), labWithInstalledPlugin(t, lab.Options{AWSv7: true})
	l.EKS.SetVersion("1.32")
	templateID := l.AWS.AddLaunchTemplate("workers", awssim.TemplateVersion{HopLimit: 2})
	usual := stage{"command": "up", "side": "after", "version": "1.32", "templateId": templateID}
	templateRevision := func() string {
		standIn, err := l.Kube.CoreV1().ConfigMaps("default").Get(t.Context(), "launch-template", metav1.GetOptions{})
		require.NoError(t, err)
		return standIn.ResourceVersion
	}
	p.say(t, l, usual, stage{"side": "before"})
	managed, revision := l.Group(), templateRevision()
	l.Deployment("web", 3)
	l.Mark()

	assert.Contains(t, p.say(t, l, usual, stage{"side": "careless", "command": "preview"}),
		`adoptFrom: "urn:pulumi:test::shop::eks:index:ManagedNodeGroup$aws:eks/nodeGroup:NodeGroup::workers"`)

	writes := len(l.AWS.Writes())
	assert.NotContains(t, p.say(t, l, usual), "The next `pulumi up` applies", "the example differs from what ManagedNodeGroup made")
	assert.Empty(t, l.AWS.Writes()[writes:])
	assert.Equal(t, revision, templateRevision())
	assert.Equal(t, managed.Nodes, l.Group().Nodes)

	p.say(t, l, usual, stage{"amiType": lab.AL2023})
	expectMigrated(t, l)
	migrated := l.Group()

	l.EKS.SetVersion("1.33")
	l.Mark()
	p.say(t, l, usual, stage{"amiType": lab.AL2023, "version": "1.33"})
	expectMigrated(t, l)
	assert.NotEqual(t, migrated.Name, l.Group().Name)
	assert.Equal(t, "1.33", l.Group().Version)
	assert.Equal(t, "shop", l.Group().ASGTags["team"])
}

// The group is made by the real code of @pulumi/eks 2.8, as a NodeGroupV2 and as the child of a Cluster.
func TestTheMoveFromASelfManagedGroup(t *testing.T) {
	t.Parallel()
	for from, c := range map[string]struct {
		group    string
		children int
	}{"Cluster": {"shop", 1}, "NodeGroupV2": {"workers", 7}} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			p, l := typeScriptProgram(t, "fromEksSelfManaged"), labWithInstalledPlugin(t, lab.Options{AWSv7: true})
			l.LaunchTemplate()
			take := func(step string) string {
				return p.say(t, l, stage{"from": from, "step": step, "templateName": l.Name + "-nodes"})
			}
			children := func() []corev1.ConfigMap {
				list, err := l.Kube.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{LabelSelector: "stand-in"})
				require.NoError(t, err)
				return list.Items
			}
			take("before")
			original, made := l.Group(), children()
			require.Len(t, made, c.children)
			l.Deployment("web", 3)
			l.Mark()

			assert.Contains(t, take("careless"), `adoptFrom: "urn:pulumi:test::shop::eks:index:`+from+`$aws:autoscaling/group:Group::`+c.group+`"`)
			writes := len(l.AWS.Writes())
			take("adopt")
			assert.Empty(t, l.AWS.Writes()[writes:])
			take("adopt") // which takes the instance refresh off
			assert.Equal(t, made, children())
			assert.Equal(t, original.Nodes, l.Group().Nodes)

			take("roll")
			assert.NotEqual(t, original.Name, l.Group().Name)
			l.ExpectMoves("web", 3)

			take("retire")
			assert.False(t, l.Group().SelfManaged)
			assert.Empty(t, children())
			l.ExpectMoves("web", 6)
			l.ExpectFloor("web", 2)
			l.ExpectGroupsEmptyWhenDeleted()
			l.ExpectNoLeftovers()
		})
	}
}

func TestThePageShowsTheTestedExample(t *testing.T) {
	for _, side := range []string{"before.ts", "after.ts", "defaultGroup.ts", "nodeGroupV2.ts"} {
		assert.Contains(t, read(t, repo, "docs", "pulumi-eks.md"), read(t, repo, "examples", "pulumi-eks", side))
	}
}
