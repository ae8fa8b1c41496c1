// Package proc runs child processes that cannot outlive the lab.
package proc

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Process leads a session and a process group of its own.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	// orphans were still in the session when the leader exited.
	orphans []int
}

// Start runs cmd beside a watchdog, which kills cmd's process group if this process dies first.
// Unlike Pdeathsig that reaches grandchildren, and works on macOS.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	watchdog := exec.Command("/bin/sh", "-c", `read _; kill -s KILL -- "-$0"`, strconv.Itoa(cmd.Process.Pid))
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}

	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // Process.Wait reports the outcome.
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
		if !cmd.ProcessState.Success() {
			p.orphans = p.inSession(allProcesses())
		}
	}()
	return p, nil
}

// StartLogged is Start with standard error, and standard output unless it is taken, sent to a file.
func StartLogged(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	return Start(cmd)
}

// Done is closed when the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether Done is closed.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait blocks until the process has exited and says how it went.
func (p *Process) Wait() *os.ProcessState {
	<-p.done
	return p.cmd.ProcessState
}

// Signal reaches the process alone.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// SignalGroup reaches the whole process group, as a terminal's signals do.
func (p *Process) SignalGroup(sig syscall.Signal) {
	if !p.Exited() {
		_ = syscall.Kill(-p.cmd.Process.Pid, sig)
	}
}

// Orphans waits for the process to exit and returns the descendants that are still alive.
func (p *Process) Orphans() []int {
	<-p.done
	return p.inSession(p.orphans)
}

// Stop kills the process and its descendants.
func (p *Process) Stop() {
	p.SignalGroup(syscall.SIGKILL)
	for _, pid := range p.Orphans() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// Crash is Stop for processes that are frozen first, so that none of them can act on another's end.
func (p *Process) Crash() {
	members := p.inSession(allProcesses())
	for _, pid := range members {
		_ = syscall.Kill(pid, syscall.SIGSTOP)
	}
	// The leader goes last. Its end orphans its children's process groups, and the kernel thaws those with SIGHUP and SIGCONT.
	for _, pid := range members {
		if pid != p.cmd.Process.Pid {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	p.Stop()
}

func (p *Process) inSession(pids []int) []int {
	var members []int
	for _, pid := range pids {
		if session, err := unix.Getsid(pid); err == nil && session == p.cmd.Process.Pid {
			members = append(members, pid)
		}
	}
	return members
}

func allProcesses() []int {
	var names []string
	if entries, err := os.ReadDir("/proc"); err == nil {
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	} else if out, err := exec.Command("ps", "-axo", "pid=").Output(); err == nil {
		names = strings.Fields(string(out))
	}
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Listen opens a free loopback port.
func Listen() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }

// Port is the port that l listens on.
func Port(l net.Listener) string { return strconv.Itoa(l.Addr().(*net.TCPAddr).Port) }

// FreePorts returns n distinct ports that were free a moment ago.
func FreePorts(n int) ([]string, error) {
	var ports []string
	for range n {
		l, err := Listen()
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }()
		ports = append(ports, Port(l))
	}
	return ports, nil
}

// Tail returns the end of a log file, for error messages.
func Tail(path string) string {
	log, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-2000):])
}
