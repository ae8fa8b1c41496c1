// Command pulumi-resource-eksroll is the plugin behind the eksroll Pulumi package.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/eksroll/pulumi-eksroll/provider"
)

func main() {
	if err := provider.Serve(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "pulumi-resource-eksroll:", err)
		os.Exit(1)
	}
}
