package cloud

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/stretchr/testify/assert"
)

func TestJudgeTargets(t *testing.T) {
	healthy := types.TargetHealth{State: "healthy"}
	initial := types.TargetHealth{State: "initial", Reason: "Elb.InitialHealthChecking"}
	unused := types.TargetHealth{State: "unused", Reason: "Target.NotInUse"}
	unchecked := types.TargetHealth{State: "unavailable", Reason: "Target.HealthCheckDisabled"}
	for name, c := range map[string]struct {
		targets        map[string]types.TargetHealth
		healthy, total int
	}{
		"one is still checked":      {map[string]types.TargetHealth{"old": healthy, "a": healthy, "b": initial}, 1, 2},
		"one is not registered":     {map[string]types.TargetHealth{"old": healthy, "a": healthy}, 1, 2},
		"the checks are off":        {map[string]types.TargetHealth{"a": unchecked, "b": unchecked}, 2, 2},
		"one is in another zone":    {map[string]types.TargetHealth{"old": healthy, "a": healthy, "b": unused}, 1, 1},
		"both are in another zone":  {map[string]types.TargetHealth{"old": healthy, "a": unused, "b": unused}, 0, 2},
		"no listener has the group": {map[string]types.TargetHealth{"old": unused, "a": unused, "b": unused}, 0, 0},
	} {
		var targets []types.TargetHealthDescription
		for id, health := range c.targets {
			targets = append(targets, types.TargetHealthDescription{Target: &types.TargetDescription{Id: &id}, TargetHealth: &health})
		}
		got := judgeTargets("web", targets, []string{"a", "b"})
		assert.Equal(t, [2]int{c.healthy, c.total}, [2]int{got.Healthy, got.Total}, name)
	}
}
