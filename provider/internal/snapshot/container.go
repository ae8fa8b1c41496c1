package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Exit is the end of one container in a pod whose others run on.
type Exit struct {
	Container string
	Code      int32
	At        time.Time
	Running   []string
}

// partialExit returns the latest exit for good in a pod that runs to an end, if that did not end the pod.
func partialExit(p *corev1.Pod) (exit *Exit) {
	var running []string
	for _, c := range p.Status.ContainerStatuses {
		switch ended := c.State.Terminated; {
		case c.State.Running != nil:
			running = append(running, c.Name)
		case ended == nil, ended.ExitCode != 0 && p.Spec.RestartPolicy != corev1.RestartPolicyNever:
		case exit == nil || ended.FinishedAt.After(exit.At):
			exit = &Exit{Container: c.Name, Code: ended.ExitCode, At: ended.FinishedAt.Time}
		}
	}
	if exit == nil || running == nil {
		return nil
	}
	exit.Running = running
	return exit
}

// whyUnready says what the kubelet knows of a pod that is not Ready, if anything.
func whyUnready(p *corev1.Pod) string {
	containers := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name }); i >= 0 && !status.Ready {
			return "container " + status.Name + " " + describeState(&containers[i], &status) + describeLastExit(&status)
		}
	}
	for _, gate := range p.Spec.ReadinessGates {
		passed := func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}
		if !slices.ContainsFunc(p.Status.Conditions, passed) {
			return "its readiness gate " + string(gate.ConditionType) + " has not passed"
		}
	}
	return ""
}

func describeState(c *corev1.Container, status *corev1.ContainerStatus) string {
	switch state := status.State; {
	case state.Waiting != nil && state.Waiting.Message != "" && status.LastTerminationState.Terminated == nil:
		return fmt.Sprintf("is waiting (%s: %.200s)", state.Waiting.Reason, strings.Join(strings.Fields(state.Waiting.Message), " "))
	case state.Waiting != nil:
		return "is waiting (" + state.Waiting.Reason + ")"
	case state.Terminated != nil:
		return describeExit(state.Terminated)
	case c.StartupProbe != nil && (status.Started == nil || !*status.Started):
		return "has not passed its startup probe (" + describeProbe(c.StartupProbe) + ")"
	case c.ReadinessProbe != nil:
		return "fails its readiness probe (" + describeProbe(c.ReadinessProbe) + ")"
	}
	return "is running"
}

func describeLastExit(status *corev1.ContainerStatus) string {
	if last := status.LastTerminationState.Terminated; last != nil && status.State.Terminated == nil {
		return ", and last " + describeExit(last)
	}
	return ""
}

func describeExit(exit *corev1.ContainerStateTerminated) string {
	return fmt.Sprintf("exited with code %d (%s)", exit.ExitCode, cmp.Or(exit.Reason, "no reason given"))
}

// describeProbe leaves out commands and queries, which may hold a password.
func describeProbe(probe *corev1.Probe) string {
	switch {
	case probe.HTTPGet != nil:
		path, _, _ := strings.Cut(probe.HTTPGet.Path, "?")
		return "GET " + path + " on port " + probe.HTTPGet.Port.String()
	case probe.TCPSocket != nil:
		return "TCP port " + probe.TCPSocket.Port.String()
	case probe.GRPC != nil:
		return fmt.Sprintf("gRPC on port %d", probe.GRPC.Port)
	}
	return "a command"
}

// Restart is the end of a container that the kubelet starts again.
type Restart struct {
	At time.Time
	// Why is like "container main exited with code 137 (OOMKilled)".
	Why string
	// Repeated is true when that container has ended before, or is being kept from starting again.
	Repeated bool
	// Count is how often it has been started again.
	Count int
	// Brief is true if the container had only just started, as in the first round of a loop.
	Brief bool
}

// CrashLooping reports whether the pod has been in a crash loop. It may have come out of it since.
func (p *Pod) CrashLooping() bool { return p.Restart != nil && p.Restart.Repeated && p.Restart.Brief }

func latestRestart(p *corev1.Pod) (latest *Restart) {
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if exit := c.LastTerminationState.Terminated; exit != nil && (latest == nil || exit.FinishedAt.After(latest.At)) {
			repeated := c.RestartCount >= 2 || c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff"
			brief := exit.StartedAt.IsZero() || exit.FinishedAt.Sub(exit.StartedAt.Time) <= time.Minute
			latest = &Restart{exit.FinishedAt.Time, "container " + c.Name + " " + describeExit(exit), repeated, int(c.RestartCount), brief}
		}
	}
	return latest
}

// failingSince is when a pod that cannot start last made headway, or zero for any other.
// creating is true if the kubelet names no fault, as while it pulls an image or cannot mount a volume.
func failingSince(p *corev1.Pod) (since time.Time, creating bool) {
	if p.Status.Phase != corev1.PodPending || p.Status.StartTime == nil {
		return time.Time{}, false
	}
	containers := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
	if !slices.ContainsFunc(containers, failsToStart) {
		runs := func(c corev1.ContainerStatus) bool { return c.State.Running != nil }
		creating = len(containers) > 0 && !slices.ContainsFunc(containers, runs)
		if !creating {
			return time.Time{}, false
		}
	}
	since = p.Status.StartTime.Time
	for _, c := range p.Status.InitContainerStatuses {
		if done := c.State.Terminated; done != nil && done.FinishedAt.After(since) {
			since = done.FinishedAt.Time
		}
	}
	return since, creating
}

// failsToStart knows the faults that a kubelet retries for ever, even in a pod that runs once.
func failsToStart(c corev1.ContainerStatus) bool {
	return c.State.Waiting != nil && slices.Contains([]string{
		"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError",
	}, c.State.Waiting.Reason)
}
