package drainer

import (
	"context"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// observation is one answer of the Outside.
type observation struct {
	groups  drain.Groups
	err     error
	gates   []gate.Answer
	askedAt time.Time
}

// poll stands in for a watch, which EKS does not have.
func (r *loop) poll(ctx context.Context) <-chan observation {
	news := make(chan observation)
	r.requests.Go(func() {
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
	})
	return news
}

func (r *loop) ask(ctx context.Context) observation {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	latest := observation{askedAt: time.Now()}
	latest.groups, latest.err = r.outside.Observe(ctx)
	latest.gates = r.outside.AskGates(ctx)
	return latest
}

// learn has an error hold the roll until AWS answers again. A teardown has no successor to doubt.
func (r *loop) learn(latest observation) {
	if latest.askedAt.Before(r.learntAt) {
		return // the poll was overtaken
	}
	if r.learntAt = latest.askedAt; !latest.askedAt.Before(r.gatesAskedAt) {
		r.roll.Gates = latest.gates
	}
	if latest.err == nil {
		r.roll.Groups = latest.groups
		r.live.Update(func(c *snapshot.Cluster) { c.Assign(latest.groups.All()...) })
	}
	if r.roll.Goal != drain.Teardown {
		r.roll.Unread = latest.err
	}
}

// gateSpacing bounds how often the gates are asked, however fast pods could move.
const gateSpacing = 500 * time.Millisecond

// askGates comes before every step that disrupts, so that none rests on an answer from before the last one took effect.
func (r *loop) askGates(ctx context.Context) {
	time.Sleep(time.Until(r.gatesAskedAt.Add(gateSpacing)))
	r.gatesAskedAt = time.Now()
	r.roll.Gates = r.outside.AskGates(ctx)
}
