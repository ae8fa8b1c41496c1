package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
)

const (
	tick        = time.Second
	labelWidth  = 15
	columnWidth = 12
)

// timeline draws the trials side by side: a row for each second, a column for each workload.
func timeline(trials []*trial) string {
	var out strings.Builder
	row := func(label string, cell func(tr *trial, workload string) string) {
		line := fmt.Sprintf("%*s   ", labelWidth, label)
		for _, tr := range trials {
			for _, workload := range workloads {
				line += fmt.Sprintf("%-*s", columnWidth, cell(tr, workload))
			}
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}

	titles := fmt.Sprintf("%*s   ", labelWidth, "")
	var longest time.Duration
	for _, tr := range trials {
		titles += fmt.Sprintf("%-*s", columnWidth*len(workloads), tr.title)
		samples := tr.report[workloads[0]].Timeline
		longest = max(longest, samples[len(samples)-1].At.Sub(samples[0].At))
	}
	out.WriteString(strings.TrimRight(titles, " ") + "\n")
	row("Ready pods", func(_ *trial, workload string) string { return workload })
	for from := time.Duration(0); from < longest+tick; from += tick {
		row(fmt.Sprintf("%.0f s", from.Seconds()), func(tr *trial, workload string) string {
			return bar(fewestDuring(tr.report[workload], from))
		})
	}
	out.WriteString("\n")
	row("fewest Ready", func(tr *trial, workload string) string { return fmt.Sprint(tr.report[workload].Fewest()) })
	row("Ready at end", func(tr *trial, workload string) string { return fmt.Sprint(tr.report[workload].Ready()) })
	row("outage", func(tr *trial, workload string) string {
		return fmt.Sprintf("%.1f s", tr.report[workload].Outage().Seconds())
	})
	row("failed requests", func(tr *trial, workload string) string {
		return fmt.Sprintf("%d/%d", tr.traffic[workload].Failed, tr.traffic[workload].Sent)
	})
	return out.String()
}

// fewestDuring is the worst of the tick that starts so long after the mark, so that no short dip is hidden.
func fewestDuring(record judge.Record, from time.Duration) int {
	var fewest int
	for _, sample := range record.Timeline {
		switch at := sample.At.Sub(record.Timeline[0].At); {
		case at <= from:
			fewest = sample.Ready
		case at < from+tick:
			fewest = min(fewest, sample.Ready)
		}
	}
	return fewest
}

func bar(ready int) string {
	if ready == 0 {
		return "DOWN"
	}
	return strings.Repeat("●", ready) + strings.Repeat("·", max(0, replicas-ready))
}
