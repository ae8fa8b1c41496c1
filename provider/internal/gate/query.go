package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const (
	queryPath = "api/v1/query"

	// How many series an answer names, and how many characters each may take.
	maxSeriesNamed = 3
	maxSeriesText  = 120
)

// askQuery fails when a Prometheus instant query returns any series.
func askQuery(ctx context.Context, spec Spec, reach Reach) finding {
	target := spec.url().JoinPath(queryPath)
	parameters := target.Query()
	parameters.Set("query", spec.Query)
	target.RawQuery = parameters.Encode()
	response, err := send(ctx, spec, reach, target, nil)
	if err != nil {
		return noAnswer("it", err)
	}
	defer response.Body.Close()
	if !isSuccess(response) {
		return refusedQuery(spec, response)
	}

	var result queryResult
	err = result.read(io.LimitReader(response.Body, maxResponseBytes))
	switch {
	case result.status == "error":
		return finding{verdict: Unknown, says: "the server refuses the query", quote: result.refusal}
	case result.count > 0:
		return result.failure(err == nil, spec.credentials())
	case err != nil && ctx.Err() != nil:
		return noAnswer("it", ctx.Err())
	case result.kind == "scalar", result.kind == "string":
		return finding{verdict: Unknown, says: "the query returns a " + result.kind + ": write one that returns a series when something is wrong"}
	case err != nil, result.status != "success", !result.listed, result.kind != "vector" && result.kind != "matrix":
		return finding{verdict: Unknown, says: "the answer is not that of a Prometheus server: check that `url` is its base URL"}
	case result.partial, len(result.warnings) > 0:
		return finding{verdict: Unknown, says: "it returns no series, but the answer is partial", quote: strings.Join(result.warnings, "; ")}
	default:
		return finding{verdict: Pass, says: "it returns no series"}
	}
}

// refusedQuery is never a failure: a Prometheus that is down says nothing of what it watches.
func refusedQuery(spec Spec, response *http.Response) finding {
	body := readRefusal(response)
	if found, ok := fromAPIServer(spec, response, body); ok {
		found.verdict = Unknown
		return found
	}
	var refusal struct{ Error string }
	_ = json.Unmarshal(body, &refusal) // the status stands without it
	return finding{verdict: Unknown, says: answers(response), quote: refusal.Error}
}

// failure names the first series. whole says that the list was read to its end.
func (r *queryResult) failure(whole bool, secrets []string) finding {
	says := fmt.Sprintf("it returns %d series", r.count)
	if !whole {
		says = fmt.Sprintf("it returns at least %d series", r.count)
	}
	var named []string
	for _, labels := range r.first {
		// Masked before it is cut, or half a secret could be left.
		named = append(named, plain(mask(formatSeries(labels), secrets), maxSeriesText))
	}
	if r.count > len(named) && len(named) > 0 {
		named = append(named, "and more")
	}
	return finding{verdict: Fail, says: says, quote: strings.Join(named, ", ")}
}

// formatSeries writes labels as PromQL does, with an alert's name first.
func formatSeries(labels map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		switch pair := fmt.Sprintf("%s=%q", name, labels[name]); name {
		case "__name__":
		case "alertname":
			pairs = slices.Insert(pairs, 0, pair)
		default:
			pairs = append(pairs, pair)
		}
	}
	return labels["__name__"] + "{" + strings.Join(pairs, ", ") + "}"
}
