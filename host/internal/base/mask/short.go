package mask

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// commonPart matches what is so ordinary that hiding it as a word would hide the text around every secret.
var commonPart = regexp.MustCompile(`^([a-z]{1,3}|[0-9.-]{1,3}|\W{1,3})$`)

// IsShort says whether a secret is too short to be looked for within words.
func IsShort(text string) bool {
	return utf8.RuneCountInString(strings.TrimSpace(text)) < minLength
}

// isWordAt says whether word stands at start, and is no part of a longer word or number.
func isWordAt(text string, start int, word string) bool {
	if !strings.HasPrefix(text[start:], word) {
		return false
	}
	before, after := text[:start], text[start+len(word):]
	if isDigits(word) {
		// The digits of an address or a version belong together.
		before, after = trimDotAfterDigit(before), trimDotBeforeDigit(after)
	}
	last, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	return !isAlphanumeric(last) && !isAlphanumeric(next)
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func trimDotAfterDigit(text string) string {
	if rest, found := strings.CutSuffix(text, "."); found && isDigits(rest[max(len(rest)-1, 0):]) {
		return rest
	}
	return text
}

func trimDotBeforeDigit(text string) string {
	if rest, found := strings.CutPrefix(text, "."); found && isDigits(rest[:min(len(rest), 1)]) {
		return rest
	}
	return text
}
