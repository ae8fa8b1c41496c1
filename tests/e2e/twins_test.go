package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// twinStall is drain.stallTimeout in a step that stalls.
const twinStall = "30s"

func TestTwinsInTheLab(t *testing.T) {
	leaveToSoak(t)
	t.Parallel()
	for _, story := range readTwins(t) {
		t.Run(story.Name, func(t *testing.T) {
			k := map[bool]kind{false: managedKind(), true: selfManagedKind()}[story.SelfManaged]
			kindStory{story: begin(t, lab.Options{}), kind: k}.playTwin(story)
		})
	}
}

func (k kind) numberedImage(number int) string {
	return []string{k.firstImage, k.nextImage()}[number-1]
}

func (s kindStory) playTwin(story twin) {
	if story.Other {
		s.stack.Set("other", s.workers("updateConfig.maxUnavailable", 1))
	}
	if story.Chained {
		s.chain("workers", "other")
	}
	s.deploy(s.workers("updateConfig.maxUnavailable", 1, "drain.rollback", false))
	s.runTwinsWeb(story)
	s.Mark()

	for _, step := range story.Steps {
		if step.Image > 0 && story.Other {
			s.stack.Edit("other", s.image.path, s.numberedImage(step.Image))
		}
		s.takeStep(step)
	}

	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		assert.Equal(t, story.Verdict, s.twinVerdict().expectedOf(story))
	}, time.Minute, time.Second)
}

func (s kindStory) runTwinsWeb(story twin) {
	var options []lab.Option
	if !story.Web.SharesNodes {
		options = append(options, lab.OnePerNode)
	}
	switch {
	case story.Web.StatefulSet:
		s.StatefulSet("web", story.Web.Replicas, options...)
	case story.Web.Surges:
		s.Deployment("web", story.Web.Replicas, options...)
	default:
		s.Deployment("web", story.Web.Replicas, append(options, lab.NeverSurges)...)
	}
	if story.Web.MinAvailable > 0 {
		s.Budget("web", lab.MinAvailable(story.Web.MinAvailable))
	}
	if story.Web.BreaksOnImage2 {
		s.neverReadyOnNextImage("web")
	}
}

func (s kindStory) takeStep(step twinStep) {
	s.edit("drain.stallTimeout", map[bool]any{true: twinStall}[step.Stalls])
	if step.Image > 0 {
		s.edit(s.image.path, s.numberedImage(step.Image))
	}
	if step.Size > 0 {
		s.edit(s.desired, step.Size)
	}
	for key, value := range step.Drain {
		s.edit("drain."+key, value)
	}
	if step.Remove {
		s.stack.Remove("workers")
	}
	if step.NeverJoin {
		defer s.breakNextImage(awssim.NeverJoin)()
	}

	reportOf := s.reportsToCI()
	result := s.runStep(step)

	require.Equal(s.t, step.Ends, step.ending(result.ExitCode == 0, reportOf), result.Output)
	require.Equal(s.t, step.Stalls, strings.Contains(result.Output, "nothing moved for"), result.Output)
}

func (s kindStory) runStep(step twinStep) lab.Result {
	if step.Destroy {
		return s.stack.Destroy()
	}
	if step.CutBy == "" {
		return s.stack.Up()
	}
	defer s.HoldStarts("web").LetAll()
	run := s.stack.StartUp().Await("a pod moves", s.evicting)
	if step.CutBy == "ctrl-c" {
		return run.Interrupt().Wait()
	}
	defer s.stack.Run("cancel", "--yes")
	return run.Lose().Wait()
}

func (s kindStory) twinVerdict() twinVerdict {
	web := s.Record("web")
	verdict := twinVerdict{Fewest: new(web.Fewest()), Moves: &web.Moves, Ready: web.Ready()}
	verdict.PodsEnded = slices.ContainsFunc(s.Terminations(), func(end awssim.Termination) bool { return len(end.Pods) > 0 }) ||
		slices.ContainsFunc(s.Deletions(), func(end awssim.Deletion) bool { return len(end.Pods) > 0 })
	for _, g := range s.EKS.Groups() {
		component, _, _ := strings.Cut(g.Name, "-")
		image := map[bool]int{true: 1, false: 2}[s.withImage(s.firstImage)(g)]
		verdict.Groups = append(verdict.Groups, fmt.Sprintf("%s:%d:%d", component, image, g.Scaling.Desired))
	}
	return verdict
}

// A twin is a story of the file that the simulation plays too. sim/twins_test.go reads the same fields.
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
	text, err := os.ReadFile("testdata/twins.yaml")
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
