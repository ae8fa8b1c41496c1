package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

var (
	sequences = flag.Int("sequences", 2, "how many random sequences to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first sequence")
)

const (
	commandsPerSequence = 6
	poolSize            = 3
	leavingAnnotation   = "eksroll.io/leaving"
)

// A seed fixes the steps. Where an interrupt lands is up to the machine.
func TestRandomSequences(t *testing.T) {
	t.Parallel()
	for i := range uint64(*sequences) {
		seed := *firstSeed + i
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			m := newModel(t, seed)
			if seed%4 >= 2 { // chance alone seldom gets this far
				m.beginWithARollback()
			}
			for range commandsPerSequence {
				for range 1 + m.random.IntN(2) {
					m.change()
				}
				m.command()
			}
			if seed%2 == 0 || seed%5 == 0 {
				m.breakAndAbort()
			}
			m.converge()
			if seed%6 == 0 {
				m.rollBesideAnotherStack()
			}
		})
	}
}

// model is a user with a restless hand, and what they are entitled to expect.
type model struct {
	*story
	random *rand.Rand
	pools  []string
	kinds  map[string]kind
	// extra is how many nodes a pool's roll may add. inWaves is true if drain.maxExtraNodes says so.
	extra   int
	inWaves bool
	// chained is true if b depends on a.
	chained bool
	// original holds each pool as it was first declared.
	original map[string]lab.Resource
	heals    []func()
	// killed is true once Pulumi may have missed a group's creation.
	killed bool
	// held is true while a node may have a request, which only drain.timeout ends.
	held bool
	// alarm is the state of the alarm that is every pool's gate.
	alarm string
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{story: begin(t, lab.Options{}), random: rand.New(rand.NewPCG(seed, 0)), kinds: map[string]kind{}, original: map[string]lab.Resource{}}
	m.setAlarm("OK")
	m.pools = []string{"a", "b"}[:1+seed%2]
	m.extra, m.inWaves, m.chained = poolSize, seed%3 != 1, seed%8 == 1 || seed%8 == 7
	if m.inWaves {
		m.extra = pick(m, 1, 2)
	}
	if m.inWaves && seed%7 >= 5 {
		m.extra = 0
	}
	for i, pool := range m.pools {
		// Seeds 1 to 4 roll each kind both with waves and without. From 5 on, two pools may be of one kind.
		m.kinds[pool] = []kind{managedKind(), selfManagedKind()}[(seed/2+uint64(i)*(1+seed/4))%2]
		t.Logf("%s is a %s, with room for %d more nodes", pool, m.kinds[pool].component, m.extra)
		m.original[pool] = with(m.kinds[pool].declare(m.Cluster), "drain.stallTimeout", "3s", "drain.surge", m.random.IntN(4) == 0, "updateConfig.maxUnavailable", 1+m.random.IntN(3),
			"drain.evictHeldPods", []string{"default/autoscaler"},
			"drain.gates", gates(lab.Map{"alarm": "shop"}), "drain.soak", pick(m, "0s", "2s"), "drain.rollback", m.random.IntN(2) == 0)
		if m.inWaves {
			m.original[pool] = m.original[pool].With("drain.maxExtraNodes", m.extra)
		}
		if m.chained && i > 0 {
			m.original[pool] = m.original[pool].WithOption("dependsOn", []string{"${a}"})
		}
		m.stack.Set(pool, m.original[pool])
	}
	m.stack.Up().Succeeds()
	if seed%4 == 3 { // room for a roll, and no more
		m.heals = append(m.heals, m.AWS.LimitInstances((poolSize+m.extra)*len(m.pools)))
	}
	m.stack.Setenv("EKSROLL_RETRY", pick(m, "", "1"))
	m.DaemonSet("agent")
	m.Deployment("autoscaler", 1, lab.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"))
	m.withWorkloads()
	return m
}

func pick[T any](m *model, choices ...T) T { return choices[m.random.IntN(len(choices))] }

// change edits the program, or breaks or mends the world.
func (m *model) change() {
	pool := pick(m, m.pools...)
	kind := m.kinds[pool]
	edit := func(path string, values ...any) {
		value := pick(m, values...)
		m.t.Logf("edit %s.%s = %v", pool, path, value)
		m.stack.Edit(pool, path, value)
	}
	fault := func(what string, heal func()) {
		m.t.Log("fault:", what)
		m.heals = append(m.heals, heal)
	}
	switch m.random.IntN(30) {
	case 0, 1, 2:
		edit(kind.image.path, kind.image.values...)
	case 3:
		edit(kind.replacing.path, kind.replacing.values...)
	case 4:
		edit("rotation", "may", "june", nil)
	case 5:
		edit(kind.inPlace.path, kind.inPlace.values...)
	case 6:
		edit("drain.pauseAfter", 1, 2, nil)
	case 7:
		m.t.Log("revert", pool)
		m.stack.Set(pool, m.original[pool])
	case 8, 9:
		trouble := pick(m, awssim.NeverJoin, awssim.NeverJoin, awssim.StayNotReady, awssim.StartupTaint)
		fault(fmt.Sprint("new nodes, kind ", trouble), m.EKS.Break(trouble, awssim.AnyGroup))
		edit("rotation", "july", "august")
	case 10:
		m.Budget("web", lab.MinAvailable(3))
		fault("a budget of zero", func() { m.Budget("web", lab.MinAvailable(2)) })
	case 11:
		fault("api is never Ready on the next image", m.neverReadyOnNew("api"))
	case 12:
		fault("a DaemonSet is never Ready on the next image", m.neverReadyOnNew("agent"))
		edit(kind.image.path, kind.nextImage())
	case 13:
		if kind.component == lab.RollingASGType { // whose nodes have no such label
			fault("a new group launches nothing", m.launchNothing())
			edit("rotation", "december")
			break
		}
		fault("the group's nodes lack its label", m.unlabel(m.live(pool)))
	case 14:
		action := pick(m, kind.closingAction, "autoscaling:DeleteTags", "autoscaling:TerminateInstanceInAutoScalingGroup")
		fault(action+" is denied", m.AWS.Deny(action))
	case 15:
		fault("evictions are refused", m.API.Inject(kube.Fault{Match: kube.Request.IsEviction, Status: 429, Times: 1 + m.random.IntN(6)}))
	case 16:
		if g := m.live(pool); g.Status == "ACTIVE" && len(g.Nodes) > 0 && len(m.GroupNames()) > len(m.pools) {
			fault("a new node is cordoned", m.editUntilHealed(g.Nodes[:1], func(n *corev1.Node, broken bool) { n.Spec.Unschedulable = broken }))
		}
	case 17:
		state := pick(m, "ALARM", "INSUFFICIENT_DATA")
		m.setAlarm(state)
		fault("the alarm is in "+state, func() { m.setAlarm("OK") })
	case 18, 19:
		fault("a check fails once a pod has moved", m.failAfterMoves(pool, 1+m.random.IntN(6)))
		edit("rotation", "september", "october")
		edit("drain.rollback", true, true, nil)
	case 20, 21:
		if len(m.GroupNames()) == len(m.pools) { // a canary, for a later step to abort
			edit("rotation", "november")
			edit("drain.pauseAfter", 1)
			break
		}
		edit("drain.abort", true)
		fault("the roll is aborted", func() { m.stack.Edit(pool, "drain.abort", nil) })
	case 22, 23:
		edit("drain.windows", windowIn(10*time.Hour))
		fault("the window is closed", func() { m.stack.Edit(pool, "drain.windows", nil) })
	case 24, 25:
		if g, request := m.live(pool), pick(m, "hold", "abort"); len(g.Nodes) > 0 {
			fault("someone on call asks for "+request, m.requestUntilHealed(g.Nodes[0], request))
		}
	default:
		m.heal()
	}
}

// beginWithARollback has a gate fail in a first roll, and may cut the rollback short.
func (m *model) beginWithARollback() {
	pool := slices.MaxFunc(m.pools, func(a, b string) int { return m.podsOn(m.live(a).Name, "web") - m.podsOn(m.live(b).Name, "web") })
	heal := m.failAfterMoves(pool, 1+m.random.IntN(2)) // it has two pods of web at least
	run := m.stack.Edit(pool, m.kinds[pool].image.path, m.kinds[pool].nextImage()).Edit(pool, "drain.rollback", true).Edit(pool, "drain.stallTimeout", longStall).StartUp()
	if m.random.IntN(2) == 0 {
		m.t.Log("a rollback of", pool, "is interrupted")
		run.AwaitOutput("rolling back").Interrupt().Wait().Fails()
	} else {
		m.t.Log(pool, "is rolled back")
		run.Wait().Fails(rolledBack)
	}
	m.stack.Edit(pool, "drain.stallTimeout", "3s")
	m.expectUnharmed()
	heal()
}

func (m *model) setAlarm(state string) {
	m.alarm = state
	m.AWS.SetAlarm("shop", state, "")
}

// failAfterMoves gives a pool a second gate, which fails after so many more evictions.
func (m *model) failAfterMoves(pool string, moves int) (heal func()) {
	var healed atomic.Bool
	limit := m.evictions() + moves
	m.stack.Edit(pool, "drain.gates", gates(lab.Map{"alarm": "shop"}, m.healthCheck(func() bool { return !healed.Load() && m.evictions() >= limit })))
	return func() { healed.Store(true) }
}

// neverReadyOnNew fails the workload's pods on the nodes of the next image that join from now on.
func (m *model) neverReadyOnNew(workload string) (heal func()) {
	existing := map[string]bool{}
	for _, node := range m.Nodes() {
		existing[node.Name] = true
	}
	return m.Kubelets.KeepUnready(func(pod *corev1.Pod, node *corev1.Node) bool {
		return pod.Labels["app"] == workload && !existing[node.Name] && (managedKind().hasNextImage(node) || selfManagedKind().hasNextImage(node))
	})
}

// launchNothing denies capacity to the self-managed groups that are created from now on.
func (m *model) launchNothing() (heal func()) {
	existing := m.GroupNames()
	return m.EKS.Break(awssim.NoCapacity, func(g awssim.Group) bool { return g.SelfManaged && !slices.Contains(existing, g.Name) })
}

func (m *model) unlabel(g awssim.Group) (heal func()) {
	return m.editUntilHealed(g.Nodes, func(n *corev1.Node, broken bool) {
		n.Labels[awssim.GroupLabel] = g.Name
		if broken {
			delete(n.Labels, awssim.GroupLabel)
		}
	})
}

func (m *model) requestUntilHealed(node, request string) (heal func()) {
	m.request(node, request)
	m.held = true
	return func() {
		m.held = false
		if slices.ContainsFunc(m.Nodes(), func(n corev1.Node) bool { return n.Name == node }) {
			m.request(node, "")
		}
	}
}

// editUntilHealed mends only the nodes that no roll has taken meanwhile. On the others, a cordon becomes the roll's to lift.
func (m *model) editUntilHealed(nodes []string, edit func(n *corev1.Node, broken bool)) (heal func()) {
	for _, node := range nodes {
		m.EditNode(node, func(n *corev1.Node) { edit(n, true) })
	}
	return func() {
		for _, node := range m.Nodes() {
			switch leaving := node.Annotations[leavingAnnotation]; {
			case !slices.Contains(nodes, node.Name):
			case leaving == "":
				m.EditNode(node.Name, func(n *corev1.Node) { edit(n, false) })
			case leaving == "already-cordoned":
				m.EditNode(node.Name, func(n *corev1.Node) { n.Annotations[leavingAnnotation] = "cordoned" })
			}
		}
	}
}

func (m *model) heal() {
	m.t.Log("heal")
	for _, heal := range m.heals {
		heal()
	}
	m.heals = nil
}

// command runs Pulumi once. It may fail in any way that keeps the promises.
func (m *model) command() {
	pool := pick(m, m.pools...)
	group, drain := lab.URN(pool, m.kinds[pool].component, m.kinds[pool].child), lab.URN(pool, m.kinds[pool].component, drainType)
	flags := pick(m, nil, nil, nil, nil,
		[]string{"--target", group}, []string{"--target", drain}, []string{"--target", group, "--target-dependents"},
		[]string{"--exclude", group}, []string{"--exclude", drain}, []string{"--replace", group}, []string{"--replace", drain}, []string{"--refresh"})
	if m.random.IntN(3) == 0 {
		flags = append(flags, "--continue-on-error")
	}
	if m.random.IntN(6) == 0 {
		m.t.Log("refresh")
		m.stack.Refresh().Succeeds()
	}
	ending, after := pick(m, "", "", "", "Ctrl-C", "kill -9"), m.random.IntN(1+m.random.IntN(40))
	m.t.Log("up", flags, ending)

	deletions, activity := len(m.Deletions()), m.activity()
	gated, evictions := m.isGated(), m.evictions()
	limit, limited := m.instanceLimit(flags)
	failed, began := m.failedAttempts(), time.Now()
	for _, pool := range m.pools {
		m.stack.Edit(pool, "drain.timeout", map[bool]any{true: "12s"}[m.held])
	}
	run := m.stack.StartUp(flags...)
	for ending != "" && !run.Exited() && m.activity() < activity+1+after {
		time.Sleep(5 * time.Millisecond)
	}
	switch {
	case run.Exited():
	case ending == "Ctrl-C":
		run.Interrupt()
	case ending == "kill -9":
		run.Kill().Wait()
		m.killed = true
		m.awaitPluginExit(run)
		m.stack.Run("cancel", "--yes").Succeeds()
	}
	result := run.Wait().Omits("panic", "snapshot integrity")
	m.t.Logf("exit %d %s; rolled back: %t", result.ExitCode, firstError(result.Output), strings.Contains(result.Output, rolledBack))

	m.expectUnharmed()
	if result.ExitCode == 0 && m.evictions() > evictions {
		m.expectWhole()
	}
	if peak, _ := m.EKS.Usage(began); limited && peak > limit {
		m.t.Errorf("%d instances ran at once, and the limit is %d", peak, limit)
	}
	if gated && m.evictions() > evictions {
		m.t.Errorf("pods were evicted while the alarm was in %s", m.alarm)
	}
	for _, deletion := range m.Deletions()[deletions:] {
		relieved := m.chained && deletion.Group[:1] == "a"                                               // it may have been drained, and given up its instances, in an earlier run
		if deletion.Status != "CREATE_FAILED" && !slices.Contains(failed, deletion.Group) && !relieved { // a failed attempt need only be empty
			m.expectHealthySuccessor(deletion.Group)
		}
	}
	if m.t.Failed() {
		m.t.Fatal(result.Output)
	}
}

// expectUnharmed holds instances to the promise too, since no fault here ends one.
func (m *model) expectUnharmed() {
	m.t.Helper()
	m.story.expectUnharmed()
	m.ExpectInstancesEmptyWhenTerminated()
}

// instanceLimit is the most instances that the next run may have. It is known for a roll in waves that has yet to begin.
func (m *model) instanceLimit(flags []string) (limit int, known bool) {
	running, _ := m.EKS.Usage(time.Now())
	atRest := len(m.GroupNames()) == len(m.pools) && running == poolSize*len(m.pools)
	return (poolSize + m.extra) * len(m.pools), m.inWaves && atRest && !slices.Contains(flags, "--replace")
}

// failedAttempts are the groups that have never had an instance: self-managed ones that launch nothing, and any that had no spare node.
func (m *model) failedAttempts() (names []string) {
	ended := m.EKS.Terminations()
	for _, g := range m.EKS.Groups() {
		if len(g.ASG.Instances) == 0 && !slices.ContainsFunc(ended, func(t awssim.Termination) bool { return t.Group == g.Name }) {
			names = append(names, g.Name)
		}
	}
	return names
}

// isGated reports whether no pod may move in the next run. With a roll under way, that could be a revert or a rollback.
func (m *model) isGated() bool { return m.alarm != "OK" && len(m.GroupNames()) == len(m.pools) }

// activity counts the writes that a run makes, so that interrupts fall in all its phases on any machine.
func (m *model) activity() int { return len(m.AWS.Writes()) + m.API.Count(kube.Request.IsWrite) }

func (m *model) expectHealthySuccessor(deleted string) {
	successor := m.live(deleted[:1])
	require.NotEqual(m.t, deleted, successor.Name)
	require.Equal(m.t, "ACTIVE", successor.Status, "%s was deleted for %s", deleted, successor.Name)
	require.NotEmpty(m.t, successor.Nodes, "%s was deleted for %s", deleted, successor.Name)
	for _, node := range m.Nodes(successor.Name) {
		require.Equal(m.t, corev1.ConditionTrue, kube.NodeReadiness(&node), "%s was deleted for %s", deleted, successor.Name)
		require.NotContains(m.t, taintKeys(node.Spec.Taints), awssim.StartupTaintKey)
	}
}

// live is the group that state holds for a pool. A run may end after it deleted a failed attempt, and before it made the next.
func (m *model) live(pool string) awssim.Group {
	groups := m.stack.Export().OfType(m.kinds[pool].child)
	i := slices.IndexFunc(groups, func(r lab.ResourceState) bool { return !r.Delete && strings.HasSuffix(r.URN, "::"+pool) })
	if i >= 0 {
		if name := strings.TrimPrefix(groups[i].ID, lab.ClusterName+":"); slices.Contains(m.GroupNames(), name) {
			return m.group(name)
		}
	}
	return awssim.Group{Status: "gone"}
}

func (m *model) expectWhole() {
	m.t.Helper()
	for _, workload := range m.guarded {
		if ready := m.Record(workload).Ready(); ready < 3 {
			m.t.Errorf("%s has %d of 3 pods Ready", workload, ready)
		}
	}
}

// breakAndAbort stops a roll somewhere, and breaks what it has moved. An abort must then make all whole on the old nodes.
func (m *model) breakAndAbort() {
	m.converge()
	pool := slices.MaxFunc(m.pools, func(a, b string) int { return m.podsOn(m.live(a).Name, "web") - m.podsOn(m.live(b).Name, "web") })
	old, site := m.live(pool), httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer site.Close()
	running, _ := m.EKS.Usage(time.Now())
	lift, before := m.AWS.LimitInstances(running+m.extra), m.stack.Resources[pool]
	drained := 1 + m.random.IntN(poolSize)
	run := m.stack.Set(pool, with(before, "rotation", "last", "drain.soak", longSoak, "drain.gates", gates(lab.Map{"url": site.URL}))).StartUp()
	run.AwaitOutput(fmt.Sprintf("(%d of %d)", drained, poolSize)).Interrupt().Wait().Fails()

	tried, trouble := m.live(pool), pick(m, "workloads", "nodes", "gate")
	m.t.Logf("after node %d of %s, these break: %s", drained, pool, trouble)
	switch trouble {
	case "workloads":
		m.heals = append(m.heals, m.Kubelets.KeepUnready(func(_ *corev1.Pod, n *corev1.Node) bool { return slices.Contains(tried.Nodes, n.Name) }))
	case "nodes":
		for _, node := range tried.Nodes {
			m.MakeUnreachable(node)
		}
	}
	site.Close()
	m.stack.Edit(pool, "drain.abort", true).Up().Fails(rolledBack)
	m.expectWhole()
	require.Zero(m.t, m.podsOn(tried.Name, "web")+m.podsOn(tried.Name, "api"))
	require.Len(m.t, m.group(old.Name).Nodes, poolSize)

	m.stack.Set(pool, before).Up().Succeeds()
	m.expectWhole()
	lift()
	m.Mark()
}

// rollBesideAnotherStack rolls a group in each of two stacks at once, and may lose the other's runner.
func (m *model) rollBesideAnotherStack() {
	other := m.Stack().Set("other", pick(m, managedKind(), selfManagedKind()).declare(m.Cluster).With("updateConfig.maxUnavailable", poolSize))
	other.Up().Succeeds()
	m.StatefulSet("spread", 2*poolSize, lab.OnePerNode)
	m.Mark()
	m.stack.Edit(m.pools[0], "rotation", "beside")
	evictions, ours, theirs := m.evictions()+1+m.random.IntN(3), m.stack.StartUp(), other.Edit("other", "rotation", "beside").StartUp()
	if m.random.IntN(2) == 0 {
		m.t.Log("the other stack's runner is lost")
		m.Eventually("some evictions", func() bool { return m.evictions() >= evictions })
		theirs.Lose().Wait()
		other.Run("cancel", "--yes").Succeeds()
		theirs = other.StartUp()
	}
	ours.Wait().Succeeds()
	theirs.Wait().Succeeds()
	m.expectUnharmed()
	m.ExpectFloor("spread", 2*poolSize-1)
}

// converge mends everything. One `up` must then finish, and leave nothing behind.
// Only a rollback that was cut short takes an `up` of its own first.
func (m *model) converge() {
	m.heal()
	for _, pool := range m.pools {
		m.stack.Edit(pool, "drain.pauseAfter", nil).Edit(pool, "drain.stallTimeout", "45s").Edit(pool, "drain.timeout", nil)
	}
	result := m.retry()
	if result.ExitCode != 0 {
		result.Says(rolledBack).Omits("roll stopped")
		m.t.Log("a rollback was finished")
		result = m.retry()
	}
	result.Succeeds()
	m.expectUnharmed()

	var live []string
	for _, pool := range m.pools {
		g := m.live(pool)
		require.Len(m.t, g.Nodes, poolSize)
		require.Empty(m.t, g.ASG.Suspended)
		for _, node := range m.Nodes(g.Name) {
			require.Equal(m.t, m.kinds[pool].imageIn(m.stack.Resources[pool]), node.Labels[m.kinds[pool].imageLabel], node.Name)
		}
		live = append(live, g.Name)
	}
	for _, name := range m.GroupNames() {
		if !slices.Contains(live, name) {
			require.True(m.t, m.killed, "%s was left behind", name)
			result.Says(name + " is drained but still running")
			m.EKS.Delete(name)
		}
	}
	m.expectUnharmed()
	m.ExpectNoLeftovers()
	m.AwaitReady("web", 3)
	m.AwaitReady("api", 3)
	if m.inWaves { // state learns the size that waves gave a group from a refresh
		m.stack.Refresh().Succeeds()
	}
	m.stack.Preview("--expect-no-changes").Succeeds()
}

func firstError(output string) string {
	_, summary, _ := strings.Cut(output, "Diagnostics:")
	_, rest, _ := strings.Cut(summary, "error: ")
	rest = strings.TrimPrefix(rest, "1 error occurred:\n")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimLeft(line, "* \t")
}
