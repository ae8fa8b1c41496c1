package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func adoptFromLine(urn string) string { return fmt.Sprintf("adoptFrom: %q", urn) }

func TestANewComponentNamesTheGroupThatItWouldLose(t *testing.T) {
	s := begin(t, lab.Options{})
	empty := s.NodeGroup().With("scalingConfig.desiredSize", 0)
	s.stack.Set("kept", empty).Set("second", empty).Set("elsewhere", empty.With("clusterName", s.AddCluster("other").Name))
	s.stack.Set("wrapper", parent(s, "wrapper")).Set("inner", empty.WithOption("parent", "${wrapper}")).Up().Succeeds()
	inner, workers := lab.URN("inner", "kubernetes:core/v1:ConfigMap", groupType), empty.As(lab.RollingType)

	s.stack.Remove("wrapper").Remove("inner").Remove("elsewhere").Set("second", workers).Set("workers", workers)
	s.stack.Preview().Fails("with its pods on it", adoptFromLine(inner), "dependsOn").
		Omits(adoptFromLine(lab.URN("kept", groupType)), adoptFromLine(lab.URN("second", groupType)), adoptFromLine(lab.URN("elsewhere", groupType)))

	s.edit("adoptFrom", inner).Set("brand-new", workers).Up().Succeeds().Omits("warning:")

	component := lab.URN("workers", lab.RollingType)
	s.stack.Remove("workers").Set("pool", workers)
	s.stack.Preview().Succeeds("renamed or moved", fmt.Sprintf("aliases: [%q]", component)).Omits("adoptFrom:", "::second\"]", "::brand-new\"]")
	s.expectNoWrites(func() {
		s.stack.EditOption("pool", "aliases", []string{component}).Up().Succeeds().Omits("warning:")
	})
}

func TestANewComponentNamesAGroupThatItCannotAdopt(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("kept", s.AutoScalingGroup().With("desiredCapacity", 0)).Set("workers", s.AutoScalingGroup().With("desiredCapacity", 0)).Up().Succeeds()

	s.stack.Set("workers", s.RollingNodeGroup()).Preview().Fails("one of another kind").Omits("adoptFrom:", "::kept\n")
}

func TestTheImportOptionGetsTheCommandThatDoesItsJob(t *testing.T) {
	s := begin(t, lab.Options{})
	unrelated := with(s.NodeGroup(), "nodeGroupName", "batch", "subnetIds", []string{"subnet-a"}, "scalingConfig.desiredSize", 0)
	theirs := s.Stack().Set("ng", s.NodeGroup().With("nodeGroupName", "ng-1")).Set("batch", unrelated)
	theirs.Up().Succeeds()
	s.first = "ng-1"
	s.withWorkloads()

	s.stack.Set("batch", s.RollingNodeGroup().With("subnetIds", []string{"subnet-b"}))
	s.stack.Preview().Succeeds("'batch' lab:batch").Omits("lab:ng-1")

	s.stack.Remove("batch").Set("workers", s.RollingNodeGroup().WithOption("import", "lab:ng-1"))
	preview := s.stack.Preview().Succeeds("the `import` option, that has no effect").Omits("lab:batch")
	command := regexp.MustCompile(`pulumi (import .*)`).FindStringSubmatch(preview.Output)[1]

	s.expectNoWrites(func() {
		s.stack.EditOption("workers", "import", nil)
		s.stack.Run(append(strings.Fields(strings.ReplaceAll(command, "'", "")), "--yes")...).Succeeds()
		s.stack.Up().Succeeds()
	})
	require.Equal(t, "lab:ng-1", s.stack.Export().OfType(":NodeGroup")[0].ID)

	s.migrate().Up().Succeeds()
	require.NotContains(t, s.GroupNames(), "ng-1")
	s.expectUnharmed()
}

func TestAForgottenAdoptFromCreatesAndDeletesNothing(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("plain", s.NodeGroup()).Up().Succeeds()
	plain := s.stack.Resources["plain"]

	s.expectNoWrites(func() {
		s.stack.Remove("plain").Set("workers", s.RollingNodeGroup()).Up().Fails(adoptFromLine(lab.URN("plain", groupType)))
	})

	s.stack.Set("renamed", plain.WithOption("aliases", []string{lab.URN("plain", groupType)})).EditOption("workers", "dependsOn", []string{"${renamed}"}).Up().Succeeds()
	require.Len(t, s.GroupNames(), 2)
}
