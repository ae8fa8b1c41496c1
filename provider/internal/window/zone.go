package window

import (
	"cmp"
	_ "embed" // for zoneNames
	"strings"
	"time"
	_ "time/tzdata" // a CI image, or Windows, may have no zone data
)

// zoneNames are those in time/tzdata, which every machine can load. What else time.LoadLocation
// finds depends on the machine's files: localtime, posix/Europe/Berlin, or on a Mac europe/berlin.
//
//go:embed zones.txt
var zoneNames string

// Zone is a time zone that is written as its IANA name. The zero value is UTC.
type Zone struct{ loaded *time.Location }

// ParseZone reads an IANA name in any case, with the same result on every machine. No name is UTC.
func ParseZone(text string) (Zone, bool) {
	for name := range strings.FieldsSeq(zoneNames) {
		if strings.EqualFold(name, cmp.Or(text, "UTC")) {
			loaded, err := time.LoadLocation(name)
			return Zone{loaded}, err == nil
		}
	}
	return Zone{}, false
}

func (z Zone) location() *time.Location { return cmp.Or(z.loaded, time.UTC) }

// MarshalText implements encoding.TextMarshaler.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.location().String()), nil }

// UnmarshalText never fails, because no edit of the program could mend a stack whose state does not decode.
// A name that it does not know reads as UTC. Only the program's windows are ever heeded, and those have passed ParseZone.
func (z *Zone) UnmarshalText(name []byte) error {
	*z, _ = ParseZone(string(name))
	return nil
}
