package main

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// watchBudgets notes when each budget goes from allowing no disruption to allowing one, until stop is called.
func watchBudgets(t lab.T, l *lab.Lab) (stop func() map[string][]time.Time) {
	watch, err := l.Kube.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Watch(context.Background(), metav1.ListOptions{})
	if err != nil {
		t.Fatalf("%v", err)
	}
	opened, closed := map[string][]time.Time{}, map[string]bool{}
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range watch.ResultChan() {
			if b, ok := event.Object.(*policyv1.PodDisruptionBudget); ok {
				if closed[b.Name] && b.Status.DisruptionsAllowed > 0 {
					opened[b.Name] = append(opened[b.Name], time.Now())
				}
				closed[b.Name] = b.Status.DisruptionsAllowed == 0
			}
		}
	})
	return func() map[string][]time.Time {
		watch.Stop()
		watching.Wait()
		return opened
	}
}

// reactions adds up how long a Deployment's budget stood open before the next eviction arrived. The
// rest of a roll's time is the pods' start and the control plane's work, which no drain can shorten.
func reactions(name string, opened []time.Time, requests []kube.Request) (total time.Duration) {
	// The drain's own watch may be a little ahead of ours.
	const lead = 250 * time.Millisecond
	for _, at := range opened {
		next := slices.IndexFunc(requests, func(r kube.Request) bool {
			return strings.Contains(r.Path, "/pods/"+name+"-") && r.At.After(at.Add(-lead))
		})
		if next >= 0 {
			total += max(0, requests[next].At.Sub(at))
		}
	}
	return total
}

// surgeReactions follows the last pod back to the start. A surge can begin when the one maxSurge before it has
// ended: its replacement is Ready, the budget allows the eviction, and the API server has answered that.
func surgeReactions(name string, readied, opened []time.Time, requests []kube.Request) (total time.Duration) {
	var surges, evictions []kube.Request
	for _, r := range requests {
		if own := strings.Contains(r.Path, "/pods/"+name+"-"); own && r.IsEviction() {
			evictions = append(evictions, r)
		} else if own {
			surges = append(surges, r)
		}
	}
	slices.SortFunc(evictions, func(a, b kube.Request) int { return a.Answered.Compare(b.Answered) })
	i := len(surges) - 1
	for ; i >= maxSurge; i -= maxSurge {
		eviction, possible := evictions[i-maxSurge], readied[i-maxSurge]
		for _, at := range opened {
			if at.After(possible) && at.Before(eviction.At) {
				possible = at
			}
		}
		total += max(0, eviction.At.Sub(possible)) + max(0, surges[i].At.Sub(eviction.Answered))
	}
	return total + surges[i].At.Sub(requests[0].At)
}
