package sim

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	stories   = flag.Uint64("stories", 300, "how many seeds to play")
	shard     = flag.Uint64("shard", 0, "play only the seeds that leave this remainder")
	shards    = flag.Uint64("shards", 1, "when divided by this")
	only      = flag.String("features", "-", "play these features, with commas between, in place of each seed's own")
	with      = flag.String("with", "", "add these features to each seed's own")
	density   = flag.Float64("density", 1, "make each feature so many times as likely")
	whole     = flag.Bool("timeline", false, "print each story's whole timeline")
	reports   = flag.Int("reports", 3, "how many failures of each kind to cut down and print")
)

func plotFor(seed uint64) Plot {
	plot := densePlotOf(seed, *density)
	if *only != "-" {
		plot.Features = nil
	}
	for _, name := range strings.FieldsFunc(strings.TrimPrefix(*only, "-")+","+*with, func(r rune) bool { return r == ',' }) {
		if !slices.ContainsFunc(features(), func(f feature) bool { return f.name == name }) {
			panic("there is no feature " + name)
		}
		plot.Features = append(without(plot.Features, name), name)
	}
	return plot
}

func (p Plot) includes(other Plot) bool { return count(other.Features, p.has) == len(other.Features) }

func TestRandomStories(t *testing.T) {
	began, played, failures, excused := time.Now(), 0, map[Breach]int{}, map[string]int{}
	told := map[Breach][]Plot{}
	for seed := *firstSeed; seed < *firstSeed+*stories; seed++ {
		if seed%*shards != *shard {
			continue
		}
		if played++; played%500 == 0 {
			fmt.Printf("at seed %d after %s\n", seed, time.Since(began).Round(time.Second))
		}
		plot := plotFor(seed)
		faults, timeline := plot.Play(t)
		if *whole {
			fmt.Printf("seed %d: %s\n%s\n", seed, strings.Join(plot.Features, ","), timeline)
		}
		for _, fault := range faults {
			if i := slices.IndexFunc(knownFailures(), func(k known) bool { return k.covers(plot, fault.Breach) }); i >= 0 {
				excused[knownFailures()[i].fault]++
				continue
			}
			t.Fail()
			failures[fault.Breach]++
			if len(told[fault.Breach]) >= *reports || slices.ContainsFunc(told[fault.Breach], plot.includes) {
				fmt.Printf("seed %d also fails with %s: %s\n", seed, fault.Breach, strings.Join(plot.Features, ","))
				continue
			}
			small, fault := plot.Shrink(t, fault)
			told[fault.Breach] = append(told[fault.Breach], small)
			fmt.Printf("seed %d fails with %s. To see it again: make sim STORIES=1 SEED=%[1]d FEATURES=%[3]s,\n%s\n\n",
				seed, fault.Breach, strings.Join(small.Features, ","), fault.Story)
		}
	}
	for _, fault := range slices.Sorted(maps.Keys(excused)) {
		fmt.Printf("known, %d times: %s\n", excused[fault], fault)
	}
	fmt.Printf("%d stories in %s, with these failures: %v\n", played, time.Since(began).Round(time.Second), failures)
}

// A failure is of use only if its seed fails again.
func TestASeedPlaysTheSameAgain(t *testing.T) {
	breaches := func(p Plot) (found []Breach) {
		faults, _ := p.Play(t)
		for _, f := range faults {
			found = append(found, f.Breach)
		}
		return found
	}
	for seed := range uint64(20) {
		if first, second := breaches(PlotOf(seed)), breaches(PlotOf(seed)); !slices.Equal(first, second) {
			t.Errorf("seed %d gave %v, and then %v", seed, first, second)
		}
	}
}
