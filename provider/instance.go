package provider

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// instance is the provider resource that this process serves. The engine starts a
// process for each, so two instances share no memory even if they are one binary.
type instance struct{ urn, id string }

// reference puts a resource under this instance.
//
// A Drain that named no provider would get the default one for whichever version the
// language host reports or, as for an inline program, the state last held. That is no
// version at a creation and the former one after an upgrade, and so another process
// than the one that runs Construct.
func (i instance) reference() string { return i.urn + resource.URNNameDelimiter + i.id }

// pluginID tells, in state and in tags, which process Pulumi will ask to delete a Drain.
//
// The URN alone decides that: an unversioned provider stays one instance across an
// upgrade. The prefix is fixed, so that the ids which 0.1.0 wrote still match.
func (i instance) pluginID() string {
	sum := sha256.Sum256([]byte(i.urn))
	return "0.1.0-" + hex.EncodeToString(sum[:4])
}
