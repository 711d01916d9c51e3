package cli

import (
	"slices"
	"strings"
	"testing"
)

func FuzzACommandLineKeepsItsWords(f *testing.F) {
	for _, seed := range []string{"--prefix a run --steps=b --aws-region c", "help tool add", "exec a -- plan -x", "-c"} {
		f.Add(seed)
	}
	all := commands()
	f.Fuzz(func(t *testing.T, text string) {
		given := strings.Split(text, " ")
		line, err := splitLine(all, slices.Clone(given))
		if err != nil {
			return
		}
		for _, word := range slices.Concat(line.args, line.rest) {
			if word != "--help" && !slices.Contains(given, word) {
				t.Fatalf("%q was not given", word)
			}
		}
		for _, flag := range line.flags {
			_, value, _ := strings.Cut(flag, "=")
			if value != "true" && !slices.ContainsFunc(given, func(word string) bool { return word == value || strings.HasSuffix(word, "="+value) }) {
				t.Fatalf("the value of %q was not given", flag)
			}
		}
	})
}
