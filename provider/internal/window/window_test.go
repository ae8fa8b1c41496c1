package window

import (
	"archive/zip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func berlin(t *testing.T, start, end string, days ...time.Weekday) Schedule {
	w := Window{Days: days}
	w.Start, _ = ParseClock(start)
	w.End, _ = ParseClock(end)
	require.NoError(t, w.Zone.UnmarshalText([]byte("Europe/Berlin")))
	return Schedule{w}
}

func at(t *testing.T, text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed
}

func TestANightBelongsToTheDayOfItsStart(t *testing.T) {
	night := berlin(t, "22:00", "5:00", time.Monday)
	for text, open := range map[string]bool{
		"2026-01-05T04:00:00+01:00": false, // Monday morning is Sunday's night
		"2026-01-05T21:59:59+01:00": false,
		"2026-01-05T22:00:00+01:00": true,
		"2026-01-05T23:00:00Z":      true, // midnight
		"2026-01-06T04:59:59+01:00": true,
		"2026-01-06T05:00:00+01:00": false,
		"2026-01-06T23:00:00+01:00": false,
	} {
		assert.Equal(t, open, night.IsOpen(at(t, text)), text)
	}
	assert.Equal(t, "drain.windows is closed until Mon 2026-01-12 22:00 CET", night.WhyClosed(at(t, "2026-01-06T11:00:30Z")))
}

func TestHowLongAWindowIsOpen(t *testing.T) {
	const winter, spring, autumn = "2026-01-03T12:00:00Z", "2026-03-28T12:00:00Z", "2026-10-24T12:00:00Z" // Saturdays
	for _, c := range []struct {
		start, end, from string
		open             time.Duration
	}{
		{"22:00", "05:00", winter, 7 * time.Hour},
		{"22:00", "05:00", spring, 6 * time.Hour},
		{"22:00", "05:00", autumn, 8 * time.Hour},
		{"22:00", "02:30", spring, 4 * time.Hour},
		{"22:00", "00:00", winter, 2 * time.Hour},
		{"22:00", "24:00", winter, 2 * time.Hour},
		{"22:00", "22:00", winter, 24 * time.Hour},
	} {
		schedule, open := berlin(t, c.start, c.end, time.Saturday), time.Duration(0)
		for minute := range 3 * 24 * 60 {
			if schedule.IsOpen(at(t, c.from).Add(time.Duration(minute) * time.Minute)) {
				open += time.Minute
			}
		}
		assert.Equal(t, c.open, open, "%+v", c)
	}
}

func TestAStartThatTheClockSkips(t *testing.T) {
	saturday := at(t, "2026-03-28T12:00:00Z")
	assert.Equal(t, "2026-03-29T03:00:00+02:00", berlin(t, "2:15", "4:00", time.Sunday).NextOpening(saturday).Format(time.RFC3339))
	assert.Equal(t, "2026-04-05T02:15:00+02:00", berlin(t, "2:15", "2:45", time.Sunday).NextOpening(saturday).Format(time.RFC3339))
}

func TestDaysAndTimesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Weekday{"mon": time.Monday, "Monday": time.Monday, "THURS": time.Thursday, " Su ": time.Sunday} {
		day, ok := ParseDay(text)
		assert.True(t, ok && day == want, text)
	}
	for _, text := range []string{"", "T", "Mon-Fri", "Montag", "1"} {
		_, ok := ParseDay(text)
		assert.False(t, ok, text)
	}
	for text, want := range map[string]int{"9:00": 540, "09:00": 540, "22:30:00": 1350, "10 PM": 1320, "12:15am": 15, "24:00": 1440} {
		minutes, ok := ParseClock(text)
		assert.True(t, ok && minutes == want, text)
	}
	for _, text := range []string{"", "9", "25:00", "9:60", "9.30", "22:30:15", "22:00Z"} {
		_, ok := ParseClock(text)
		assert.False(t, ok, text)
	}
}

func TestAZoneReadsAlikeOnEveryMachine(t *testing.T) {
	for text, want := range map[string]string{"Europe/Berlin": "Europe/Berlin", "europe/berlin": "Europe/Berlin", "utc": "UTC", "": "UTC"} {
		zone, ok := ParseZone(text)
		require.True(t, ok, text)
		assert.Equal(t, want, zone.location().String())
	}
	for _, text := range []string{"Local", "localtime", "posixrules", "posix/Europe/Berlin", "right/UTC", "Europe//Berlin", "./UTC", "Berlin"} {
		_, ok := ParseZone(text)
		assert.False(t, ok, text)
	}
}

// When a new release of Go fails this, copy the names from the message into zones.txt.
func TestTheZonesAreThoseThatGoEmbeds(t *testing.T) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	require.NoError(t, err)
	defer archive.Close()
	var embedded []string
	for _, file := range archive.File {
		embedded = append(embedded, file.Name)
	}

	assert.ElementsMatch(t, embedded, strings.Fields(zoneNames))
}
