// Package input decodes a component's own inputs, once, and names each that is wrong together with its fix.
package input

import (
	"errors"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// State holds a duration as a float64 of nanoseconds, which rounds the very longest out of range.
const longestDuration = 1_000_000 * time.Hour

// Reader reads typed inputs. One that is absent or not yet known reads as zero.
type Reader struct {
	Inputs property.Map
	read   []string
	faults []error
}

// Err returns every fault so far.
func (r *Reader) Err() error { return errors.Join(r.faults...) }

// Refuse notes a fault.
func (r *Reader) Refuse(path, reason string) {
	r.faults = append(r.faults, fmt.Errorf("%s: %s", path, reason))
}

// Expect returns an input that is present, known and of the right kind. Faults never quote a value, which may be secret.
func (r *Reader) Expect(path string, ok func(property.Value) bool, fix string) (property.Value, bool) {
	r.read = append(r.read, path)
	v := value.At(r.Inputs, path)
	if v.IsNull() || v.IsComputed() {
		return v, false
	}
	if !ok(v) {
		r.Refuse(path, fix)
	}
	return v, ok(v)
}

// Flag reads a boolean.
func (r *Reader) Flag(path string) bool {
	v, ok := r.Expect(path, property.Value.IsBool, "must be true or false")
	return ok && v.AsBool()
}

// isOff is false for a boolean that is left out.
func (r *Reader) isOff(path string) bool {
	v, ok := r.Expect(path, property.Value.IsBool, "must be true or false")
	return ok && !v.AsBool()
}

const durationFix = `must be a positive duration with its unit, such as "90s", "15m" or "1h30m", and at most "1000000h"`

func (r *Reader) duration(path string, fallback, least time.Duration) time.Duration {
	valid := func(v property.Value) bool { _, ok := parseDuration(value.Text(v), least); return ok }
	if v, ok := r.Expect(path, valid, durationFix); ok {
		fallback, _ = parseDuration(value.Text(v), least)
	}
	return fallback
}

func parseDuration(text string, least time.Duration) (d time.Duration, ok bool) {
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= least && d <= longestDuration
}
