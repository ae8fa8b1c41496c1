package drainer

import (
	"context"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// observation is one answer of an Observer.
type observation struct {
	groups drain.Groups
	err    error
}

// poll stands in for a watch, which EKS does not have.
func (r *loop) poll(ctx context.Context) <-chan observation {
	news := make(chan observation)
	go func() {
		for {
			select {
			case <-time.After(pollInterval):
			case <-ctx.Done():
				return
			}
			select {
			case news <- r.ask(ctx):
			case <-ctx.Done():
			}
		}
	}()
	return news
}

func (r *loop) ask(ctx context.Context) observation {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	groups, err := r.observe(ctx)
	return observation{groups, err}
}

// learn has an error hold the roll until AWS answers again. A teardown has no successor to doubt.
func (r *loop) learn(latest observation) {
	if latest.err == nil {
		r.roll.Groups = latest.groups
		r.live.Update(func(c *snapshot.Cluster) { c.Assign(latest.groups.All()...) })
	}
	if r.roll.Goal != drain.Teardown {
		r.roll.Unread = latest.err
	}
}
