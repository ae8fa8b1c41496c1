package awssim

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/aws/smithy-go/encoding/cbor"
)

// The states of an alarm.
const (
	OK               = "OK"
	Alarm            = "ALARM"
	InsufficientData = "INSUFFICIENT_DATA"
)

// The values of AlarmTypes.
const (
	metricAlarm    = "MetricAlarm"
	compositeAlarm = "CompositeAlarm"
	logAlarm       = "LogAlarm"
)

// alarmRate is how many calls of DescribeAlarms an account may make in a second.
const alarmRate = 9

// alarmPage is less than the most gates that a group can have.
const alarmPage = 10

type alarm struct {
	kind, state, reason string
	updatedAt           time.Time
}

// SetAlarm makes or changes a metric alarm, in every region.
func (a *AWS) SetAlarm(name, state, reason string) {
	a.locked(func() { a.alarms[name] = alarm{metricAlarm, state, reason, time.Now()} })
}

// SetCompositeAlarm is SetAlarm for a composite alarm, which only a client that asks for such alarms sees.
func (a *AWS) SetCompositeAlarm(name, state, reason string) {
	a.locked(func() { a.alarms[name] = alarm{compositeAlarm, state, reason, time.Now()} })
}

// SetLogAlarm is the same for a log alarm.
func (a *AWS) SetLogAlarm(name, state, reason string) {
	a.locked(func() { a.alarms[name] = alarm{logAlarm, state, reason, time.Now()} })
}

// DeleteAlarm removes an alarm of any kind.
func (a *AWS) DeleteAlarm(name string) { a.locked(func() { delete(a.alarms, name) }) }

// routeCloudWatch serves the protocol RPC v2 CBOR.
func (a *AWS) routeCloudWatch(mux *http.ServeMux) {
	mux.HandleFunc("POST /service/GraniteServiceVersion20100801/operation/DescribeAlarms", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
		w.Header().Set("Content-Type", "application/cbor")
		a.serve(w, r, "cloudwatch:DescribeAlarms", a.describeAlarms)
	})
}

func (a *AWS) describeAlarms(r *request) (any, error) {
	a.alarmCalls = append(slices.DeleteFunc(a.alarmCalls, func(at time.Time) bool { return time.Since(at) > time.Second }), time.Now())
	if len(a.alarmCalls) > alarmRate {
		return nil, refusal(http.StatusBadRequest, "Throttling", "Rate exceeded")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	decoded, err := cbor.Decode(body)
	in, isMap := decoded.(cbor.Map)
	if err != nil || !isMap {
		return nil, invalidQuery("The request is not a CBOR map.")
	}
	names, kinds := cborStrings(in["AlarmNames"]), cborStrings(in["AlarmTypes"])
	if len(names) > 100 {
		return nil, invalidQuery("The collection AlarmNames must not have a size greater than 100.")
	}
	if len(kinds) == 0 {
		kinds = []string{metricAlarm}
	}
	after, _ := in["NextToken"].(cbor.String)
	page, next := paged(slices.DeleteFunc(slices.Sorted(maps.Keys(a.alarms)), func(name string) bool {
		return !slices.Contains(kinds, a.alarms[name].kind) || len(names) > 0 && !slices.Contains(names, name)
	}), string(after), alarmPage)

	found := map[string]cbor.List{}
	for _, name := range page {
		alarm := a.alarms[name]
		found[alarm.kind] = append(found[alarm.kind], cbor.Map{
			"AlarmName": cbor.String(name), "StateValue": cbor.String(alarm.state), "StateReason": cbor.String(alarm.reason),
			"AlarmArn":              cbor.String(fmt.Sprintf("arn:aws:cloudwatch:%s:%s:alarm:%s", r.region, Account, name)),
			"StateUpdatedTimestamp": &cbor.Tag{ID: 1, Value: cbor.Float64(float64(alarm.updatedAt.UnixMilli()) / 1000)},
		})
	}
	out := cbor.Map{"MetricAlarms": found[metricAlarm], "CompositeAlarms": found[compositeAlarm], "LogAlarms": found[logAlarm]}
	if next != "" {
		out["NextToken"] = cbor.String(next)
	}
	return out, nil
}

func cborStrings(value cbor.Value) []string {
	list, _ := value.(cbor.List)
	var texts []string
	for _, item := range list {
		text, _ := item.(cbor.String)
		texts = append(texts, string(text))
	}
	return texts
}
