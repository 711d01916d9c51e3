package project

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
)

var foreignToEnvironments = map[string]string{
	"state":                  "remove it: records are in the environment's bucket, which cloud and prefix choose",
	"source":                 "remove it: documents are read from the worktree, and a unit's own source can name a revision",
	"protectedRefs":          "",
	"allowUnprotectedSource": "",
}

type environmentDocument struct {
	*Environment
	selector *value.Value
	// scope is what its units' templates see.
	scope *value.Value
}

func (l *loader) readEnvironment(head header, tree config.Tree) *environmentDocument {
	e := &environmentDocument{Environment: &Environment{Name: head.name.Value, Pos: head.name.Pos}, selector: &value.Value{}}
	values := &value.Value{Kind: value.Map}
	spec, foreign := withoutForeign(head.spec, "nyl's", foreignToEnvironments)
	cfg, mistakes := config.ParseEnvironment(tree, head.name, spec, func(o *config.Object) {
		o.Child("unitSelector", func(o *config.Object) { e.selector = readLabels(o, "matchLabels") })
		values = cmp.Or(o.Get("values", value.Map), values)
		o.Child("secretStore", e.readStore)
		e.Project = o.Text("project").Value
	})
	e.Config, l.mistakes = cfg, slices.Concat(l.mistakes, foreign, mistakes)
	e.scope = &value.Value{Kind: value.Map, Entries: []value.Entry{
		{Key: "values", Value: values},
		{Key: "environment", Value: &value.Value{Kind: value.Map, Entries: []value.Entry{
			{Key: "name", Value: value.Of(e.Name)},
			{Key: "labels", Value: head.labels},
			{Key: "prefix", Value: value.Of(cfg.Prefix)},
		}}},
	}}
	return e
}

func (e *Environment) readStore(o *config.Object) {
	if cluster := o.Any("kubernetes"); cluster != nil {
		o.Open(cluster, "kubernetes", func(o *config.Object) {
			e.Store = Store{
				Kubernetes:      true,
				Context:         o.Text("context").Value,
				Cluster:         o.Text("cluster").Value,
				ArgoCDNamespace: o.Name("argocdNamespace", config.Namespace).Value,
			}
		})
	}
}

// checkBucket takes two roles for no proof of two buckets: they may be of one account.
func (l *loader) checkBucket(e *Environment) {
	differ := func(a, b config.Text) bool { return a.Value != "" && b.Value != "" && a.Value != b.Value }
	for _, other := range l.Environments {
		if a, b := e.Config, other.Config; a.Prefix != "" && a.Prefix == b.Prefix && !differ(a.Cloud, b.Cloud) && !differ(a.Account, b.Account) {
			l.mistakes.Add(e.Pos, fmt.Sprintf("environment %q would share a bucket with %q (%s): both have the prefix %q", e.Name, other.Name, other.Pos, a.Prefix),
				"give each its own prefix of up to 10 characters, or state the different account of each")
		}
	}
}

func (e *environmentDocument) selects(unit *unitDocument) bool {
	return !slices.ContainsFunc(e.selector.Entries, func(wanted value.Entry) bool {
		label := unit.labels.Get(wanted.Key)
		return label == nil || label.Text != wanted.Value.Text
	})
}

func (l *loader) selectUnits(e *environmentDocument) {
	taken := names{}
	for _, doc := range l.units {
		if !e.selects(doc) {
			continue
		}
		doc.selected = true
		r := l.readUnit(doc, e)
		e.Mistakes = append(e.Mistakes, r.mistakes...)
		switch {
		case !r.enabled:
			e.Disabled = append(e.Disabled, r.Unit)
		case taken.claim(&e.Mistakes, doc.name, "unit"):
			e.Units, l.readings[r.Unit] = append(e.Units, r.Unit), r
		}
	}
	if len(e.Units) > config.MaxItems {
		e.Mistakes.Add(e.Pos, fmt.Sprintf("environment %q has more than %d units", e.Name, config.MaxItems), "spread them over several environments")
		e.Units = nil
	}
	// Two documents may share a name when only one of them is enabled.
	e.Disabled = slices.DeleteFunc(e.Disabled, func(u *Unit) bool { return e.Unit(u.Name) != nil })
	for _, units := range [][]*Unit{e.Units, e.Disabled} {
		slices.SortStableFunc(units, func(a, b *Unit) int { return cmp.Compare(a.Name, b.Name) })
	}
}

func (l *loader) checkUnselected() {
	for _, doc := range l.units {
		if doc.selected {
			continue
		}
		l.mistakes = append(l.mistakes, l.readUnit(doc, nil).mistakes...)
		if len(l.Environments) > 0 {
			l.mistakes.Warn(doc.name.Pos, fmt.Sprintf("no environment selects unit %q", doc.name.Value), "give it the labels of an environment's unitSelector, or remove it")
		}
	}
}
