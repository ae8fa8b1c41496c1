package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func named(kind, name string) lab.Resource {
	return lab.Resource{Type: kind, Properties: lab.Map{"name": name}}
}

func TestADeferredEditKeepsTheRoleOfTheRunningGroup(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Set("role", named("aws:iam:Role", "first"))
	s.deploy(with(s.RollingNodeGroup(), "nodeRoleArn", "${role.arn}", "drain.windows", windowIn(10*time.Hour)))

	s.stack.Set("spare", named("aws:iam:Role", "spare")).Edit("workers", "nodeRoleArn", "${spare.arn}").Up().Succeeds("keeps its nodes for now")
	s.stack.Remove("role").Up().Fails("nodeRoleArn: the program has not declared", "Role::role")

	s.stack.Set("role", named("aws:iam:Role", "second")).Edit("workers", "nodeRoleArn", "${role.arn}")
	s.stack.Preview().Fails("drain.windows is closed", "nodeRoleArn: this update replaces")
	s.stack.Up("--continue-on-error").Fails("nodeRoleArn: this update")
	s.stack.Up().Fails("nodeRoleArn: this update, or an earlier one, may have replaced")
	require.Len(t, s.stack.Export().OfType(":Role"), 3)

	s.edit("drain.windows", nil).Up().Succeeds()
	require.Len(t, s.stack.Export().OfType(":Role"), 2)
	require.Contains(t, s.Group().NodeRole, "second")
}

func TestAGroupThatWaitsKeepsTheSecurityGroupOfItsTemplate(t *testing.T) {
	s := begin(t, lab.Options{})
	version := func(image, securityGroup string) awssim.TemplateVersion {
		return awssim.TemplateVersion{ImageID: image, InstanceType: "m5.large", SecurityGroup: securityGroup}
	}
	template := s.AWS.AddLaunchTemplate("guarded", version("ami-1", "sg-1"), version("ami-2", "sg-1"), version("ami-2", "sg-2"))
	s.stack.Set("firewall", named("aws:ec2:SecurityGroup", "sg-1"))
	s.stack.Set("system", with(s.RollingNodeGroup(), "scalingConfig.desiredSize", 1, "drain.windows", windowIn(10*time.Hour)))
	s.stack.Set("workers", with(s.RollingAutoScalingGroup(), "launchTemplate.id", template, "desiredCapacity", 1))
	s.stack.EditOption("workers", "dependsOn", []string{"${system}", "${firewall}"}).Up().Succeeds()

	s.edit("launchTemplate.version", "2").Edit("system", "rotation", "may").Up().Succeeds("the roll of system comes first")
	s.edit("launchTemplate.version", "3").Edit("firewall", "name", "sg-2").Up().Fails("security group: this update")

	require.Len(t, s.stack.Export().OfType(":SecurityGroup"), 2)
}
