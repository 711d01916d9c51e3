package git

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/terrace-iac/terrace/sdk"
)

// subject is the Infralib agent's, like the default author.
const subject = "Infralib agent updated %s files\n"

type author struct{ name, email string }

// draft is commits that are not pushed yet. In it, the zero hash is the empty tree.
type draft struct {
	store  *objects
	author author
	// base is where the server's branch stands, and is zero if it has none.
	base, tip plumbing.Hash
	// created is what the server may lack.
	created []plumbing.Hash
	listed  map[plumbing.Hash]bool
}

func newDraft(store *objects, by author, base plumbing.Hash) *draft {
	return &draft{store: store, author: by, base: base, tip: base, listed: map[plumbing.Hash]bool{}}
}

// begin makes a first commit.
func (d *draft) begin(file sdk.File) error {
	root, err := d.treeOf([]sdk.File{file})
	if err != nil {
		return err
	}
	return d.commit(root, "Start the repository\n")
}

// mirror commits a folder, unless the tip has it that way already.
func (d *draft) mirror(folder sdk.Folder) error {
	if !fs.ValidPath(folder.Path) || folder.Path == "." {
		return fmt.Errorf("%q is no folder within a repository", folder.Path)
	}
	before, err := d.store.root(d.tip.String())
	if err != nil {
		return err
	}
	tree, err := d.treeOf(folder.Files)
	if err != nil {
		return err
	}
	after, err := d.replaceEntry(before, strings.Split(folder.Path, "/"), object.TreeEntry{Mode: filemode.Dir, Hash: tree})
	if err == nil && after.IsZero() {
		after, err = d.write((&object.Tree{}).Encode)
	}
	if err != nil {
		return err
	}
	if after == before {
		return nil
	}
	return d.commit(after, fmt.Sprintf(subject, folder.Path))
}

func (d *draft) commit(root plumbing.Hash, message string) (err error) {
	signature := object.Signature{Name: d.author.name, Email: d.author.email, When: time.Now()}
	commit := &object.Commit{Author: signature, Committer: signature, Message: message, TreeHash: root}
	if !d.tip.IsZero() {
		commit.ParentHashes = []plumbing.Hash{d.tip}
	}
	d.tip, err = d.write(commit.Encode)
	return err
}

// treeOf leaves out what lies in a .git, which servers refuse.
func (d *draft) treeOf(files []sdk.File) (tree plumbing.Hash, err error) {
	var entries []object.TreeEntry
	below := map[string][]sdk.File{}
	for _, file := range files {
		name, rest, deeper := strings.Cut(file.Path, "/")
		switch {
		case !fs.ValidPath(file.Path) || name == ".":
			return tree, fmt.Errorf("%q is no file within a folder", file.Path)
		case strings.EqualFold(name, dotGit):
		case deeper:
			file.Path = rest
			below[name] = append(below[name], file)
		default:
			entry, err := d.blob(name, file)
			if err != nil {
				return tree, err
			}
			entries = append(entries, entry)
		}
	}
	for name, files := range below {
		if tree, err = d.treeOf(files); err != nil {
			return tree, err
		}
		entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: tree})
	}
	return d.writeTree(entries)
}

func (d *draft) blob(name string, file sdk.File) (entry object.TreeEntry, err error) {
	entry.Name, entry.Mode = name, filemode.Regular
	if file.Executable {
		entry.Mode = filemode.Executable
	}
	entry.Hash, err = d.write(func(into plumbing.EncodedObject) error {
		into.SetType(plumbing.BlobObject)
		writer, err := into.Writer()
		if err == nil {
			_, err = writer.Write(file.Content)
		}
		return err
	})
	return entry, err
}

// replaceEntry returns a tree with entry at path, in place of whatever was there.
func (d *draft) replaceEntry(tree plumbing.Hash, path []string, entry object.TreeEntry) (grafted plumbing.Hash, err error) {
	var entries []object.TreeEntry
	if !tree.IsZero() {
		if entries, err = d.store.tree(tree); err != nil {
			return grafted, err
		}
	}
	named := func(e object.TreeEntry) bool { return e.Name == path[0] }
	if len(path) > 1 {
		var inner plumbing.Hash
		if i := slices.IndexFunc(entries, named); i >= 0 && entries[i].Mode != filemode.Dir {
			return grafted, fmt.Errorf("%s is no folder there; move it away", path[0])
		} else if i >= 0 {
			inner = entries[i].Hash
		}
		if entry.Hash, err = d.replaceEntry(inner, path[1:], entry); err != nil {
			return grafted, err
		}
	}
	entry.Name = path[0]
	return d.writeTree(append(slices.DeleteFunc(slices.Clone(entries), named), entry))
}

// writeTree drops empty folders, and sorts as git does: a folder as if its name ended in a slash.
func (d *draft) writeTree(entries []object.TreeEntry) (plumbing.Hash, error) {
	entries = slices.DeleteFunc(entries, func(e object.TreeEntry) bool { return e.Hash.IsZero() })
	if len(entries) == 0 {
		return plumbing.ZeroHash, nil
	}
	key := func(e object.TreeEntry) string {
		if e.Mode == filemode.Dir {
			return e.Name + "/"
		}
		return e.Name
	}
	slices.SortFunc(entries, func(a, b object.TreeEntry) int { return cmp.Compare(key(a), key(b)) })
	return d.write((&object.Tree{Entries: entries}).Encode)
}

func (d *draft) write(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := &plumbing.MemoryObject{}
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	hash := encoded.Hash()
	if d.listed[hash] {
		return hash, nil
	}
	d.listed[hash], d.created = true, append(d.created, hash)
	if d.store.has(hash) {
		return hash, nil
	}
	return d.store.storage.SetEncodedObject(encoded)
}
