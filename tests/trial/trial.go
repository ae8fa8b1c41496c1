// Package trial checks, on a real EKS cluster, the assumptions that the lab can only simulate. `make trial` runs it.
package trial

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Trial is one run against one cluster.
type Trial struct {
	Cluster string
	// Image is that of the workload, which needs nothing but to run.
	Image string
	AWS   aws.Config
	// Pulumi is the CLI. Env is its environment, with the plugin on the PATH.
	Pulumi string
	Env    []string
	// SecretsProvider is that of the trial's own stack. The default is a passphrase that is thrown away.
	SecretsProvider string
	In              io.Reader
	Out             io.Writer
	// Results is the file to write.
	Results string
	// Poll is how often AWS and the cluster are asked while the trial waits.
	Poll time.Duration
	// Minute is the unit of the waits in which EKS may act by itself. The lab's is shorter than a real one.
	Minute time.Duration
	// OnStep, if set, is called before each step's command, and again between that and its checks.
	OnStep func(step string, done bool)
}

// ErrBroken is the error of a trial in which not every assumption held.
var ErrBroken = errors.New("not every assumption held")

// Run asks, tries each step, and cleans up however that ends.
func (t Trial) Run(ctx context.Context) error {
	if t.Cluster == "" {
		return errors.New("name the cluster: make trial CLUSTER=name")
	}
	w, err := discover(ctx, t, "eksroll-trial-"+strings.ToLower(rand.Text()[:6]))
	if err != nil {
		return err
	}
	if !t.confirm(ctx, w) {
		return errors.New("nothing was created")
	}
	results := w.try(ctx)
	written := os.WriteFile(t.Results, []byte(results.markdown(w)), 0o644)
	t.say("\n%s\nThis is also in %s.", results.markdown(w), t.Results)
	err = errors.Join(written, w.cleanUp(context.WithoutCancel(ctx)))
	if !results.allHeld() {
		return errors.Join(ErrBroken, err)
	}
	return err
}

func (t Trial) confirm(ctx context.Context, w *world) bool {
	t.say(`In the EKS cluster %[1]s, in %[2]s, this trial creates and then deletes:
  managed node groups and Auto Scaling groups named %[3]s-*, with at most %[4]d %[5]s instances at once, which AWS bills
  the launch template %[3]s
  the namespace %[3]s, with %[6]d pods of the image %[7]s
  eksroll's Leases in kube-system, and its Events
It marks one of its own nodes as sick, and makes one of its own groups DEGRADED.
The groups use the node role and the subnets of the group %[8]s, which is not changed.
Their nodes have a taint, so only the trial's pods run there, and those that tolerate every taint.
Type the cluster's name to go on:`, t.Cluster, t.AWS.Region, w.name, 2*nodes, instanceType, replicas, t.Image, aws.ToString(w.model.NodegroupName))
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(t.In).ReadString('\n') // no answer is a no
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return line == t.Cluster
	case <-ctx.Done():
		return false
	}
}

func (t Trial) say(format string, args ...any) { _, _ = fmt.Fprintf(t.Out, format+"\n", args...) }

// try goes on past an assumption that is broken, and stops at a step that fails.
func (w *world) try(ctx context.Context) (all results) {
	var stop context.CancelFunc
	w.lifetime, stop = context.WithCancel(ctx)
	defer stop()
	go w.watch(w.lifetime)
	notify := func(step string, done bool) {
		if w.OnStep != nil {
			w.OnStep(step, done)
		}
	}
	goOn := true
	for _, s := range w.steps() {
		outcome := result{step: s.name, assumption: s.assumption}
		if goOn {
			w.say("\n== %s", s.name)
			notify(s.name, false)
			err := w.take(ctx, s)
			if ctx.Err() == nil {
				outcome.judge(err, "Its command failed. The terminal has the output.")
			}
			goOn = outcome.verdict == held
			if !goOn {
				w.say("%v", errors.Join(err, ctx.Err()))
			}
		}
		all = append(all, outcome)
		if goOn {
			notify(s.name, true)
		}
		for _, c := range s.checks {
			outcome := result{step: s.name, assumption: c.assumption}
			if goOn {
				w.check(ctx, c, &outcome)
			}
			all = append(all, outcome)
		}
	}
	return all
}

// take notes how the groups stood before a step.
func (w *world) take(ctx context.Context, s step) (err error) {
	if w.before, err = w.groups(ctx); err != nil {
		return err
	}
	w.mostInstances.Store(0)
	return s.run(ctx)
}

// check leaves an assumption untried if it could not be looked at.
func (w *world) check(ctx context.Context, c check, outcome *result) {
	now, err := w.groups(ctx)
	if err == nil && len(now) == 0 {
		err = finding("The trial has no group.")
	} else if err == nil {
		err = c.verify(ctx, now)
	}
	var found finding
	if err == nil || errors.As(err, &found) && ctx.Err() == nil {
		outcome.judge(err, string(found))
	} else {
		w.say("%s: %v", c.assumption, err)
	}
}
