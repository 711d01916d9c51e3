package plugintest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/terrace-iac/terrace/sdk"
)

const (
	racers = 8
	// manyObjects is more than the page of every cloud's listing.
	manyObjects = 1100
)

// checkBucket takes two connections to one bucket.
func checkBucket(t *testing.T, bucket, other sdk.Bucket) {
	t.Run("sizes", func(t *testing.T) { checkSizes(t, bucket, other) })
	t.Run("odd keys", func(t *testing.T) { checkOddKeys(t, bucket) })
	t.Run("conditions", func(t *testing.T) { checkConditions(t, bucket) })
	t.Run("racing writes", func(t *testing.T) { checkRaces(t, bucket, other) })
	t.Run("paged listing", func(t *testing.T) { checkPaging(t, bucket) })
	t.Run("cancellation", func(t *testing.T) { checkCancellation(t, bucket) })
}

func put(t *testing.T, bucket sdk.Bucket, key, content string, when sdk.Condition) (sdk.Object, error) {
	return bucket.Put(t.Context(), key, strings.NewReader(content), when)
}

func checkObject(t *testing.T, bucket sdk.Bucket, key string, want []byte) sdk.Object {
	t.Helper()
	reader, object, err := bucket.Get(t.Context(), key)
	must(t, err)
	defer reader.Close()
	got, err := io.ReadAll(reader)
	must(t, err)
	checkContent(t, key, got, want)
	if object.Key != key || object.Size != int64(len(want)) || object.Version == "" || object.Modified.IsZero() {
		t.Errorf("Get describes %q of %d bytes as %+v", key, len(want), object)
	}
	return object
}

func listObjects(t *testing.T, bucket sdk.Bucket, prefix string) (objects []sdk.Object) {
	t.Helper()
	for cursor := ""; ; {
		page, err := bucket.List(t.Context(), prefix, cursor)
		must(t, err)
		objects = append(objects, page.Objects...)
		if page.Next == "" {
			return objects
		}
		if page.Next == cursor {
			t.Fatalf("List repeats the cursor %q", cursor)
		}
		cursor = page.Next
	}
}

func listKeys(t *testing.T, bucket sdk.Bucket, prefix string) (keys []string) {
	t.Helper()
	for _, object := range listObjects(t, bucket, prefix) {
		keys = append(keys, object.Key)
	}
	return keys
}

func checkSizes(t *testing.T, bucket, other sdk.Bucket) {
	for _, size := range []int{0, 1, largeSize} {
		key, content := fmt.Sprintf("sizes/%d", size), noise(size)
		written, err := bucket.Put(t.Context(), key, bytes.NewReader(content), sdk.Condition{})
		must(t, err)
		described, err := other.Stat(t.Context(), key)
		must(t, err)
		for _, seen := range append(listObjects(t, other, key), described, checkObject(t, other, key, content)) {
			if seen.Version != written.Version || seen.Size != int64(size) {
				t.Errorf("Put returned %+v, but the object reads as %+v", written, seen)
			}
		}
		for range 2 {
			must(t, bucket.Delete(t.Context(), key, sdk.Condition{}))
		}
		_, _, err = other.Get(t.Context(), key)
		wantError(t, "Get after Delete", err, sdk.ErrNotFound)
	}
}

func checkOddKeys(t *testing.T, bucket sdk.Bucket) {
	// In byte order a-b and a.b come before a/b, unlike in a walk of folders.
	keys := []string{"odd/" + strings.Repeat(strings.Repeat("x", 99)+"/", 6) + "long"}
	for _, name := range []string{"a-b", "a.b", "a/b", "a0", "Z", "with space", "plus+and%20", "q?x=1&y#z", `quote"'`, "back\\slash", "*[glob]", "日本語", ".hidden", "..dots", "x.tmp", "x.lock"} {
		keys = append(keys, "odd/"+name)
	}
	for _, key := range keys {
		_, err := put(t, bucket, key, key, sdk.Condition{})
		must(t, err)
	}
	slices.Sort(keys)
	for _, key := range keys {
		checkObject(t, bucket, key, []byte(key))
	}
	for prefix, want := range map[string][]string{"odd/": keys, "od": keys, "odd/a": {"odd/a-b", "odd/a.b", "odd/a/b", "odd/a0"}, "odd/a/": {"odd/a/b"}, "odd/none": nil} {
		if got := listKeys(t, bucket, prefix); !slices.Equal(got, want) {
			t.Errorf("List(%q) = %q, want %q", prefix, got, want)
		}
	}
	for _, key := range []string{"odd/a", "odd/a0/below"} {
		_, err := bucket.Stat(t.Context(), key)
		wantError(t, "Stat of "+key, err, sdk.ErrNotFound)
	}
}

func checkConditions(t *testing.T, bucket sdk.Bucket) {
	const key = "conditions/object"
	first, err := put(t, bucket, key, "one", sdk.Condition{Absent: true})
	must(t, err)
	_, err = put(t, bucket, key, "new", sdk.Condition{Absent: true})
	wantError(t, "Put if absent, of a key that exists", err, sdk.ErrConflict)
	second, err := put(t, bucket, key, "two", sdk.Condition{Version: first.Version})
	must(t, err)
	if second.Version == first.Version {
		t.Error("new content of the same size kept its version")
	}
	_, err = put(t, bucket, key, "old", sdk.Condition{Version: first.Version})
	wantError(t, "Put at an old version", err, sdk.ErrConflict)
	wantError(t, "Delete at an old version", bucket.Delete(t.Context(), key, sdk.Condition{Version: first.Version}), sdk.ErrConflict)
	checkObject(t, bucket, key, []byte("two"))

	must(t, bucket.Delete(t.Context(), key, sdk.Condition{Version: second.Version}))
	wantError(t, "Delete at a version, of a missing key", bucket.Delete(t.Context(), key, sdk.Condition{Version: second.Version}), sdk.ErrConflict)
	_, err = put(t, bucket, key, "old", sdk.Condition{Version: second.Version})
	wantError(t, "Put at a version, of a missing key", err, sdk.ErrConflict)
	_, err = put(t, bucket, key, "again", sdk.Condition{Absent: true})
	must(t, err)
}

func checkRaces(t *testing.T, buckets ...sdk.Bucket) {
	const key = "races/object"
	when := sdk.Condition{Absent: true}
	for round := range 5 {
		content := func(racer int) string { return fmt.Sprintf("round %d, racer %d", round, racer) }
		results := make([]error, racers)
		var race sync.WaitGroup
		for racer := range racers {
			race.Go(func() { _, results[racer] = put(t, buckets[racer%len(buckets)], key, content(racer), when) })
		}
		race.Wait()
		winner := slices.Index(results, nil)
		if winner < 0 {
			t.Fatalf("no write won the race: %v", results)
		}
		for _, err := range slices.Delete(results, winner, winner+1) {
			wantError(t, "each write but the winner", err, sdk.ErrConflict)
		}
		when = sdk.Condition{Version: checkObject(t, buckets[0], key, []byte(content(winner))).Version}
	}
}

func checkPaging(t *testing.T, bucket sdk.Bucket) {
	keys, failures := make([]string, manyObjects), make([]error, racers)
	var writers sync.WaitGroup
	for writer := range racers {
		writers.Go(func() {
			for i := writer; i < manyObjects && failures[writer] == nil; i += racers {
				keys[i] = fmt.Sprintf("pages/%02d/%04d", i/100, i)
				_, failures[writer] = put(t, bucket, keys[i], "x", sdk.Condition{})
			}
		})
	}
	writers.Wait()
	must(t, errors.Join(failures...))
	if got := listKeys(t, bucket, "pages/"); !slices.Equal(got, keys) {
		t.Errorf("the pages hold %d keys, want each of %d once and in order", len(got), len(keys))
	}
}

func checkCancellation(t *testing.T, bucket sdk.Bucket) {
	const key = "cancellation/object"
	before := noise(8 << 20)
	stored, err := bucket.Put(t.Context(), key, bytes.NewReader(before), sdk.Condition{})
	must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	part := func() io.Reader { return bytes.NewReader(before[:6<<20]) }
	_, err = bucket.Put(ctx, key, io.MultiReader(part(), cancellingReader(cancel)), sdk.Condition{})
	wantError(t, "a cancelled Put", err, context.Canceled)
	broken := errors.New("the content broke off")
	_, err = bucket.Put(t.Context(), key, io.MultiReader(part(), iotest.ErrReader(broken)), sdk.Condition{})
	wantError(t, "a Put whose content fails", err, broken)
	checkObject(t, bucket, key, before)

	abandoned, _, err := bucket.Get(t.Context(), key)
	must(t, err)
	must(t, abandoned.Close())
	_, err = put(t, bucket, key, "after", sdk.Condition{Version: stored.Version})
	must(t, err)
	checkObject(t, bucket, key, []byte("after"))
	if got := listKeys(t, bucket, "cancellation/"); !slices.Equal(got, []string{key}) {
		t.Errorf("broken-off writes left %q", got)
	}
}

type cancellingReader context.CancelFunc

func (cancel cancellingReader) Read([]byte) (int, error) {
	cancel()
	return 0, context.Canceled
}
