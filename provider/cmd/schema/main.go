// Command schema prints the package's Pulumi schema.
package main

import (
	"context"
	"log"
	"os"

	"github.com/eksroll/pulumi-eksroll/provider"
	"github.com/eksroll/pulumi-eksroll/provider/schema"
)

func main() {
	text, err := schema.JSON(context.Background(), provider.Version())
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	if err != nil {
		log.Fatal(err)
	}
}
