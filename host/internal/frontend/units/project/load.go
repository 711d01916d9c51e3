package project

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/internal/words"
)

const defaultNamespace = "default"

// serverMetadata is what kubectl prints of an object beside what its author wrote.
var serverMetadata = []string{"annotations", "creationTimestamp", "finalizers", "generation", "managedFields", "resourceVersion", "uid"}

type loader struct {
	*Project
	// current is the folder that names in messages start from.
	current      string
	seen         map[string]bool
	documents    []*document
	repositories map[string]*repository
	// readings has how each of the environments' units was read.
	readings map[*Unit]*reading
	mistakes diag.List
}

// header is what all documents share.
type header struct {
	*document
	name      config.Text
	namespace string
	labels    *value.Value
	// spec is a map, which is empty if the document has none.
	spec *value.Value
}

// Load reads the project that holds a folder. The list has the mistakes that
// concern all of it. The project is nil only if the folder cannot be read.
func Load(dir string) (*Project, diag.List) {
	l := &loader{Project: &Project{}, seen: map[string]bool{}, repositories: map[string]*repository{}, readings: map[*Unit]*reading{}}
	l.current, _ = realPath(".") // Without a current folder, names are absolute.
	var err error
	if l.Root, l.Worktree, err = findRoots(dir); err != nil {
		l.mistakes.Add(diag.Pos{File: dir}, "cannot find the project: "+err.Error(), "name a folder within it")
		return nil, l.mistakes
	}
	l.discover(l.Root)
	slices.Sort(l.Documents)
	marker := l.shown(filepath.Join(l.Root, MarkerFile))
	tree, err := config.ReadBeside(marker)
	l.mistakes.Include(diag.Pos{}, err)

	var environments []*environmentDocument
	taken := names{}
	for _, doc := range l.documents {
		switch head := l.readHeader(doc); {
		case head.name.Value == "":
		case doc.api != ProjectAPI:
			l.units = append(l.units, &unitDocument{header: head})
		case !taken.claim(&l.mistakes, head.name, doc.kind):
		case doc.kind == "Environment":
			environments = append(environments, l.readEnvironment(head, tree))
		default:
			l.readRepository(head)
		}
	}
	slices.SortFunc(environments, func(a, b *environmentDocument) int { return cmp.Compare(a.Name, b.Name) })
	for _, environment := range environments {
		l.checkBucket(environment.Environment)
		l.Environments = append(l.Environments, environment.Environment)
		l.selectUnits(environment)
	}
	l.checkUnselected()
	l.link()
	return l.Project, l.mistakes.Sorted()
}

func (l *loader) readHeader(doc *document) header {
	head := header{document: doc, namespace: defaultNamespace, spec: &value.Value{Kind: value.Map, Pos: doc.root.Pos}}
	l.mistakes = append(l.mistakes, doc.unreadable...)
	l.mistakes = append(l.mistakes, config.ReadDocument(doc.root, func(o *config.Object) {
		o.Any("apiVersion")
		o.Any("kind")
		o.Require("the document", "add metadata: {name: NAME}", "metadata")
		o.Child("metadata", head.readMetadata)
		if doc.kind != "Environment" {
			o.Require("the document", "add one, with the document's fields below it", "spec")
		}
		if spec := o.Get("spec", value.Map); spec != nil {
			head.spec = spec
		} else if doc.kind != "Environment" {
			head.name = config.Text{}
		}
		if doc.api == ControllerAPI {
			o.Any("status")
		}
	})...)
	return head
}

func (h *header) readMetadata(o *config.Object) {
	o.Require("metadata", "give the document a name", "name")
	h.name = o.Name("name", config.FolderName)
	h.labels = readLabels(o, "labels")
	if h.api == ControllerAPI {
		h.namespace = cmp.Or(o.Name("namespace", config.Namespace).Value, h.namespace)
		for _, key := range serverMetadata {
			o.Any(key)
		}
	}
}

// readSpec reads a spec as a child, since the top of a document may also hold keys for anchors.
func readSpec(spec *value.Value, read func(*config.Object)) diag.List {
	return config.ReadDocument(value.Nest(spec, "spec"), func(o *config.Object) { o.Child("spec", read) })
}

// readLabels refuses a label without a value, which would else drop out of a selector and widen it.
func readLabels(o *config.Object, key string) *value.Value {
	labels := &value.Value{Kind: value.Map}
	for _, entry := range o.TextMap(key) {
		if strings.Contains(entry.Key+entry.Value.Text, "{{") {
			o.Refuse(entry.Pos, "a label cannot hold a template: only a unit's spec is filled in", "write the label out")
		}
		entry.Value = &value.Value{Kind: value.String, Text: entry.Value.AsText(), Pos: entry.Value.Pos}
		labels.Entries = append(labels.Entries, entry)
	}
	for _, name := range o.Value.Get(key).Keys() {
		if entry := o.Value.Get(key).Entry(name); entry.Value.Absent() {
			o.Refuse(entry.Pos, "the label "+value.QuoteKey(name)+" has no value", `give it one, or write ""`)
		}
	}
	return labels
}

// names refuses a second use of a name. Case does not count, as on the file
// systems of macOS and Windows.
type names map[string]diag.Pos

func (n names) claim(mistakes *diag.List, name config.Text, what string) bool {
	key := what + " " + strings.ToLower(name.Value)
	first, taken := n[key]
	if taken {
		mistakes.Add(name.Pos, fmt.Sprintf("the %s %q is already declared at %s", what, name.Value, first), "give each its own name")
	} else {
		n[key] = name.Pos
	}
	return !taken
}

// withoutForeign refuses the keys that a spec has in the tool it comes from,
// and not in terrace. foreign says what to do instead of each.
func withoutForeign(spec *value.Value, tool string, foreign map[string]string) (rest *value.Value, mistakes diag.List) {
	rest = &value.Value{Kind: value.Map, Pos: spec.Pos}
	for _, entry := range spec.Entries {
		if fix, found := foreign[entry.Key]; found {
			mistakes.Add(entry.Pos, fmt.Sprintf("terrace does not have %s field %s", tool, entry.Key), cmp.Or(fix, "remove it"))
		} else {
			rest.Entries = append(rest.Entries, entry)
		}
	}
	return rest, mistakes
}

// Environment returns the environment of that name, or the only one for "".
func (p *Project) Environment(name string) (*Environment, error) {
	switch all := p.environmentNames(); {
	case len(all) == 0:
		return nil, diag.Errorf(diag.Pos{}, "add a document with apiVersion: "+ProjectAPI+", kind: Environment and a name", "the project in %s has no environment", p.Root)
	case name == "" && len(all) == 1:
		return p.Environments[0], nil
	case name == "":
		return nil, diag.Errorf(diag.Pos{}, "choose one with -e", "the project has several environments: %s", strings.Join(all, ", "))
	case !slices.Contains(all, name):
		return nil, diag.Errorf(diag.Pos{}, words.Suggest(name, all), "there is no environment %q", name)
	default:
		return p.Environments[slices.Index(all, name)], nil
	}
}

func (p *Project) environmentNames() (all []string) {
	for _, environment := range p.Environments {
		all = append(all, environment.Name)
	}
	return all
}

// Unit returns the selected and enabled unit of that name, or nil.
func (e *Environment) Unit(name string) *Unit {
	if i := slices.IndexFunc(e.Units, func(u *Unit) bool { return u.Name == name }); i >= 0 {
		return e.Units[i]
	}
	return nil
}
