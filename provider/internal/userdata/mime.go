package userdata

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// The boundary can be fixed because no part has a line that starts like one. That also keeps a
// part whole when EKS merges it into a document with another boundary.
const boundary = "==eksroll=="

// part is one part of a MIME document.
type part struct{ header, body string }

// scriptPart is a script for cloud-init to run. It stays readable unless MIME could mangle it.
func scriptPart(script string) part {
	const contentType = "Content-Type: text/x-shellscript"
	if isPlainASCII(script) && !hasBoundaryLikeLine(script) {
		return part{contentType + `; charset="us-ascii"`, script}
	}
	var body strings.Builder
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString([]byte(script))), 76) {
		body.Write(line)
		body.WriteByte('\n')
	}
	return part{contentType + "; charset=\"utf-8\"\nContent-Transfer-Encoding: base64", body.String()}
}

func nodeConfigPart(document string) part {
	return part{"Content-Type: application/node.eks.aws", document}
}

// multipart joins parts into the only form of user data that EKS accepts for Amazon Linux.
func multipart(parts []part) string {
	if len(parts) == 0 {
		return ""
	}
	var doc strings.Builder
	fmt.Fprintf(&doc, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n\n", boundary)
	for _, p := range parts {
		fmt.Fprintf(&doc, "--%s\n%s\n\n%s\n", boundary, p.header, p.body)
	}
	fmt.Fprintf(&doc, "--%s--\n", boundary)
	return doc.String()
}

func isPlainASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' && r != '\t' })
}

func hasBoundaryLikeLine(text string) bool {
	return strings.Contains("\n"+text, "\n--")
}
