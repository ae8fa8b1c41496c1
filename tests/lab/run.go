package lab

import (
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/eksroll/pulumi-eksroll/tests/lab/internal/proc"
)

// A Run is a pulumi command under way.
type Run struct {
	// Timeout is how long Wait waits before it fails the test.
	Timeout time.Duration

	t       T
	command string
	started time.Time
	process *proc.Process
	output  transcript
}

// A Result is how a command ended.
type Result struct {
	// ExitCode is -1 after a kill.
	ExitCode int
	// Output is standard output and standard error together.
	Output string
	Took   time.Duration
	// CPU is the time of the CLI and of the plugins that it waited for.
	CPU time.Duration

	t       T
	command string
}

// Start begins any pulumi command. Whatever is left of it, plugins too, ends with the test.
func (s *Stack) Start(args ...string) *Run {
	s.t.Helper()
	s.writeProgram()
	r := &Run{Timeout: 2 * patience, t: s.t, command: "pulumi " + strings.Join(args, " "), started: time.Now()}
	cmd := exec.Command(s.pulumi, append([]string{"--non-interactive", "--color=never"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.Dir, s.env, &r.output, &r.output
	var err error
	r.process, err = proc.Start(cmd)
	must(s.t, err)
	s.t.Cleanup(r.process.Stop)
	return r
}

// Output is what the command has printed so far.
func (r *Run) Output() string { return r.output.String() }

// Exited reports whether the command has ended.
func (r *Run) Exited() bool { return r.process.Exited() }

// AwaitOutput waits until the command has printed text.
func (r *Run) AwaitOutput(text string) *Run {
	r.t.Helper()
	return r.Await("it printed "+text, func() bool { return strings.Contains(r.Output(), text) })
}

// Await waits for a condition, and ends the test if the command ends first.
func (r *Run) Await(what string, condition func() bool) *Run {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		over := r.Exited() || time.Now().After(deadline)
		if condition() {
			return r
		}
		if over {
			r.t.Fatalf("`%s` ended or hung before %s:\n%s", r.command, what, r.Output())
		}
	}
}

// Interrupt presses Ctrl-C once. A second press makes the CLI give up on the operations under way.
func (r *Run) Interrupt() *Run {
	r.process.SignalGroup(syscall.SIGINT)
	return r
}

// Kill is kill -9 of the CLI alone. Its plugins live on, and its lock stays until `pulumi cancel --yes`.
func (r *Run) Kill() *Run {
	r.process.Signal(syscall.SIGKILL)
	return r
}

// Lose is kill -9 of the CLI and its plugins at once, as when a CI runner is lost.
func (r *Run) Lose() *Run {
	r.process.Crash()
	return r
}

// Orphans waits for the command to end, and returns the ids of its plugins that are still alive.
func (r *Run) Orphans() []int { return r.process.Orphans() }

// Wait waits for the command to end.
func (r *Run) Wait() Result {
	r.t.Helper()
	select {
	case <-r.process.Done():
	case <-time.After(r.Timeout):
		r.t.Fatalf("`%s` hung:\n%s", r.command, r.Output())
	}
	state := r.process.Wait()
	return Result{
		ExitCode: state.ExitCode(), Output: r.Output(), Took: time.Since(r.started), CPU: state.UserTime() + state.SystemTime(),
		t: r.t, command: r.command,
	}
}

// Succeeds ends the test unless the command succeeded and printed each of texts.
func (r Result) Succeeds(texts ...string) Result {
	r.t.Helper()
	if r.ExitCode != 0 {
		r.t.Fatalf("`%s` exited with %d:\n%s", r.command, r.ExitCode, r.Output)
	}
	return r.Says(texts...)
}

// Fails ends the test unless the command failed and printed each of texts.
func (r Result) Fails(texts ...string) Result {
	r.t.Helper()
	if r.ExitCode == 0 {
		r.t.Fatalf("`%s` should have failed:\n%s", r.command, r.Output)
	}
	return r.Says(texts...)
}

// Says ends the test unless the command printed each of texts.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Output, text) {
			r.t.Fatalf("`%s` did not say %q:\n%s", r.command, text, r.Output)
		}
	}
	return r
}

// Omits ends the test if the command printed any of texts.
func (r Result) Omits(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Output, text) {
			r.t.Fatalf("`%s` should not say %q:\n%s", r.command, text, r.Output)
		}
	}
	return r
}

// transcript is a command's output, without the engine's warnings that the lab's plugins come from PATH.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var kept strings.Builder
	for line := range strings.Lines(t.text.String()) {
		if !strings.Contains(line, " from $PATH at ") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
