package advice

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"regexp"
	"strings"
)

// maxUnpacked bounds what 16 KiB of compressed user data may grow to.
const maxUnpacked = 1 << 20

var (
	bootstrapScript       = regexp.MustCompile(`(?m)^[^#\n]*/etc/eks/bootstrap\.sh`)
	nodeConfigKind        = regexp.MustCompile(`(?m)^[^#\n]*\bkind"?:\s*["']?NodeConfig\b`)
	bottlerocketOrWindows = regexp.MustCompile(`(?m)^\s*(\[?settings[].]|<powershell>)`)
)

// userData is a launch template's user data with its encodings taken off.
type userData struct {
	multipart bool
	text      []byte
}

func (u userData) usesBootstrapScript() bool        { return bootstrapScript.Match(u.text) }
func (u userData) hasNodeConfig() bool              { return nodeConfigKind.Match(u.text) }
func (u userData) isForBottlerocketOrWindows() bool { return bottlerocketOrWindows.Match(u.text) }

// readUserData is lenient: what does not parse is searched as it stands.
func readUserData(raw []byte) userData {
	raw = unpack(raw)
	message, err := mail.ReadMessage(bytes.NewReader(bytes.TrimSpace(raw)))
	if err != nil {
		return userData{text: raw}
	}
	mediaType, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil || !strings.HasPrefix(mediaType, "multipart/") {
		return userData{text: raw}
	}

	texts := [][]byte{raw}
	parts := multipart.NewReader(message.Body, params["boundary"])
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		if body, err := io.ReadAll(part); err == nil {
			texts = append(texts, unpack(body))
		}
	}
	return userData{multipart: true, text: bytes.Join(texts, []byte("\n"))}
}

// unpack takes off base64 and then gzip, where it finds them, as nodeadm does.
func unpack(data []byte) []byte {
	if decoded, err := base64.StdEncoding.AppendDecode(nil, data); err == nil {
		data = decoded
	}
	if reader, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		if inflated, err := io.ReadAll(io.LimitReader(reader, maxUnpacked)); err == nil {
			data = inflated
		}
	}
	return data
}
