// Package ami says what an EKS amiType means: its OS, its architecture and the release that AWS
// recommends for it.
//
// It reads the parts of the name instead of listing every value, so that a variant which AWS adds
// later still has a family and an architecture.
package ami

import "strings"

// OSFamily is a line of node images that share a way of joining a cluster.
type OSFamily string

// The families. Custom also stands for an amiType that is unset or not recognised.
const (
	AL2          OSFamily = "AL2"
	AL2023       OSFamily = "AL2023"
	Bottlerocket OSFamily = "Bottlerocket"
	Windows      OSFamily = "Windows"
	Custom       OSFamily = "custom"
)

// Family returns the family that amiType belongs to.
func Family(amiType string) OSFamily {
	prefix, _, _ := strings.Cut(amiType, "_")
	if prefix == amiType {
		return Custom
	}
	switch prefix {
	case "AL2":
		return AL2
	case "AL2023":
		return AL2023
	case "BOTTLEROCKET":
		return Bottlerocket
	case "WINDOWS":
		return Windows
	default:
		return Custom
	}
}

// Arch returns the kubernetes.io/arch label of amiType's nodes, or "" if the type does not tell.
func Arch(amiType string) string {
	switch {
	case strings.Contains(amiType, "_x86_64"):
		return "amd64"
	case strings.Contains(amiType, "_ARM_64"):
		return "arm64"
	default:
		return ""
	}
}

// OS returns the kubernetes.io/os label of amiType's nodes, or "" if the type does not tell.
func OS(amiType string) string {
	switch Family(amiType) {
	case AL2, AL2023, Bottlerocket:
		return "linux"
	case Windows:
		return "windows"
	default:
		return ""
	}
}
