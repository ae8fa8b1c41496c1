package gate

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
)

// queryResult is as much of the query API's answer as could be read.
type queryResult struct {
	status, refusal, kind string
	// listed says that the answer has a result, if only an empty one.
	listed bool
	count  int
	first  []map[string]string
	// Thanos and remote read warn of a store that is missing. VictoriaMetrics sets isPartial.
	warnings []string
	partial  bool
}

// read goes through the answer as it comes, so that a list too long to be read whole still shows its first series.
func (r *queryResult) read(body io.Reader) error {
	in := stream{json.NewDecoder(body)}
	series := map[string]func() error{"metric": func() error {
		r.count++
		var labels map[string]string
		err := in.Decode(&labels)
		if err == nil && len(r.first) < maxSeriesNamed {
			r.first = append(r.first, labels)
		}
		return err
	}}
	data := map[string]func() error{
		"resultType": in.into(&r.kind),
		"result": func() error {
			r.listed = true
			return in.list(func() error {
				before := r.count
				if err := in.object(series); err != nil || r.count > before {
					return err
				}
				return errShape
			})
		},
	}
	err := in.object(map[string]func() error{
		"status": in.into(&r.status), "error": in.into(&r.refusal),
		"warnings": in.into(&r.warnings), "isPartial": in.into(&r.partial),
		"data": func() error { return in.object(data) },
	})
	// Some versions put remarks on the query's style among the warnings.
	r.warnings = slices.DeleteFunc(r.warnings, func(warning string) bool { return strings.HasPrefix(warning, "PromQL info:") })
	return err
}

var errShape = errors.New("JSON of another shape")

// stream walks JSON without holding it.
type stream struct{ *json.Decoder }

func (s stream) into(value any) func() error { return func() error { return s.Decode(value) } }

// object hands each field to its reader, and skips those that have none.
func (s stream) object(readers map[string]func() error) error {
	return s.within('{', func() error {
		token, err := s.Token()
		if err != nil {
			return err
		}
		if name, _ := token.(string); readers[name] != nil {
			return readers[name]()
		}
		return s.Decode(&json.RawMessage{})
	})
}

func (s stream) list(element func() error) error { return s.within('[', element) }

// within calls member for each member of an object or a list. null has none.
func (s stream) within(open json.Delim, member func() error) error {
	token, err := s.Token()
	if err != nil || token == nil {
		return err
	}
	if token != open {
		return errShape
	}
	for s.More() {
		if err := member(); err != nil {
			return err
		}
	}
	_, err = s.Token()
	return err
}
