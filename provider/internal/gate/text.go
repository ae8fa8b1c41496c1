package gate

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	masked = "[secret]"

	// In characters.
	maxName  = 120
	maxQuote = 400

	// A part of a credential that is shorter than this is no secret, and to mask it would garble the text.
	minSecretPart = 4
)

// plain makes one short line of printable text.
func plain(text string, limit int) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > limit {
		return string(line[:limit]) + "..."
	}
	return string(line)
}

// mask takes secrets out of a text, be they as sent, percent-encoded or quoted.
func mask(text string, secrets []string) string {
	var forms []string
	for _, secret := range secrets {
		if quoted := strconv.Quote(secret); secret != "" {
			forms = append(forms, secret, url.QueryEscape(secret), url.PathEscape(secret), quoted[1:len(quoted)-1])
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // the whole before its parts
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, masked)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// credentials is all that a server could echo of the headers, the URL's user and its query string.
func (s Spec) credentials() []string {
	var whole, parts []string
	for _, values := range s.header() {
		value := strings.TrimSpace(values[0])
		whole = append(whole, value)
		parts = append(parts, strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \t,;=\"", r) })...)
		if encoded, isBasic := strings.CutPrefix(value, "Basic "); isBasic {
			login, _ := base64.StdEncoding.DecodeString(encoded) // what is not base64 is masked as it stands
			whole = append(whole, strings.SplitN(string(login), ":", 2)...)
		}
	}
	for _, values := range s.url().Query() {
		parts = append(parts, values...)
	}
	return append(whole, slices.DeleteFunc(parts, func(part string) bool { return len(part) < minSecretPart })...)
}
