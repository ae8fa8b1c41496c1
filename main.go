// Command pulumi-resource-eksroll is the plugin behind the eksroll Pulumi package.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/eksroll/pulumi-eksroll/provider"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pulumi-resource-eksroll:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 0 || args[0] != "keep-old":
		return provider.Serve(context.Background())
	case len(args) != 2:
		return errors.New("usage: pulumi-resource-eksroll keep-old URN < state.json > kept.json")
	}
	return provider.KeepOld(args[1], os.Stdin, os.Stdout)
}
