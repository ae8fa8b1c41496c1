package sim

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func everyHook() []any { return Hooks("beforeRoll", "beforeNode", "afterNode", "afterRoll") }

// passed spells the calls that have, as "when direction outcome".
func (s scene) passed() (calls []string) {
	for _, call := range filter(s.HookCalls(), func(call HookCall) bool { return call.Status == http.StatusOK }) {
		calls = append(calls, strings.TrimSpace(call.When+" "+call.Direction+" "+call.Outcome))
	}
	return calls
}

func (s scene) lastHookCall() HookCall { return s.HookCalls()[len(s.HookCalls())-1] }

func answering(when string, status int) func(HookCall) int {
	return func(call HookCall) int { return map[bool]int{true: status, false: http.StatusOK}[call.When == when] }
}

func TestHooksAreCalledInOrderAndOneNodeAtATime(t *testing.T) {
	act(t, func(s scene) {
		web := s.Run(&Workload{Name: "web", Replicas: 8, OnePerNode: true, Step: 8})
		s.migrate("hooks", everyHook()).Preview().Succeeds(t, "Calls: drain.hooks[1] (beforeNode "+HookURL+")", "Pace: 1 node at a time")
		require.Empty(t, s.HookCalls())
		s.AnswerHooks(func(call HookCall) int {
			i := slices.IndexFunc(s.nodes, func(n *node) bool { return n.Name == call.Node })
			switch call.When {
			case "beforeRoll":
				assert.Zero(t, count(s.nodes, isCordoned))
				assert.Equal(t, 16, count(s.nodes, (*node).ready))
			case "beforeNode":
				assert.True(t, isCordoned(s.nodes[i]) && s.nodes[i].instance.isBusy())
			case "afterNode":
				assert.False(t, s.nodes[i].instance.isBusy())
				assert.Equal(t, 8, count(web.pods, (*pod).ready))
			}
			if call.Waited < 20*time.Minute { // which is longer than a stall
				return map[bool]int{true: http.StatusServiceUnavailable, false: http.StatusOK}[len(s.hookCalls) < 200]
			}
			return http.StatusOK
		})

		s.stack.Up().Succeeds(t, "waiting for drain.hooks[1] (beforeNode "+HookURL+") for node node-")

		nodes := slices.Repeat([]string{"beforeNode forward", "afterNode forward"}, 8)
		require.Equal(t, slices.Concat([]string{"beforeRoll forward"}, nodes, []string{"afterRoll forward done"}), s.passed())
		calls := s.HookCalls()
		require.InDelta(t, 20, calls[1].Waited.Seconds(), 1, "Retry-After")
		call := calls[len(calls)-2]
		require.Equal(t, []string{clusterName, "shop/prod", s.first.name, s.newest().name}, []string{call.Cluster, call.Stack, call.OldGroup, call.NewGroup})
		require.Contains(t, zones, call.Zone)
		require.Regexp(t, "^i-", call.InstanceID)
		s.expectRolled(web)
	}, func(c *Component) { c.Size, c.Pace = 8, 0 })
}

func TestAHookStopsTheRollAndIsNoHarm(t *testing.T) {
	for code, c := range map[string]struct {
		status int
		says   string
		took   time.Duration
	}{
		"refused":   {http.StatusConflict, "refuses: it answers 409 Conflict", 0},
		"timed out": {http.StatusAccepted, "has not passed within its timeout of 1h", time.Hour},
		"unknown":   {0, "gives no verdict", 15 * time.Minute},
	} {
		t.Run(code, func(t *testing.T) {
			act(t, func(s scene) {
				web := s.runWeb()
				s.AnswerHooks(answering("afterNode", c.status))

				s.migrate("hooks", everyHook(), "rollback", nil, "force", true).Up().Fails(t, c.says).Omits(t, "rolling back", "or revert the change")

				require.Equal(t, 1, s.moves())
				require.Equal(t, "stopped", s.lastHookCall().Outcome)
				require.InDelta(t, c.took.Seconds(), s.HookCalls()[len(s.HookCalls())-2].Waited.Seconds(), 60)
				s.AnswerHooks(nil)
				s.stack.Up().Succeeds(t)
				s.expectRolled(web)
			})
		})
	}
}

func TestNoHookStopsTheWayBack(t *testing.T) {
	for _, status := range []int{http.StatusConflict, http.StatusAccepted, 0} {
		act(t, func(s scene) {
			web, db := s.runWeb(), s.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 1})
			run := s.migrate("hooks", everyHook(), "rollback", nil, "soak", "1h").Start("up").AwaitOutput("soaking")
			s.AnswerHooks(func(HookCall) int { return status })

			s.breakOnImage2(db, true)
			time.Sleep(3 * time.Minute)

			s.expectWhole(1, db)
			time.Sleep(4 * time.Hour)
			s.AnswerHooks(nil)
			run.Wait().Fails(t, "The way back goes on although drain.hooks[0]", rolledBack)
			s.expectBack(web, db)
			last := s.lastHookCall()
			require.Equal(t, []string{"back", "rolled-back", s.first.name}, []string{last.Direction, last.Outcome, last.OldGroup})
		})
	}
}

func TestAfterRollComesHoweverTheRunEndsAndCannotFailIt(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()
		s.AnswerHooks(answering("afterRoll", http.StatusInternalServerError))
		s.migrate("hooks", everyHook(), "pauseAfter", 1).Up().Fails(t, "paused")
		require.Equal(t, "paused", s.lastHookCall().Outcome)

		run := s.set("pauseAfter", nil).Start("up")
		s.until("a second pod moves", func() bool { return web.moves == 2 })
		run.Interrupt().Wait().Fails(t, "interrupted")
		require.Equal(t, "stopped", s.lastHookCall().Outcome)

		s.stack.Up().Succeeds(t, "has not passed: it answers 500")
		require.Equal(t, "done", s.lastHookCall().Outcome)
	})
}

func TestAfterRollComesWhenTheRestOfTheProgramFails(t *testing.T) {
	act(t, func(s scene) {
		s.runWeb()
		s.stack.Add(&Component{Name: "broken", DependsOn: s.workers, Drain: Settings{"soak": "soon"}})

		s.migrate("hooks", everyHook()).Up().Fails(t, "drain.soak: must be")

		require.Equal(t, []string{"beforeRoll forward", "afterRoll forward stopped"}, s.passed())
	})
}

func TestADestroyWaitsForNoHook(t *testing.T) {
	act(t, func(s scene) {
		s.runWeb()
		s.set("hooks", everyHook()).Up().Succeeds(t)
		s.AnswerHooks(func(HookCall) int { return http.StatusNotFound })

		s.stack.Destroy().Succeeds(t)
	})
}

func TestAGateThatWaitsHoldsTheRollAndIsNoHarm(t *testing.T) {
	act(t, func(s scene) {
		web := s.runWeb()
		run := s.migrate("gates", []any{Settings{"alarm": AlarmName, "wait": true}}, "rollback", nil).Start("up")
		awaitMove(t, s.World, web)

		s.Alarm(true)
		s.expectStall(run.Wait(), "[gate-waiting]").Omits(t, "rolling back")
		run = s.stack.Start("up").AwaitOutput("drain.gates[0]")
		require.Equal(t, 1, s.moves())
		s.Alarm(false)

		run.Wait().Succeeds(t)
		require.Equal(t, 3, s.moves())
	})
}

func TestANodeStaysInItsLoadBalancerUntilItsHookHasPassed(t *testing.T) {
	act(t, func(s scene) {
		shapes()["their own nodes"].deploy(s.World)
		s.AnswerHooks(answering("beforeNode", http.StatusAccepted))

		s.migrate("hooks", everyHook()).Up().Fails(t, "has not passed within its timeout")

		require.Zero(t, s.countNodes(s.first, isExcluded))
	})
}
