package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// What the two plugins are installed as. Between releases both report the same version, and
// Pulumi accepts one that reports more than it was installed as.
const lastVersion, nextVersion = "0.0.1", "0.0.2"

// An upgrade is a story that begins on a release.
type upgrade struct {
	*story
	// pinned is true if the program names the plugin's version, as every SDK does. Pulumi then
	// deletes the old Drain with the old plugin, a process that never sees the program.
	pinned bool
}

func onRelease(t *testing.T, release string, pinned bool, properties ...any) upgrade {
	t.Helper()
	return onReleaseWith(t, release, pinned, func(s *story) lab.Resource {
		s.stack.Set("budget", budgetAfterWorkers(s))
		return with(s.RollingNodeGroup(), properties...)
	})
}

func onReleaseWith(t *testing.T, release string, pinned bool, declare func(*story) lab.Resource) upgrade {
	t.Helper()
	s := begin(t, lab.Options{NoPluginOnPath: true})
	if release == "0.1.0" {
		s.AWS.AcceptTokensForAnyEndpoint() // it signs them for the lab's
	}
	s.InstallPlugin(lastVersion, lab.Released(t, release).PluginDir)
	workers := declare(s)
	if pinned {
		workers = workers.WithOption("version", lastVersion)
	}
	s.deploy(workers)
	s.guard("web", lab.OnePerNode, lab.NeverSurges)
	s.guard("api")
	s.Mark()
	return upgrade{s, pinned}
}

// budgetAfterWorkers lets one of web's three pods go. Pulumi applies it only after the component.
func budgetAfterWorkers(s *story) lab.Resource {
	return parent(s, "web").As("kubernetes:policy/v1:PodDisruptionBudget").
		With("metadata.annotations", lab.Map{"group": "${workers.nodeGroupName}"}).
		With("spec", lab.Map{"minAvailable": 2, "selector": lab.Map{"matchLabels": lab.Map{"app": "web"}}})
}

func (u upgrade) needReady(pods int) *lab.Stack {
	return u.stack.Edit("budget", "spec.minAvailable", pods)
}

func (u upgrade) install() *lab.Stack {
	u.t.Helper()
	u.InstallPlugin(nextVersion, u.PluginDir())
	if u.pinned {
		u.stack.EditOption("workers", "version", nextVersion)
	}
	return u.stack
}

func TestUpgradeAtRest(t *testing.T) {
	t.Parallel()
	for _, release := range lab.Releases() {
		t.Run(release, func(t *testing.T) {
			u := onRelease(t, release, true)
			u.needReady(3).Up().Succeeds()

			u.expectNoWrites(func() {
				u.install().Preview().Succeeds().Omits("will roll", "replace")
				u.stack.Up().Succeeds()
			})
			u.expectSettled()

			u.needReady(2)
			u.migrate().Up().Succeeds()
			u.expectRolledOnto(lab.AL2023)
		})
	}
}

func TestUpgradeInAPause(t *testing.T) {
	pause := func(t *testing.T, release string, pinned bool) {
		u := onRelease(t, release, pinned)
		u.migrate("drain.pauseAfter", 1).Up().Fails("paused")
		successor := u.newest().Name

		u.install().Up().Fails("paused by drain.pauseAfter (1 of 3 nodes drained)")
		u.expectFirstStanding()
		if !pinned { // one process serves both Drains, so the order is as ever
			u.needReady(3)
			u.edit("drain.pauseAfter", nil)
			u.interruptWhenBlocked("PodDisruptionBudget default/web")
			u.needReady(2)
		}
		u.edit("drain", nil).Up().Succeeds()

		require.Equal(t, successor, u.Group().Name)
		u.expectRolledOnto(lab.AL2023)
	}
	t.Parallel()
	t.Run("0.1.0 pinned", func(t *testing.T) { pause(t, "0.1.0", true) })
	t.Run("0.1.0 unpinned", func(t *testing.T) { pause(t, "0.1.0", false) })
	t.Run("0.2.0 pinned", func(t *testing.T) { pause(t, "0.2.0", true) })
}

func TestUpgradeAfterCreateFailed(t *testing.T) {
	u := onRelease(t, "0.1.0", true)
	heal := breakAL2023(u.story, awssim.NeverJoin)
	u.migrate().Up().Fails("CREATE_FAILED")

	u.install().Up().Fails("CREATE_FAILED")
	u.expectUntouched()
	heal()
	u.stack.Up().Succeeds()

	u.expectRolledOnto(lab.AL2023)
}

// The settings in state are the last that the old plugin will ever see.
func TestUpgradeWithOtherSettings(t *testing.T) {
	u := onRelease(t, "0.1.0", true, "drain.skip", true)
	u.needReady(3).Up().Succeeds()

	u.install()
	u.migrate("drain.skip", nil)
	u.interruptWhenBlocked("spans an upgrade", "PodDisruptionBudget default/web")
	u.expectFirstStanding()
	u.edit("drain.force", true, "drain.stallTimeout", shortStall).Up().Succeeds("drain.force overrides")
	u.expectRolledOnto(lab.AL2023)

	// Back to the release, with pods that cannot move until the program has updated them.
	u.first = u.Group().Name
	u.needReady(2)
	u.edit("drain.force", nil).Set("follower", follower(u.story)).Up().Succeeds()
	u.edit("rotation", "1", "drain", nil).EditOption("workers", "version", lastVersion).Up().Succeeds()
	u.expectRolledOnto(lab.AL2023)

	// Under a skip the old plugin hears of no successor. It must not take that one for part of a teardown.
	u.edit("rotation", "2", "drain.skip", true).EditOption("workers", "version", nextVersion).Up().Succeeds()
	u.ExpectNoLeftovers()
}

// The old plugin would drain by its own rules, and know nothing of a hold.
func TestUpgradeAndRollInOneRun(t *testing.T) {
	t.Parallel()
	for name, pinned := range map[string]bool{"from a pinned version": true, "from the provider default": false} {
		t.Run(name, func(t *testing.T) {
			u := onRelease(t, "0.2.0", pinned)
			u.Deployment("single", 1)
			u.EditNode(u.Nodes(u.first)[0].Name, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, "eksroll.io/request", "hold") })
			u.Mark()
			u.pinned = true
			u.install()

			u.migrate().Up().Fails("on hold")
			u.EditNode(u.Nodes(u.first)[0].Name, func(n *corev1.Node) { delete(n.Annotations, "eksroll.io/request") })
			u.stack.Up().Succeeds("spans an upgrade")

			u.ExpectFloor("single", 1)
			u.expectRolledOnto(lab.AL2023)
		})
	}
}

func TestUpgradeBetweenWaves(t *testing.T) {
	u := onRelease(t, "0.2.0", true)
	u.migrate("drain.maxExtraNodes", 1, "drain.pauseAfter", 2).Up().Fails("paused")
	successor := u.newest().Name

	u.install().Preview().Succeeds("is paused", "Nodes: 2 drained, 1 left")
	u.edit("drain.pauseAfter", nil).Up().Succeeds()

	require.Equal(t, successor, u.Group().Name)
	require.Equal(t, 4, u.PeakInstances())
	require.Equal(t, awssim.Scaling{Min: 0, Desired: 3, Max: 450}, u.Group().Scaling)
	u.ExpectInstancesEmptyWhenTerminated()
	u.expectRolledOnto(lab.AL2023)
}

func TestUpgradeInASoak(t *testing.T) {
	u := onRelease(t, "0.2.0", true)
	u.migrate("drain.soak", longSoak).StartUp().AwaitOutput("soaking").Interrupt().Wait().Fails("interrupted")
	successor, began := u.newest().Name, u.group(u.first).Tags["eksroll.io/progress"]

	u.install().Preview().Succeeds("is soaking")
	u.stack.StartUp().AwaitOutput("soaking").Interrupt().Wait().Fails("interrupted")
	require.Equal(t, began, u.group(u.first).Tags["eksroll.io/progress"], "the soak counts from when it began")
	u.edit("drain.soak", "1s").Up().Succeeds()

	require.Equal(t, successor, u.Group().Name)
	u.ExpectMoves("api", 3)
	u.expectRolledOnto(lab.AL2023)
}

func TestUpgradeAfterARollback(t *testing.T) {
	u := onRelease(t, "0.2.0", true)
	u.migrate("drain.pauseAfter", 1).Up().Fails("paused")
	u.edit("drain.abort", true).Up().Fails(rolledBack)
	evictions := u.evictions()

	u.install().Preview().Succeeds("is rolled back")
	u.stack.Up().Fails(rolledBack)
	u.expectBack()
	require.Equal(t, evictions, u.evictions())

	u.edit("drain", nil)
	u.revert().Up().Succeeds()
	u.expectRolledOnto(lab.AL2)
}

func TestUpgradeOfSelfManagedGroups(t *testing.T) {
	u := onReleaseWith(t, "0.2.0", true, func(s *story) lab.Resource {
		s.stack.Set("idle", s.RollingAutoScalingGroup().With("desiredCapacity", 0).WithOption("version", lastVersion)).Up().Succeeds()
		return s.RollingAutoScalingGroup()
	})
	idle := u.first
	u.first = u.newest().Name
	u.onVersion("2", "drain.pauseAfter", 1).Up().Fails("paused")
	successor := u.newest().Name

	u.install().EditOption("idle", "version", nextVersion).Up().Fails("paused by drain.pauseAfter (1 of 3 nodes drained)")
	u.edit("drain", nil).Up().Succeeds()

	require.Equal(t, []string{idle, successor}, u.GroupNames())
	u.expectUnharmed()
	u.ExpectInstancesEmptyWhenTerminated()
	u.ExpectNoLeftovers()
	u.expectSettled()
}
