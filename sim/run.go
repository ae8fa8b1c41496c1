package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/eksroll/pulumi-eksroll/provider"
)

// A Run is one pulumi command, with the plugin processes that it starts.
type Run struct {
	world   *World
	stack   *Stack
	command string
	program []*Component
	began   time.Time
	// alive ends with the processes, and patient with the first Ctrl-C.
	alive, patient  context.Context
	kill, interrupt context.CancelFunc
	plugins         map[int]*provider.Plugin
	done            chan struct{}
	hasProgram      atomic.Bool

	engine
	output []string
	writes int
	// onWrite holds what is to happen at the nth write.
	onWrite map[int][]func()
	result  Result
	verdicts
}

// A Result is how a command ended.
type Result struct {
	// Err is nil for an exit code of 0.
	Err error
	// Output has every message and status line, and the error.
	Output string
	Took   time.Duration
	// Writes counts the product's changes to AWS and to the cluster, but for Leases and Events.
	Writes int
}

var (
	errKilled      = errors.New("killed")
	errInterrupted = errors.New("update canceled")
)

// longestRun is far longer than any story's roll needs.
const longestRun = 5 * time.Hour

// Up runs `pulumi up`, with no preview before it.
func (s *Stack) Up() Result { return s.Start("up").Wait() }

// Preview runs `pulumi preview`.
func (s *Stack) Preview() Result { return s.Start("preview").Wait() }

// Destroy runs `pulumi destroy`.
func (s *Stack) Destroy() Result { return s.Start("destroy").Wait() }

// Refresh runs `pulumi refresh`.
func (s *Stack) Refresh() Result { return s.Start("refresh").Wait() }

// Start begins one of those four commands.
func (s *Stack) Start(command string) *Run {
	w := s.world
	r := &Run{
		world: w, stack: s, command: command, began: time.Now(),
		plugins: map[int]*provider.Plugin{}, done: make(chan struct{}), onWrite: map[int][]func(){},
	}
	r.alive, r.kill = context.WithCancel(w.ctx)
	r.patient, r.interrupt = context.WithCancel(r.alive)
	w.do(func() {
		if command != "destroy" {
			r.program = s.program()
		}
		s.runs = append(s.runs, r)
		w.tell("%s begins", r)
		w.judge.runBegins(r)
	})
	go func() {
		time.Sleep(w.takes(seconds(1, 3), s.Name))
		err := r.execute()
		r.cancelPlugins()
		w.do(func() { r.exit(err) })
	}()
	return r
}

func (r *Run) String() string { return fmt.Sprintf("`pulumi %s` of %s", r.command, r.stack.Name) }

func (r *Run) exit(err error) {
	if r.over() {
		return
	}
	r.result = Result{Err: err, Output: strings.Join(r.output, "\n"), Took: time.Since(r.began), Writes: r.writes}
	if err == nil {
		r.world.tell("%s succeeds", r)
	} else {
		r.result.Output += "\n" + err.Error()
		lines := strings.Split(err.Error(), "\n")
		r.world.tell("%s fails: %s", r, strings.Join(lines[:min(len(lines), 3)], "\n"))
	}
	r.world.judge.runEnds(r)
	r.kill()
	close(r.done)
}

func (r *Run) over() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Wait returns when the command has ended. One that hangs is a fault, and is killed.
func (r *Run) Wait() Result {
	select {
	case <-r.done:
	case <-time.After(time.Until(r.began.Add(longestRun))):
		r.world.do(func() {
			r.world.judge.fault(Hang, "%s has run for %s, and last said: %s", r, longestRun, r.output[max(0, len(r.output)-1):])
			r.exit(errKilled)
		})
	}
	return r.result
}

// AwaitOutput returns once the command has printed a text, or has ended.
func (r *Run) AwaitOutput(text string) *Run {
	for seen, found := 0, false; !found && !r.over() && time.Since(r.began) < longestRun; time.Sleep(100 * time.Millisecond) {
		r.world.read(func() { seen, found = len(r.output), strings.Contains(strings.Join(r.output[seen:], "\n"), text) })
	}
	return r
}

// Interrupt presses Ctrl-C once.
func (r *Run) Interrupt() *Run {
	r.world.do(func() {
		if !r.over() {
			r.world.tell("someone presses Ctrl-C")
			r.interrupt()
			go r.cancelPlugins()
		}
	})
	return r
}

// cancelPlugins is what the engine does at a Ctrl-C, and before it ends the plugins.
func (r *Run) cancelPlugins() {
	var plugins []*provider.Plugin
	r.world.read(func() { plugins = slices.Collect(maps.Values(r.plugins)) })
	for _, plugin := range plugins {
		plugin.Cancel(r.alive)
	}
}

// Kill ends the CLI and its plugins at once, as when a CI runner is lost.
func (r *Run) Kill() *Run {
	r.world.do(func() { r.exit(errKilled) })
	return r
}

// AtWrite has something happen so long after the nth write, or after the start for 0, if the command is still running then.
func (r *Run) AtWrite(n int, delay time.Duration, happen func()) *Run {
	arm := func() {
		time.AfterFunc(delay+time.Microsecond, func() {
			if !r.over() {
				happen()
			}
		})
	}
	if n == 0 {
		arm()
	}
	r.world.read(func() { r.onWrite[n] = append(r.onWrite[n], arm) })
	return r
}

func (r *Run) wrote() {
	r.writes++
	for _, happen := range r.onWrite[r.writes] {
		happen()
	}
}

// plugin returns the process of one version.
func (r *Run) plugin(version int) (plugin *provider.Plugin) {
	r.world.read(func() {
		if r.plugins[version] == nil {
			network := provider.Network{AWS: r.awsConfig(), Kubernetes: apiServer{r}, Client: apiServer{r}.quicken}
			r.plugins[version] = provider.NewPlugin(r.alive, console{r}, network, &r.hasProgram)
			r.plugins[version].Configure(string(r.stack.urn("", tokens.Type("pulumi:providers:eksroll"), fmt.Sprint("default_", version))), "id")
		}
		plugin = r.plugins[version]
	})
	return plugin
}

// console is the CLI's display.
type console struct{ *Run }

func (c console) Log(_ context.Context, severity diag.Severity, _ resource.URN, message string) error {
	c.world.read(func() {
		if !c.over() {
			c.output = append(c.output, message)
			back := strings.HasPrefix(message, "rolling back")
			c.goingBack = c.goingBack || back
			// Every roll onto AL2023 gets the same advice.
			if first, _, _ := strings.Cut(message, "\n"); severity == diag.Warning && !strings.HasPrefix(first, "amiType:") || back {
				c.world.note("says: %s", first)
			}
		}
	})
	return nil
}

func (c console) LogStatus(_ context.Context, _ diag.Severity, _ resource.URN, message string) error {
	c.world.read(func() { c.output = append(c.output, message) })
	return nil
}
