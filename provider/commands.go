package provider

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

// withCommands adds to an error that is a roll's stop the commands that lead on from it. hasOldGroup is false for a shrink.
func (r *run) withCommands(err error, component resource.URN, hasOldGroup bool) error {
	stop, ok := errors.AsType[*report.Stop](err)
	if !ok {
		return err
	}
	stop.Commands.DeployAround = "pulumi up --exclude " + shellQuote(string(component)) + " --exclude-dependents"
	if hasOldGroup {
		plugin, _ := os.Executable() // it is not on the PATH
		stack := component.Stack().String()
		if organization := r.organization.Load(); organization != nil && *organization != "" && *organization != selfHosted {
			stack = *organization + "/" + stack
		}
		stop.Commands.KeepOld = shellQuote(cmp.Or(plugin, "pulumi-resource-eksroll")) + " keep-old --stack " + shellQuote(stack) + " " + shellQuote(string(component))
	}
	return err
}

// selfHosted is the organization of every stack that is not in Pulumi Cloud.
const selfHosted = "organization"

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
