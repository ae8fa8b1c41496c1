package roll

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
)

// After an upgrade, Pulumi has the old plugin delete the old Drain. That is another
// process, which never sees the program, and goes by the Drain's stored inputs.

// Deleter is what will run a group's own Drain when Pulumi deletes it.
type Deleter struct {
	// Plugin identifies an instance of the plugin.
	Plugin string
	// Inputs is the Digest of the Drain's stored inputs. It is empty if 0.1.0 began the roll.
	Inputs string
}

func (d Deleter) tag() string { return d.Plugin + "/" + d.Inputs }

func deleterOf(g cloud.Group) Deleter {
	plugin, inputs, _ := strings.Cut(g.Tags[lineage.DrainerTag], "/")
	return Deleter{plugin, inputs}
}

// Digest tells whether two generations would drain alike. It goes into a tag, so it
// is kept too short to single out a secret.
func (g Generation) Digest() string {
	text, _ := json.Marshal([]any{g.Owner, g.Settings, g.Access}) // these were read from JSON
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:4])
}

// plain leaves out what only a process that has seen the program may act on. A stored abort or gate may be long gone from that.
func (s Settings) plain() Settings {
	return Settings{Options: s.Options, Timeout: s.Timeout, Skip: s.Skip, Retry: s.Retry}
}

// oldDrainsHaveCurrentSettings reports whether the old groups' own Drains will do what this run asks.
// Another process will if it has the same inputs, has no other to share floors with, and is asked for a plain drain.
func (s *arriving) oldDrainsHaveCurrentSettings() bool {
	foreign := s.drainedByOtherPlugin()
	plain := s.arrival.Waves == nil && reflect.DeepEqual(s.settings, s.settings.plain())
	return len(foreign) == 0 || plain && len(s.old) == 1 && deleterOf(foreign[0]).Inputs == s.arrival.Digest()
}

func (s *arriving) drainedByOtherPlugin() lineage.Family {
	return s.old.Filter(func(g cloud.Group) bool {
		return s.arrival.predecessor(g).DrainPending && deleterOf(g).Plugin != s.coordinator.Plugin
	})
}
