package drainer

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// withdrawalBudget is four times what a target group takes by default.
const withdrawalBudget = 20 * time.Minute

// Withdraw takes the nodes of a vacant group out of the load balancers, and returns once no request can reach them.
func (d *Drainer) Withdraw(ctx context.Context, g snapshot.Group, o drain.Options) error {
	err := wait.PollUntilContextTimeout(ctx, confirmInterval, withdrawalBudget, true, func(ctx context.Context) (done bool, err error) {
		var marks []drain.Mark
		err = d.Inspect(ctx, drain.Groups{Old: []snapshot.Group{g}}, requestTimeout, func(c *snapshot.Cluster) {
			marks, done = drain.Withdraw(c, g, o, time.Now())
		})
		for _, mark := range marks {
			if err := applyMark(ctx, d.client, mark); err != nil {
				return false, err
			}
		}
		return done, err
	})
	if err != nil {
		return fmt.Errorf("taking its nodes out of the load balancers: %w", err)
	}
	return nil
}
