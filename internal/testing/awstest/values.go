package awstest

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"
)

// pageSize is so small that a client which reads only one page fails a test.
const pageSize = 2

// page returns the items that follow the one whose key is the token.
func page[T any](items []T, token string, key func(T) string) (part []T, next string) {
	rest := items[slices.IndexFunc(items, func(item T) bool { return key(item) == token })+1:]
	if len(rest) <= pageSize {
		return append([]T{}, rest...), ""
	}
	return rest[:pageSize], key(rest[pageSize-1])
}

// pageOfNames takes sorted names, of which earlier ones may be gone by now.
func pageOfNames(names []string, token string) (part []string, next string) {
	names = slices.DeleteFunc(names, func(name string) bool { return name <= token })
	return page(names, "", func(name string) string { return name })
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // Never fails.
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// now is a time as the JSON protocols write it.
func now() float64 { return float64(time.Now().UnixMilli()) / 1000 }
