// Command pulumi-resource-eksroll is the plugin behind the eksroll Pulumi package.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/eksroll/pulumi-eksroll/provider"
)

var errUsage = errors.New("usage: pulumi-resource-eksroll keep-old --stack STACK [--yes] NAME\n" +
	"   or: pulumi-resource-eksroll keep-old URN < state.json > kept.json")

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pulumi-resource-eksroll:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 || args[0] != "keep-old" {
		return provider.Serve(ctx)
	}
	flags := pflag.NewFlagSet("keep-old", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	stack, yes := flags.StringP("stack", "s", "", ""), flags.BoolP("yes", "y", false, "")
	switch {
	case flags.Parse(args[1:]) != nil, flags.NArg() != 1, *stack == "" && flags.NFlag() > 0:
		return errUsage
	case *stack == "":
		return provider.KeepOld(flags.Arg(0), os.Stdin, os.Stdout)
	}
	return provider.KeepOldInStack(ctx, provider.KeepOldRequest{Stack: *stack, Component: flags.Arg(0), Yes: *yes, In: os.Stdin, Out: os.Stdout})
}
