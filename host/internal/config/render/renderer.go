package render

import (
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

// maxFilledIn bounds the text that one step's tags add. Inputs that read each
// other can double it at every turn.
const maxFilledIn = 16 << 20

// renderer is one pass over a step. It goes on past mistakes, with Unknown
// values, so that it finds all of them.
type renderer struct {
	Input
	// facts is nil in a pass that only checks.
	facts *Facts
	// versionless leaves out what a release changes in every step.
	versionless bool
	// versionMatters says that a module's real version was read all the same.
	versionMatters bool
	// outputsUnknown takes every output of another step as unknown.
	outputsUnknown bool
	// borrowed marks a pass that reads one input of another step.
	borrowed bool
	// hiding puts a marker in place of each secret that no masker can find in a text.
	hiding bool
	// hasUnmaskable says that a tag gave such a secret, and shortSecrets are the texts around the short ones.
	hasUnmaskable bool
	shortSecrets  []string

	diagnostics diag.List
	missing     MissingOutputs
	failure     error
	needs       map[string]Need

	modules map[*config.Module]*moduleFiles
	// exported caches exportedBy, with nil for a module whose files do not tell.
	exported map[*config.Module][]string
	leaves   map[leafKey]*leaf
	// open holds the leaves that are being resolved, the innermost last.
	open     []*leaf
	filledIn int
}

// scope is where a value was written.
type scope struct {
	place tags.Place
	// module is set for a module's inputs.
	module *config.Module
	// hcl says that some texts are expressions.
	hcl bool
}

type leafKey struct {
	scope
	source *value.Value
}

// leaf is one text with its tags resolved.
type leaf struct {
	// shortSecret says that it holds a secret which a masker finds only as a word.
	shortSecret bool
	// value is nil while the leaf is open.
	value *value.Value
	// whole is the value, as it was found, of a text that is one tag.
	whole   *value.Value
	tags    []resolvedTag
	secret  bool
	waiting []string
	// current is the tag that is being resolved.
	current *tags.Tag
}

type resolvedTag struct {
	*tags.Tag
	tags.Resolution
}

func newRenderer(in Input, facts *Facts) *renderer {
	return &renderer{
		Input: in, facts: facts, needs: map[string]Need{}, leaves: map[leafKey]*leaf{},
		modules: map[*config.Module]*moduleFiles{}, exported: map[*config.Module][]string{},
	}
}

func unknown() *value.Value {
	return &value.Value{Kind: value.Unknown}
}

func (r *renderer) report(diagnostics diag.List) {
	r.diagnostics = append(r.diagnostics, diagnostics...)
}

func (r *renderer) err() error {
	switch {
	case r.failure != nil:
		return r.failure
	case r.diagnostics.Err() != nil:
		return slices.Concat(r.diagnostics, r.missing.Mistakes).Err()
	case len(r.missing.Steps) > 0:
		return &MissingOutputs{Steps: sortedSet(r.missing.Steps), Mistakes: r.missing.Mistakes.Sorted()}
	}
	return nil
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// resolve fills in the tags of a value's texts and keys.
func (r *renderer) resolve(in scope, v *value.Value) *value.Value {
	switch v.Kind {
	case value.String:
		return r.leaf(in, v).value
	case value.List:
		list := &value.Value{Kind: value.List, Pos: v.Pos}
		for _, item := range v.Items {
			list.Items = append(list.Items, r.resolve(in, item))
		}
		return list
	case value.Map:
		return r.resolveMap(in, v)
	default:
		return v
	}
}

func (r *renderer) resolveMap(in scope, v *value.Value) *value.Value {
	resolved := &value.Value{Kind: value.Map, Pos: v.Pos}
	taken := map[string]bool{}
	for _, entry := range v.Entries {
		entry.Value = r.resolve(in, entry.Value)
		if strings.Contains(entry.Key, "{{") {
			switch key := r.leaf(scope{place: in.place, module: in.module}, config.Text{Value: entry.Key, Pos: entry.Pos}.Scalar()).value; key.Kind {
			case value.String:
				entry.Key = key.Text
			case value.Unknown:
				entry.Value = key
			default:
				r.diagnostics.Add(entry.Pos, "a key cannot hold a value that only OpenTofu knows", "write the whole map as HCL, in a multi-line input")
			}
		}
		if taken[entry.Key] {
			r.diagnostics.Add(entry.Pos, "with their tags filled in, two keys of this map are equal", "give each key its own name")
		}
		taken[entry.Key] = true
		resolved.Entries = append(resolved.Entries, entry)
	}
	return resolved
}

// leaf resolves a text once, however many tags read it.
func (r *renderer) leaf(in scope, source *value.Value) *leaf {
	l, seen := r.leaves[leafKey{in, source}]
	if seen && l.value == nil {
		r.reportCycle(l)
		return &leaf{value: unknown()}
	}
	if !seen {
		l = &leaf{}
		r.leaves[leafKey{in, source}] = l
		r.open = append(r.open, l)
		l.value = r.fill(in, source, l)
		r.open = r.open[:len(r.open)-1]
		if l.shortSecret && l.value.Kind == value.String {
			r.shortSecrets = append(r.shortSecrets, l.value.Text)
		}
	}
	reader := r.innermost()
	reader.secret = reader.secret || l.secret
	reader.shortSecret = reader.shortSecret || l.shortSecret
	reader.waiting = sortedSet(slices.Concat(reader.waiting, l.waiting))
	return l
}

// innermost is the leaf on whose behalf lookups are made now.
func (r *renderer) innermost() *leaf {
	if len(r.open) == 0 {
		return &leaf{}
	}
	return r.open[len(r.open)-1]
}

func (r *renderer) reportCycle(start *leaf) {
	var trail []string
	for _, l := range r.open[slices.Index(r.open, start):] {
		trail = append(trail, l.current.Text)
	}
	r.report(diag.List{start.current.Mistake("inputs read each other in a cycle: "+strings.Join(append(trail, trail[0]), " -> "), "give one of them a value of its own")})
}

func (r *renderer) fill(in scope, source *value.Value, l *leaf) *value.Value {
	template, values := r.parse(in, source)
	// What the user wrote decides whether this is code. A tag's value never does.
	if !in.hcl || !strings.Contains(source.Text, "\n") && !strings.HasPrefix(source.Text, "module.") {
		if template.Lone() {
			l.whole = values[0]
		}
		return template.Text(values)
	}
	code, mistakes := template.HCLExpression(values)
	r.report(mistakes)
	if (&value.Value{Kind: value.List, Items: values}).Holds(value.Unknown) {
		return unknown()
	}
	return code
}

// parse returns a text's template and the values of its tags.
func (r *renderer) parse(in scope, source *value.Value) (tags.Template, []*value.Value) {
	template, mistakes := tags.Parse(source, in.place)
	r.report(mistakes)
	return template, template.Values(func(tag *tags.Tag) *value.Value { return r.tag(in, tag) })
}

func (r *renderer) tag(in scope, tag *tags.Tag) *value.Value {
	if r.failure != nil || r.filledIn > maxFilledIn {
		return unknown()
	}
	l := r.innermost()
	l.current = tag
	resolution := tag.Resolve(func(lookup tags.Lookup) tags.Answer { return r.answer(in, tag, lookup) })
	l.tags = append(l.tags, resolvedTag{tag, resolution})
	l.waiting = sortedSet(slices.Concat(l.waiting, resolution.Waiting))
	if slices.ContainsFunc(resolution.Attempts, func(a tags.Attempt) bool { return a.Secret && a.Value != nil }) {
		resolution.Value = r.noteSecret(l, resolution.Value)
	}
	r.noteNeeds(tag, resolution.Attempts)

	if len(resolution.Waiting) > 0 {
		r.missing.Steps = append(r.missing.Steps, resolution.Waiting...)
		r.missing.Mistakes = append(r.missing.Mistakes, *resolution.Mistake)
	} else if resolution.Mistake != nil {
		r.report(diag.List{*resolution.Mistake})
	}
	r.filledIn += len(resolution.Value.AsText())
	if r.filledIn > maxFilledIn {
		r.report(diag.List{tag.Mistake("with this, the step's tags add up to more than 16 MiB", "check for inputs that repeat each other")})
		return unknown()
	}
	return resolution.Value
}

// noteNeeds records the steps that a chain asks. It cannot do without one that
// it surely gets to and that fails it by having no value.
func (r *renderer) noteNeeds(tag *tags.Tag, attempts []tags.Attempt) {
	mayAnswer := func(a tags.Attempt) bool { return a.Value != nil && !tags.IsEmpty(a.Value) }
	for i, attempt := range attempts {
		if attempt.Step == "" {
			continue
		}
		another := func(a tags.Attempt) bool { return mayAnswer(a) && a.Step != attempt.Step }
		required := !attempt.Lookup.Optional && !slices.ContainsFunc(attempts[:i], another) ||
			tag.Required && !slices.ContainsFunc(attempts, another)
		if need, noted := r.needs[attempt.Step]; !noted || need.Optional && required || need.Optional != required && before(tag.Pos, need.Pos) {
			r.needs[attempt.Step] = Need{Step: attempt.Step, Optional: !required, Pos: tag.Pos}
		}
	}
}

func before(a, b diag.Pos) bool {
	return a.File == b.File && a.Line < b.Line
}
