package input

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
	"github.com/eksroll/pulumi-eksroll/provider/internal/window"
)

// windows reads a schedule. One that is not yet known in full reads as none.
func (r *Reader) windows(list string) (schedule window.Schedule) {
	short := func(v property.Value) bool { return v.IsArray() && v.AsArray().Len() <= window.MaxWindows }
	v, ok := r.Expect(list, short, fmt.Sprintf(`must be a list of at most %d windows, such as [{days: [Mon], start: "22:00", end: "05:00"}]`, window.MaxWindows))
	if !ok {
		return nil
	}
	for i, item := range v.AsArray().All {
		if !item.HasComputed() {
			schedule = append(schedule, r.window(fmt.Sprintf("%s[%d]", list, i), item.WithSecret(item.Secret() || v.Secret())))
		}
	}
	if v.HasComputed() {
		return nil
	}
	return schedule
}

func (r *Reader) window(path string, v property.Value) (w window.Window) {
	if !v.IsMap() {
		r.Refuse(path, "must be an object with start and end")
		return w
	}
	fields := v.AsMap()
	for key := range fields.AllStable {
		if !slices.Contains([]string{"days", "start", "end", "timeZone"}, key) {
			r.Refuse(path+"."+key, "there is no such field. The fields are days, start, end and timeZone")
		}
	}
	clock := func(key string) int {
		minutes, ok := window.ParseClock(value.Text(fields.Get(key)))
		if !ok {
			r.Refuse(path+"."+key, `must be a time of day in quotes, such as "9:00" or "22:30"`)
			return -1
		}
		return minutes
	}
	w.Start, w.End, w.Secret = clock("start"), clock("end"), v.HasSecrets()
	if w.IsEmpty() {
		r.Refuse(path, `ends as it starts, so it never opens. For a whole day, write start: "00:00" and end: "24:00"`)
	}
	days := fields.Get("days")
	if !days.IsNull() && len(value.Items(days)) == 0 { // an empty list may well mean never
		r.Refuse(path+".days", "must be a list of one or more days, such as [Mon, Tue]. Leave it out for every day")
	}
	for i, item := range value.Items(days) {
		day, ok := window.ParseDay(value.Text(item))
		if !ok {
			r.Refuse(fmt.Sprintf("%s.days[%d]", path, i), "must be one day of the week, such as Mon or Monday")
		}
		if !slices.Contains(w.Days, day) {
			w.Days = append(w.Days, day)
		}
	}
	zone, known := fields.Get("timeZone"), false
	if w.Zone, known = window.ParseZone(value.Text(zone)); !known || !zone.IsNull() && !zone.IsString() {
		r.Refuse(path+".timeZone", "must be the IANA name of a time zone, such as Europe/Berlin, America/New_York or UTC")
	}
	return w
}
