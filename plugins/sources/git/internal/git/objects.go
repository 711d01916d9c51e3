package git

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	gitcache "github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/terrace-iac/terrace/sdk"
)

var isCommitPrefix = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`).MatchString

// damage is an object that is missing or unreadable. It wraps nothing, so that
// it can never pass for a path that does not exist.
type damage struct {
	message string
	// unknownRevision is set if the object may never have existed.
	unknownRevision string
}

func (d *damage) Error() string { return "the repository is damaged: " + d.message }

// objects reads a repository's objects, and remembers the trees: releases
// share most of theirs.
type objects struct {
	storage *filesystem.Storage
	// fresh says that the objects were all fetched just now.
	fresh bool
	roots map[string]plumbing.Hash
	trees map[plumbing.Hash][]object.TreeEntry
}

func newObjects(dir billy.Filesystem) *objects {
	options := filesystem.Options{MaxOpenDescriptors: 32, AlternatesFS: osfs.New("/")}
	return &objects{
		storage: filesystem.NewStorageWithOptions(dir, gitcache.NewObjectLRUDefault(), options),
		roots:   map[string]plumbing.Hash{},
		trees:   map[plumbing.Hash][]object.TreeEntry{},
	}
}

func (o *objects) close() { _ = o.storage.Close() }

// storedRefs returns the refs that name an object.
func (o *objects) storedRefs() (map[plumbing.ReferenceName]plumbing.Hash, error) {
	all, err := o.storage.IterReferences()
	if err != nil {
		return nil, err
	}
	found := map[plumbing.ReferenceName]plumbing.Hash{}
	return found, all.ForEach(func(ref *plumbing.Reference) error {
		if ref.Type() == plumbing.HashReference && ref.Name() != plumbing.HEAD {
			found[ref.Name()] = ref.Hash()
		}
		return nil
	})
}

func (o *objects) has(hash plumbing.Hash) (found bool) {
	return guarded(hash, func() error { return o.storage.HasEncodedObject(hash) }) == nil
}

// guarded reports any failure of go-git's readers as damage, a panic included.
func guarded(hash plumbing.Hash, read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = &damage{message: fmt.Sprintf("object %s: %v", hash, err)}
		}
	}()
	return read()
}

func (o *objects) size(hash plumbing.Hash) (size int64, err error) {
	err = guarded(hash, func() (err error) {
		size, err = o.storage.EncodedObjectSize(hash)
		return err
	})
	return size, err
}

// content checks an object against its name, which go-git does not.
func (o *objects) content(hash plumbing.Hash) (kind plumbing.ObjectType, content []byte, err error) {
	err = guarded(hash, func() error {
		stored, err := o.storage.EncodedObject(plumbing.AnyObject, hash)
		if err != nil {
			return err
		}
		reader, err := stored.Reader()
		if err != nil {
			return err
		}
		defer reader.Close()
		if content, err = io.ReadAll(reader); err != nil {
			return err
		}
		kind = stored.Type()
		if plumbing.ComputeHash(kind, content) != hash {
			return errors.New("its content does not match its name")
		}
		return nil
	})
	return kind, content, err
}

func (o *objects) decode(hash plumbing.Hash) (object.Object, error) {
	kind, content, err := o.content(hash)
	if err != nil {
		return nil, err
	}
	checked := &plumbing.MemoryObject{}
	checked.SetType(kind)
	_, _ = checked.Write(content) // Writes to memory.
	return object.DecodeObject(o.storage, checked)
}

// peel follows annotated tags to their commit.
func (o *objects) peel(hash plumbing.Hash) (plumbing.Hash, error) {
	decoded, err := o.decode(hash)
	if err != nil {
		return hash, err
	}
	switch decoded := decoded.(type) {
	case *object.Tag:
		return o.peel(decoded.Target)
	case *object.Commit:
		o.roots[hash.String()] = decoded.TreeHash
		return hash, nil
	default:
		return hash, fmt.Errorf("%s is a %s and no commit: %w", hash, decoded.Type(), sdk.ErrNotFound)
	}
}

// expand completes a commit's name from its first digits.
func (o *objects) expand(prefix string) (plumbing.Hash, error) {
	prefix = strings.ToLower(prefix)
	var matches []plumbing.Hash
	if whole := plumbing.NewHash(prefix); plumbing.IsHash(prefix) {
		if o.has(whole) {
			matches = append(matches, whole)
		}
	} else if err := guarded(whole, func() (err error) {
		start, _ := hex.DecodeString(prefix[:len(prefix)&^1])
		matches, err = o.storage.HashesWithPrefix(start)
		return err
	}); err != nil {
		return whole, err
	}
	plumbing.HashesSort(matches)
	matches = slices.DeleteFunc(slices.Compact(matches), func(hash plumbing.Hash) bool { return !strings.HasPrefix(hash.String(), prefix) })
	switch len(matches) {
	case 0:
		return plumbing.ZeroHash, &damage{message: "no object " + prefix, unknownRevision: prefix}
	case 1:
		return matches[0], nil
	default:
		return plumbing.ZeroHash, fmt.Errorf("%s names several objects: give more digits", prefix)
	}
}

func (o *objects) root(revision string) (plumbing.Hash, error) {
	if tree, known := o.roots[revision]; known {
		return tree, nil
	}
	if !plumbing.IsHash(revision) {
		return plumbing.ZeroHash, fmt.Errorf("revision %q: %w", revision, sdk.ErrNotFound)
	}
	commit, err := o.expand(revision)
	if err == nil {
		commit, err = o.peel(commit)
	}
	return o.roots[commit.String()], err
}

func (o *objects) tree(hash plumbing.Hash) ([]object.TreeEntry, error) {
	if entries, known := o.trees[hash]; known {
		return entries, nil
	}
	decoded, err := o.decode(hash)
	if err != nil {
		return nil, err
	}
	tree, ok := decoded.(*object.Tree)
	if !ok {
		return nil, fmt.Errorf("object %s is a %s and no tree", hash, decoded.Type())
	}
	for _, entry := range tree.Entries {
		if entry.Name == "" || entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/") {
			return nil, fmt.Errorf("tree %s has an entry called %q, which would leave its folder", hash, entry.Name)
		}
	}
	o.trees[hash] = tree.Entries
	return tree.Entries, nil
}
