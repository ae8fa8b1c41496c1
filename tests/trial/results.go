package trial

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The verdicts. A question gets yes or no, and neither is a failure.
const held, broken, yes, no, notTried = "held", "broken", "yes", "no", "not tried"

// A finding is how an assumption is broken. It is the trial's own text, and never AWS's or Pulumi's, which may name the account.
type finding string

func (f finding) Error() string { return string(f) }

// expect returns a finding unless all is well.
func expect(well bool, format string, args ...any) error {
	if well {
		return nil
	}
	return finding(fmt.Sprintf(format, args...))
}

type result struct{ step, assumption, verdict, detail string }

// isQuestion reports whether eksroll is built for either answer.
func (r *result) isQuestion() bool { return strings.HasSuffix(r.assumption, "?") }

func (r *result) judge(err error, detail string) {
	well, ill := held, broken
	if r.isQuestion() {
		well, ill = yes, no
	}
	r.verdict = well
	if err != nil {
		r.verdict, r.detail = ill, detail
	}
}

type results []result

func (all results) allHeld() bool {
	return !slices.ContainsFunc(all, func(r result) bool { return r.verdict != held && !r.isQuestion() })
}

func (all results) markdown(w *world) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# eksroll trial on Kubernetes %s\n\n| Step | Assumption | Result | What was seen |\n|---|---|---|---|\n", w.version)
	for _, r := range all {
		fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", r.step, r.assumption, cmp.Or(r.verdict, notTried), r.detail)
	}
	fmt.Fprintf(&text, "\nThe longest that a managed group's instance took to end was %s.\n", w.endings.longest().Round(time.Second))
	return text.String()
}
