package ami

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Cutoff returns the last moment at which a release may have been published, if it is to be minAge
// old now and to have been out by asOf. Either may be empty, and with neither the cutoff is now.
func Cutoff(minAge, asOf string, now time.Time) (time.Time, error) {
	cutoff := now
	if minAge != "" {
		age, ok := parseAge(minAge)
		if !ok {
			return time.Time{}, fmt.Errorf(`minAge: %q is not an age; write it like "7d" or "36h"`, minAge)
		}
		cutoff = now.Add(-age)
	}
	if asOf != "" {
		moment, ok := parseMoment(asOf)
		if !ok {
			return time.Time{}, fmt.Errorf(`asOf: %q is not a date; write it like "2025-06-30" or "2025-06-30T12:00:00Z"`, asOf)
		}
		if moment.Before(cutoff) {
			cutoff = moment
		}
	}
	return cutoff, nil
}

func parseAge(text string) (time.Duration, bool) {
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(count, 10, 16) // More would overflow a Duration.
		return time.Duration(days) * day, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}

// parseMoment takes a date for the end of that day in UTC.
func parseMoment(text string) (time.Time, bool) {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return date.Add(day - time.Nanosecond), true
	}
	moment, err := time.Parse(time.RFC3339, text)
	return moment, err == nil
}
