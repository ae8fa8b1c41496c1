// Package gate asks the user's own health checks: a CloudWatch alarm, a URL or a Prometheus query. It also calls the user's hooks.
//
// What a roll does about an answer is decided elsewhere. An Answer or a Reply
// is safe to show: it holds no credential, and it is one line of plain text.
package gate

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// Timeout is how long a gate has to answer.
const Timeout = 10 * time.Second

// Verdict is what a gate says of the product's health.
type Verdict string

// The verdicts. Unknown is no evidence either way.
const (
	Pass    Verdict = "pass"
	Fail    Verdict = "fail"
	Unknown Verdict = "unknown"
)

// Answer is what one gate said once.
type Answer struct {
	// Index is the gate's place in `drain.gates`.
	Index int
	// Gate names it, like "drain.gates[0] (alarm api-5xx)".
	Gate    string
	Verdict Verdict
	// Detail says why, like "it answers 503 Service Unavailable".
	Detail string
	// Broken comes with Unknown when waiting will not help: the alarm does not exist, or may not be read.
	Broken bool
	// Waits is true for a gate whose failure is no harm.
	Waits bool
}

// Reach is the way to what lies behind the run's own credentials.
type Reach struct {
	// Alarms reads some alarms in the cluster's region.
	Alarms func(ctx context.Context, names []string) map[string]cloud.Alarm
	// Cluster is authenticated to the API server at ClusterURL. Without it, a path on the cluster is Unknown.
	Cluster    *http.Client
	ClusterURL string
}

// New returns a gate for each spec, in order.
func New(specs []Spec, reach Reach) []*Gate {
	gates := make([]*Gate, len(specs))
	for i, spec := range specs {
		gates[i] = &Gate{index: i, spec: spec, reach: reach}
	}
	return gates
}

// AskAll asks the gates side by side, and returns their answers in order, within Timeout.
func AskAll(ctx context.Context, gates []*Gate) []Answer {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	answers := make([]Answer, len(gates))
	var asking sync.WaitGroup
	var alarmed []int
	for i, gate := range gates {
		if gate.spec.Alarm != "" {
			alarmed = append(alarmed, i)
		} else {
			asking.Go(func() { answers[i] = gate.ask(ctx, nil) })
		}
	}
	if len(alarmed) > 0 {
		alarms := readAlarms(ctx, gates)
		for _, i := range alarmed {
			answers[i] = gates[i].ask(ctx, alarms)
		}
	}
	asking.Wait()
	return answers
}

// A finding is an answer before it is made safe to show.
type finding struct {
	verdict Verdict
	broken  bool
	// down is true when the site of a {url} gate gave no answer at all.
	down bool
	// says is in our own words. quote comes from outside, so it may hold anything.
	says, quote string
}

func (f finding) detail(spec Spec) string {
	// What a server says of a secret alarm, URL or query can give it away in more ways than a mask could know.
	if f.quote == "" || spec.Secret {
		return f.says
	}
	return f.says + ": " + plain(mask(f.quote, spec.credentials()), maxQuote)
}

// Gate is one entry of `drain.gates`.
type Gate struct {
	index int
	spec  Spec
	reach Reach

	mu sync.Mutex
	// passed is true once it has, and silences counts the tries since the last answer.
	passed   bool
	silences int
}

// maxSilences is how many tries in a row a site that has passed may go without answering.
const maxSilences = 3

// remember turns a site that has gone down into a failure. One that never answered may only be out of this machine's reach.
func (g *Gate) remember(found finding) finding {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passed = g.passed || found.verdict == Pass
	if !found.down {
		g.silences = 0
		return found
	}
	g.silences++
	if g.passed && g.silences >= maxSilences {
		found.verdict, found.says = Fail, fmt.Sprintf("it passed before, and for %d tries in a row %s", maxSilences, found.says)
	}
	return found
}

func (g *Gate) ask(ctx context.Context, alarms map[string]cloud.Alarm) Answer {
	found := g.remember(g.find(ctx, alarms))
	return Answer{Index: g.index, Gate: g.name(), Verdict: found.verdict, Detail: found.detail(g.spec), Broken: found.broken, Waits: g.spec.Wait}
}

func (g *Gate) find(ctx context.Context, alarms map[string]cloud.Alarm) finding {
	switch _, err := g.spec.Check(); {
	case err != nil:
		return finding{verdict: Unknown, broken: true, says: err.Error()}
	case g.spec.Alarm != "":
		return judgeAlarm(alarms[g.spec.Alarm])
	case g.spec.Query != "":
		return askQuery(ctx, g.spec, g.reach)
	default:
		return askURL(ctx, g.spec, g.reach)
	}
}

func (g *Gate) name() string {
	kind, subject := "url", g.spec.publicURL()
	switch {
	case g.spec.Alarm != "":
		kind, subject = "alarm", g.spec.Alarm
	case g.spec.Query != "":
		kind, subject = "query", g.spec.Query
	}
	if g.spec.Secret {
		subject = masked
	}
	return fmt.Sprintf("drain.gates[%d] (%s)", g.index, plain(kind+" "+subject, maxName))
}
