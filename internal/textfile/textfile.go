// Package textfile turns the bytes of a file that a person saved into text.
package textfile

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Mark is the byte order mark.
const Mark = "\uFEFF"

// Decode drops a byte order mark, and converts from UTF-16 if the mark says so,
// as that of Windows PowerShell's > does. Other bytes stay as they are.
func Decode(content []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // It replaces what it cannot decode.
	return decoded
}

// Text is [Decode] for a string, and drops every mark at its start: a file that
// went through two editors can have two.
func Text(content string) string {
	return strings.TrimLeft(string(Decode([]byte(content))), Mark)
}
