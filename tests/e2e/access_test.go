package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

const otherRegion = "eu-west-1"

// The ambient credentials are an admin's in another region, so any fallback to them would show.
func TestActsAsTheAWSProvider(t *testing.T) {
	t.Parallel()
	explicit := func(s *story, option string, settings lab.Map) lab.Resource {
		settings["region"] = otherRegion
		s.stack.Set("aws", lab.Resource{Type: "pulumi:providers:aws", Properties: settings})
		if option == "providers" {
			return s.RollingNodeGroup().WithOption(option, []string{"${aws}"})
		}
		return s.RollingNodeGroup().WithOption(option, "${aws}")
	}
	for name, arrange := range map[string]func(*story) lab.Resource{
		"v6 profile in the stack config": func(s *story) lab.Resource {
			s.stack.Config = lab.Map{"aws:region": otherRegion, "aws:profile": s.AWS.AddUser("deployer").Name}
			return s.RollingNodeGroup()
		},
		"v6 keys in provider": func(s *story) lab.Resource {
			user := s.AWS.AddUser("deployer")
			return explicit(s, "provider", lab.Map{"accessKey": user.AccessKey, "secretKey": lab.Map{"fn::secret": user.SecretKey}})
		},
		"v6 assumeRole in providers": func(s *story) lab.Resource {
			return explicit(s, "providers", lab.Map{"assumeRole": lab.Map{"roleArn": s.AWS.AddRole("deployer").ARN}})
		},
		"v7 assumeRoles in providers": func(s *story) lab.Resource {
			chain := []lab.Map{{"roleArn": s.AWS.AddRole("hop").ARN}, {"roleArn": s.AWS.AddRole("deployer").ARN}}
			return explicit(s, "providers", lab.Map{"assumeRoles": chain})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, lab.Options{Region: otherRegion, AWSv7: name[:2] == "v7"})
			s.deploy(arrange(s)).withWorkloads()

			s.migrate().Up().Fails("the roll has not begun", "does not let this identity")
			s.Grant("deployer", lab.Everything)
			s.stack.Up().Succeeds()

			s.expectRolledOnto(lab.AL2023)
			for _, call := range s.AWS.Calls() {
				if call.Action[:4] == "eks:" {
					require.Equal(t, [2]string{"deployer", otherRegion}, [2]string{call.Identity, call.Region}, call.Action)
				}
			}
		})
	}
}

func TestReachesTheClusterByKubeconfig(t *testing.T) {
	s := rolling(t).withWorkloads()
	s.EKS.MakePrivate()
	s.stack.Setenv("KUBECONFIG", s.Kubeconfig)

	s.migrate().Preview().Succeeds("its endpoint is private")
	s.stack.Up().Fails("the roll has not begun", "its endpoint is private", "`kubeconfig`", "`drain.skip`")
	require.Len(t, s.GroupNames(), 1)

	contents := s.KubeconfigAs("")
	result := s.edit("kubeconfig", contents).Up("--diff").Succeeds()
	s.expectRolledOnto(lab.AL2023)
	secret := regexp.MustCompile(`(?m)(?:token|client-key-data): (\S+)`).FindStringSubmatch(contents)[1]
	result.Omits(secret)
	require.NotContains(t, s.stack.Export().JSON, secret)
	require.NotContains(t, s.stack.Export().JSON, "k8s-aws-v1.")

	s.edit("kubeconfig", s.Kubeconfig, "rotation", "by path").Up().Succeeds()

	s.stack.Set("k8s", lab.Resource{Type: "pulumi:providers:kubernetes", Properties: lab.Map{"kubeconfig": contents}})
	s.stack.EditOption("workers", "providers", []string{"${k8s}"})
	s.edit("kubeconfig", nil, "rotation", "by provider").Up().Succeeds()
	require.Len(t, s.Deletions(), 3)
	s.expectUnharmed()
}

func TestAProxysPasswordStaysSecret(t *testing.T) {
	s := rolling(t)
	kubeconfig := strings.Replace(s.KubeconfigAs(""), "    server:", "    proxy-url: socks5h://me:hunter2@127.0.0.1:1\n    server:", 1)

	s.migrate("kubeconfig", kubeconfig).Preview().Succeeds("proxy-url must be").Omits("hunter2")
	s.stack.Up().Fails("the roll has not begun", "proxy-url must be").Omits("hunter2")
}

func TestAFirstCreationOnlyWarns(t *testing.T) {
	s := begin(t, lab.Options{})
	s.EKS.MakePrivate()

	s.stack.Set("workers", s.RollingNodeGroup()).Up().Succeeds("a roll would stop before it began")

	s.expectSettled()
}

func TestTheDocumentedPermissionsAreEnough(t *testing.T) {
	s := begin(t, lab.Options{})
	s.stack.Config = lab.Map{"aws:profile": s.AWS.AddUser("deployer").Name}
	s.deploy(with(s.RollingNodeGroup(), "autoScalingGroupTags.team", "shop")).withWorkloads()
	s.Deployment("stuck", 1, func(w *lab.Workload) { w.Strategy.Type = "Recreate" })
	s.Budget("stuck", lab.MinAvailable(1))
	for workload, setup := range map[string]lab.Setup{"web": lab.InTreeNetwork, "api": lab.OwnBinding, "stuck": lab.InTreeClassic} {
		s.Expose(workload, awssim.AnyNode, setup)
	}
	doc, err := os.ReadFile(filepath.Join(s.Repo, "docs", "permissions.md"))
	require.NoError(t, err)
	var role rbacv1.ClusterRole
	require.NoError(t, yaml.UnmarshalStrict(regexp.MustCompile("(?s)```yaml[^\n]*\n(.*?)```").FindSubmatch(doc)[1], &role))
	evicts := func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "pods/eviction") }
	deletes := func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Verbs, "delete") }
	binds := func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "targetgroupbindings") }
	unbound := slices.DeleteFunc(slices.Clone(role.Rules), binds)
	s.migrate("drain", lab.Map{"surge": true, "force": true}, "updateConfig.maxUnavailable", 3)

	s.Grant("deployer", slices.DeleteFunc(slices.DeleteFunc(slices.Clone(unbound), evicts), deletes)...)
	s.edit("drain.force", nil, "drain.rollback", true).Up().Fails("the roll has not begun", "delete pods")
	s.Grant("deployer", slices.DeleteFunc(slices.Clone(unbound), evicts)...)
	s.edit("drain.force", true, "drain.rollback", nil).Up().Fails("does not let this identity create pods/eviction.")
	s.stack.Preview().Says("may not list TargetGroupBindings")
	s.Grant("deployer", role.Rules...)
	heal := s.AWS.Deny("eks:ListNodegroups")
	s.stack.Up().Fails("needs the IAM permission eks:ListNodegroups")
	require.Len(t, s.GroupNames(), 1)
	heal()

	s.stack.Preview().Succeeds("7 pods will move").Omits(unasked, "TargetGroupBindings")
	s.interruptWhenBlocked("1 pod to move", "PodDisruptionBudget default/stuck")
	s.edit("drain.stallTimeout", shortStall).Up().Succeeds("drain.force overrides")
	s.expectRolledOnto(lab.AL2023)
	for _, call := range slices.DeleteFunc(s.AWS.Calls(), func(c awssim.Call) bool { return c.ByProvider }) {
		service, action, _ := strings.Cut(call.Action, ":")
		require.Regexp(t, call.Action+"|In `"+service+"`: [^|]*`"+action+"`", string(doc))
	}
}
