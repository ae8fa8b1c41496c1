// Command shim is installed as pulumi-resource-aws and pulumi-resource-kubernetes. The providers
// themselves run inside the lab, where they stay warm between runs. The shim asks the lab for one,
// tells the engine its port, and stands in for it as the process that the engine ends.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	address := os.Getenv("EKSROLL_LAB_PLUGINS")
	if address == "" {
		log.Fatal("this plugin only runs inside the eksroll lab")
	}
	lab, err := net.Dial("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := fmt.Fprintln(lab, strings.TrimPrefix(filepath.Base(os.Args[0]), "pulumi-resource-")); err != nil {
		log.Fatal(err)
	}
	if _, err := io.Copy(os.Stdout, lab); err != nil {
		log.Fatal(err)
	}
}
