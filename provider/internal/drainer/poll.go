package drainer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

const (
	pollInterval = 3 * time.Second
	// An answer lists every instance, so a larger group is asked about less often. The watch
	// shows its nodes meanwhile, and whatever cannot be taken back is preceded by a fresh answer.
	pollPerInstance, longestPoll = 30 * time.Millisecond, 30 * time.Second
)

// observation is one answer of AWS.
type observation struct {
	groups  drain.Groups
	err     error
	askedAt time.Time
}

// gateAnswers are one answer of the gates.
type gateAnswers struct {
	gates   []gate.Answer
	askedAt time.Time
}

// poll stands in for the watches that AWS and the gates do not have. The channel yields a function that applies the news.
func (r *loop) poll(ctx context.Context) <-chan func() {
	news := make(chan func())
	every := func(interval time.Duration, ask func() (apply func())) {
		r.requests.Go(func() {
			for {
				select {
				case <-time.After(interval):
				case <-ctx.Done():
					return
				}
				select {
				case news <- ask():
				case <-ctx.Done():
				}
			}
		})
	}
	every(groupsInterval(r.roll), func() func() { latest := r.observe(ctx); return func() { r.learn(latest) } })
	if len(r.roll.Gates) > 0 {
		every(pollInterval, func() func() { latest := r.consult(ctx); return func() { r.heed(latest) } })
	}
	if r.roll.Stage == drain.Soak {
		every(ledgerInterval, func() func() { _ = r.lease.write(ctx); return func() {} }) // a failure only makes a later soak longer
	}
	return news
}

func groupsInterval(roll drain.Roll) time.Duration {
	var instances int
	for _, g := range roll.All() {
		instances += g.Desired
	}
	return min(max(time.Duration(instances)*pollPerInstance, pollInterval), longestPoll)
}

func (r *loop) observe(ctx context.Context) observation {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	latest := observation{askedAt: time.Now()}
	latest.groups, latest.err = r.outside.Observe(ctx)
	return latest
}

func (r *loop) consult(ctx context.Context) gateAnswers {
	askedAt := time.Now()
	return gateAnswers{r.outside.AskGates(ctx), askedAt}
}

// learn has an error halt the roll until AWS answers again.
func (r *loop) learn(latest observation) {
	if latest.askedAt.Before(r.learntAt) {
		return // the poll was overtaken
	}
	r.learntAt = latest.askedAt
	if latest.err == nil {
		r.roll.Groups = latest.groups
		r.live.Update(func(c *snapshot.Cluster) { c.Assign(latest.groups.All()...) })
	}
	if errors.Is(latest.err, cloud.ErrExpired) {
		r.roll.Expired = latest.err
	} else {
		r.roll.Unread = latest.err
	}
}

func (r *loop) heed(latest gateAnswers) {
	if !latest.askedAt.Before(r.gatesAskedAt) {
		r.roll.Gates, r.gatesAskedAt = latest.gates, latest.askedAt
	}
}

// noticeEndedNodes asks AWS as soon as the node of an ending instance falls silent or goes, since its slot may be free by then.
func (r *loop) noticeEndedNodes(ctx context.Context) {
	if !r.roll.InWaves() {
		return
	}
	var signs []string
	r.live.Locked(func(c *snapshot.Cluster) {
		for _, g := range r.roll.Old {
			if len(g.Ending) == 0 {
				continue
			}
			nodes := c.NodesOf(g)
			for _, instance := range g.Ending {
				if i := slices.IndexFunc(nodes, func(n *snapshot.Node) bool { return n.Instance == instance }); i < 0 {
					signs = append(signs, instance+" gone")
				} else if !nodes[i].Ready {
					signs = append(signs, instance+" silent")
				}
			}
		}
	})
	if slices.ContainsFunc(signs, func(sign string) bool { return !slices.Contains(r.signs, sign) }) {
		r.learn(r.observe(ctx))
	}
	r.signs = signs
}

// refresh asks AWS and the gates now.
func (r *loop) refresh(ctx context.Context) {
	r.learn(r.observe(ctx))
	r.heed(r.consult(ctx))
}

// gateSpacing bounds how often the gates are asked, however fast pods could move.
const gateSpacing = 500 * time.Millisecond

// askGates comes before every step that disrupts, so that none rests on an answer from before the last one took effect.
func (r *loop) askGates(ctx context.Context) {
	time.Sleep(time.Until(r.gatesAskedAt.Add(gateSpacing)))
	r.heed(r.consult(ctx))
}
