// Command schema prints the package's Pulumi schema.
package main

import (
	"context"
	"log"
	"os"

	"github.com/eksroll/pulumi-eksroll/provider"
)

func main() {
	schema, err := provider.Schema(context.Background())
	if err == nil {
		_, err = os.Stdout.Write(schema)
	}
	if err != nil {
		log.Fatal(err)
	}
}
