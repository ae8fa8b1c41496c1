package report

import (
	"encoding/json"
	"slices"
	"strings"
)

// Refusal is the error of a roll that is sure to stop, and so has created nothing.
type Refusal struct {
	// Status is a preview's.
	Status Status
	// Shortages say why AWS could not launch the new group.
	Shortages []string
}

func (r *Refusal) Error() string {
	certain, others := r.Status.byCertainty()
	lines := []string{strings.Join(slices.Concat([]string{"it would be sure to stop, because of these:"}, r.Shortages, certain.lines()), "\n  ")}
	if len(others.lines()) > 0 {
		lines = append(lines, strings.Join(append([]string{waitsHeading}, others.lines()...), "\n  "))
	}
	lines = append(lines, r.Status.acceptance()...)
	return strings.Join(append(lines, "Nothing was created. Fix the above and run `pulumi up` again. drain.force begins the roll all the same."), "\n")
}

const waitsHeading = "As the cluster stands, these would hold up the roll, and stop it if they last:"

// IsSureToStop reports whether a preview has found something that neither time nor a budget can end.
func (s Status) IsSureToStop() bool {
	certain, _ := s.byCertainty()
	return len(certain.Barriers)+len(certain.Blockers) > 0
}

func (s Status) byCertainty() (certain, others Status) {
	side := map[bool]*Status{true: &certain, false: &others}
	for _, h := range s.Barriers.faults() {
		side[h.Certain].Barriers = append(side[h.Certain].Barriers, h)
	}
	for _, b := range s.Blockers {
		side[b.Certain].Blockers = append(side[b.Certain].Blockers, b)
	}
	return certain, others
}

func (s Status) lines() []string { return append(s.Barriers.reasons(), byWorkload(s.Blockers)...) }

// acceptance gives the one `drain` block that ends all the blockers which a setting can. It is YAML, and TypeScript too.
func (s Status) acceptance() []string {
	var settings, names []string
	for _, h := range s.Barriers {
		names = append(names, h.Accept)
	}
	for _, b := range slices.Concat(s.Blockers, s.Ahead) {
		if names = append(names, b.Accept); b.Cause == Bare {
			settings = []string{"evictBarePods: true"}
		}
	}
	slices.Sort(names)
	if names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" }); len(names) > 0 {
		list, _ := json.Marshal(names) // of text
		settings = append(settings, "evictHeldPods: "+strings.ReplaceAll(string(list), `","`, `", "`))
	}
	if len(settings) == 0 {
		return nil
	}
	return []string{"If you accept what a setting would cost them, add this to the component:", "  drain: {" + strings.Join(settings, ", ") + "}"}
}
