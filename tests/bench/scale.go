package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

// usage is what the plugin's process took in one `pulumi up`.
type usage struct {
	cpu           time.Duration
	peakMB, calls int
}

func scale() {
	fmt.Println("What the plugin uses for one roll:")
	fmt.Println("| Pace | Nodes | Pods | Peak memory | CPU | CPU a pod | API calls | Calls a pod |\n|---|---|---|---|---|---|---|---|")
	for _, pace := range []struct {
		title, input string
		value        int
	}{{"10%", "maxUnavailablePercentage", 10}, {"1 node", "maxUnavailable", 1}} {
		// A small roll takes about a second of CPU, and that varies by a third from run to run.
		for _, size := range []struct{ nodes, runs int }{{45, 5}, {450, 1}} {
			pods, runs := size.nodes*20/3, make([]usage, size.runs)
			for i := range runs {
				runs[i] = measureRoll(size.nodes, pods, lab.Map{pace.input: pace.value})
			}
			slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(a.cpu, b.cpu) })
			u, cpu := runs[len(runs)/2], fmt.Sprintf("%.2f s", runs[len(runs)/2].cpu.Seconds())
			if len(runs) > 1 {
				cpu += fmt.Sprintf(" (%.2f to %.2f)", runs[0].cpu.Seconds(), runs[len(runs)-1].cpu.Seconds())
			}
			fmt.Printf("| %s | %d | %d | %d MB | %s | %.2f ms | %d | %.2f |\n", pace.title, size.nodes, pods,
				u.peakMB, cpu, u.cpu.Seconds()*1000/float64(pods), u.calls, float64(u.calls)/float64(pods))
		}
	}
}

// placements puts a third of the pods under anti-affinity or a hard spread.
func placements() []lab.Option {
	anywhere := func(*lab.Workload) {}
	spreadOver := func(key string) lab.Option {
		return func(w *lab.Workload) {
			w.Pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: w.Pod.Labels},
			}}
		}
	}
	return []lab.Option{
		lab.OnePerNode, anywhere, anywhere, spreadOver(corev1.LabelTopologyZone), anywhere, anywhere, spreadOver(corev1.LabelHostname), anywhere, anywhere,
	}
}

func measureRoll(nodes, pods int, updateConfig lab.Map) (u usage) {
	trial(lab.Options{PodStart: 100 * time.Millisecond, PodStop: 50 * time.Millisecond}, func(t lab.T, l *lab.Lab) {
		stack := l.Stack().Set("workers", sized(l.RollingNodeGroup(), nodes).With("updateConfig", updateConfig))
		stack.Setenv("GOGC", "100") // Go's default. The lab raises it to speed up the CLI, and the plugin would inherit that.
		stack.Up().Succeeds()
		names := deploy(t, l, pods/replicas, placements()...)
		l.Mark()
		before := len(l.API.Requests())

		run := stack.Edit("workers", "amiType", lab.AL2023).StartUp()
		u = watchPlugin(t, stack, run)
		u.calls = len(l.API.Requests()) - before
		expectUnharmed(l, t, names, replicas-1)
		l.ExpectGroupsEmptyWhenDeleted()
	})
	return u
}

// watchPlugin waits for a command to succeed, and returns what its plugin has used.
func watchPlugin(t lab.T, stack *lab.Stack, run *lab.Run) (u usage) {
	run.Timeout = time.Hour
	processes := map[string]*usage{}
	for tick := 0; !run.Exited(); tick++ {
		if tick%10 == 0 {
			findPlugins(stack.Dir, processes)
		}
		for process, used := range processes {
			used.sample(process)
		}
		time.Sleep(20 * time.Millisecond)
	}
	run.Wait().Succeeds()

	for _, process := range processes {
		if process.cpu > u.cpu {
			u = *process // the one that drained
		}
	}
	if u.peakMB == 0 {
		t.Errorf("the plugin's process was not found; this part needs Linux's /proc")
	}
	return u
}

// findPlugins adds the /proc folders of the plugins that run in a stack's folder.
// There are two: the YAML host starts its own, to read the schema.
func findPlugins(dir string, found map[string]*usage) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		binary, _ := os.Readlink(process + "/exe")
		if filepath.Base(binary) != "pulumi-resource-eksroll" || found[process] != nil {
			continue
		}
		if cwd, _ := os.Readlink(process + "/cwd"); cwd == dir {
			found[process] = &usage{}
		}
	}
}

// sample keeps the last figures that it could read: the process ends before the run does.
func (u *usage) sample(process string) {
	stat, _ := os.ReadFile(process + "/stat")
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 12 {
		user, _ := strconv.Atoi(fields[11])
		system, _ := strconv.Atoi(fields[12])
		u.cpu = time.Duration(user+system) * 10 * time.Millisecond // the kernel reports hundredths
	}
	status, _ := os.ReadFile(process + "/status")
	if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
		kilobytes, _ := strconv.Atoi(strings.Fields(rest)[0])
		u.peakMB = kilobytes * 1024 / 1e6
	}
}
