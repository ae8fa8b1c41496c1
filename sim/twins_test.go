package sim

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestTwinsInTheSimulation(t *testing.T) {
	for _, story := range readTwins(t) {
		t.Run(story.Name, func(t *testing.T) {
			act(t, func(s scene) { s.playTwin(story) }, func(c *Component) { c.SelfManaged = story.SelfManaged })
		})
	}
}

func (s scene) playTwin(story twin) {
	other := &Component{Name: "other", Pace: 1}
	if story.Chained {
		other.DependsOn = s.workers
	}
	if story.Other {
		s.stack.Add(other)
		s.stack.Up().Succeeds(s.t)
	}
	given := story.Web
	web := &Workload{
		Name: "web", Replicas: given.Replicas, MinAvailable: given.MinAvailable, NoSurge: !given.Surges, OnePerNode: !given.SharesNodes,
	}
	if given.StatefulSet {
		web.Kind = StatefulSet
	}
	s.breakOnImage2(s.Run(web), given.BreaksOnImage2)

	for _, step := range story.Steps {
		if step.Image > 0 {
			s.workers.Image, other.Image = step.Image, step.Image
		}
		s.takeStep(step)
	}

	time.Sleep(10 * time.Minute) // for the nodes that have ended to go
	tally := s.Tally(web)
	verdict := twinVerdict{Fewest: &tally.Fewest, Moves: &tally.Moves, Ready: tally.Ready}
	s.read(func() {
		verdict.PodsEnded = s.judge.podsEnded
		for _, g := range s.groups {
			verdict.Groups = append(verdict.Groups, fmt.Sprintf("%s:%d:%d", g.component.Name, g.image, g.desired))
		}
	})
	require.Equal(s.t, story.Verdict, verdict.expectedOf(story))
}

func (s scene) takeStep(step twinStep) {
	if step.Size > 0 {
		s.workers.Size = step.Size
	}
	for key, value := range step.Drain {
		if number, isNumber := value.(float64); isNumber {
			value = int(number)
		}
		s.set(key, value)
	}
	if step.Remove {
		s.stack.Remove(s.workers)
	}
	if step.NeverJoin {
		s.NeverJoin(true)
		defer s.do(func() { s.neverJoin = false }) // the instances that have failed stay so
	}

	reportOf := s.reportsToCI()
	run := s.stack.Start(map[bool]string{true: "destroy", false: "up"}[step.Destroy])
	if cut := map[string]func() *Run{"ctrl-c": run.Interrupt, "kill": run.Kill}[step.CutBy]; cut != nil {
		s.until("a pod moves", func() bool { return s.workloads[0].moves > 0 })
		cut()
	}
	result := run.Wait()

	require.Equal(s.t, step.Ends, step.ending(result.Err == nil, reportOf))
	require.Equal(s.t, step.Stalls, strings.Contains(result.Output, "nothing moved for"))
}

// A twin is a story of the file that the lab plays too. tests/e2e/twins_test.go reads the same fields.
type twin struct {
	Name string
	// Other adds a second component of three nodes, which under Chained depends on the first, and takes its image.
	SelfManaged, Other, Chained bool

	Web struct {
		Replicas, MinAvailable                           int
		StatefulSet, Surges, SharesNodes, BreaksOnImage2 bool
	}
	Steps   []twinStep
	Verdict twinVerdict
}

type twinStep struct {
	Image, Size                        int
	Drain                              map[string]any
	Remove, Destroy, NeverJoin, Stalls bool
	CutBy, Ends                        string
}

type twinVerdict struct {
	// Fewest and Moves are left out where chance decides them.
	Fewest, Moves *int
	Ready         int
	Groups        []string
	PodsEnded     bool
}

func readTwins(t *testing.T) (twins []twin) {
	text, err := os.ReadFile("../tests/e2e/testdata/twins.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(text, &twins))
	return twins
}

// expectedOf leaves out of a verdict what the story does not ask for.
func (v twinVerdict) expectedOf(story twin) twinVerdict {
	if story.Verdict.Fewest == nil {
		v.Fewest = nil
	}
	if story.Verdict.Moves == nil {
		v.Moves = nil
	}
	slices.Sort(v.Groups)
	return v
}

// ending writes how a run has ended as a step's `ends` does. What a run was waiting for when it was cut short is chance.
func (step twinStep) ending(succeeded bool, reportOf func(component string) runReport) string {
	ending := map[bool]string{true: "succeeds", false: "fails"}[succeeded]
	for _, component := range []string{"workers", "other"} {
		report := reportOf(component)
		if report.Outcome == "" || report.Outcome == "none" {
			continue
		}
		ending += "; " + component + " " + report.Outcome
		if len(report.Blockers) > 0 && step.CutBy == "" {
			ending += " by " + strings.Join(report.codes(), " and ")
		}
	}
	return ending
}
