package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

const (
	metadataFile = "agent.yaml"
	// ownType stands for the module itself. Its colon keeps it apart from real types.
	ownType = "own:module"
)

// Only metadata has .input and .sout. They are parsed as .tinput and .toutput of ownType.
var (
	ownLookup = regexp.MustCompile(`(?i)((?:\{\{|\|)\s*)\.?(input|sout)\.`)
	asWritten = strings.NewReplacer(".tinput."+ownType+".", ".input.", ".toutput."+ownType+".", ".sout.")
)

// Metadata resolves the metadata of each module's agent.yaml, by module name.
// An entry that fails is left out, with a warning.
func Metadata(in Input, facts Facts) (map[string]map[string]string, diag.List) {
	all, known := map[string]map[string]string{}, remember(facts)
	var warnings diag.List
	leaveOut := func(what string, mistakes diag.List) {
		for _, mistake := range mistakes {
			warnings.Warn(mistake.Pos, what+" is left out of notifications: "+asWritten.Replace(mistake.Message), asWritten.Replace(mistake.Fix))
		}
	}
	for _, module := range in.Step.Modules {
		entries, mistakes := metadataEntries(in.Modules[module.Name].Files[metadataFile])
		leaveOut("the metadata of module "+module.Name, mistakes)
		for _, entry := range entries {
			r := newRenderer(in, known)
			// The step is applied, so its own outputs are read like another step's.
			r.borrowed = true
			text, mistakes := r.metadata(module, entry.Value)
			leaveOut(fmt.Sprintf("metadata %s of module %s", entry.Key, module.Name), mistakes)
			if len(mistakes) > 0 {
				continue
			}
			if all[module.Name] == nil {
				all[module.Name] = map[string]string{}
			}
			all[module.Name][entry.Key] = text
		}
	}
	return all, warnings
}

func metadataEntries(file SourceFile) ([]value.Entry, diag.List) {
	if len(file.Content) == 0 {
		return nil, nil
	}
	root, mistakes := value.ParseYAML(file.Name, file.Content)
	switch metadata := root.Get("metadata"); {
	case metadata.Absent():
		return nil, mistakes
	case metadata.Kind != value.Map:
		mistakes.Add(metadata.Pos, fmt.Sprintf("metadata must be a map, not %s", metadata.Kind), "write key: value pairs below it")
		return nil, mistakes
	default:
		return metadata.Entries, mistakes
	}
}

func (r *renderer) metadata(module *config.Module, written *value.Value) (string, diag.List) {
	var mistakes diag.List
	if !written.Scalar() && !written.Absent() {
		mistakes.Add(written.Pos, "it is no text", "write one value, in quotes if it starts with a tag")
		return "", mistakes
	}
	source := *written
	source.Text = ownLookup.ReplaceAllStringFunc(written.AsText(), func(match string) string {
		parts := ownLookup.FindStringSubmatch(match)
		return parts[1] + map[string]string{"input": ".tinput.", "sout": ".toutput."}[strings.ToLower(parts[2])] + ownType + "."
	})
	template, mistakes := tags.Parse(&source, tags.InModule)
	text := template.Text(template.Values(func(tag *tags.Tag) *value.Value {
		reader := &leaf{current: tag}
		r.open = []*leaf{reader}
		resolution := tag.Resolve(func(lookup tags.Lookup) tags.Answer {
			answer := r.answerFor(module, tag, lookup)
			reader.secret = reader.secret || answer.Secret && answer.Value != nil
			return answer
		})
		if resolution.Mistake != nil {
			mistakes = append(mistakes, *resolution.Mistake)
		} else if reader.secret {
			return value.Of(mask.Placeholder)
		}
		return resolution.Value
	}))
	mistakes.Include(written.Pos, r.err())
	return asWritten.Replace(text.AsText()), mistakes
}

func (r *renderer) answerFor(module *config.Module, tag *tags.Tag, lookup tags.Lookup) tags.Answer {
	var answer tags.Answer
	switch {
	case lookup.Type != ownType:
		return r.answer(r.scopeOf(module), tag, lookup)
	case lookup.Subject == tags.Input:
		variable, _, _ := strings.Cut(lookup.Key, ".")
		answer = r.input(module, lookup.Key)
		answer.Secret = slices.Contains(r.Modules[module.Name].SensitiveVariables(), variable)
	default:
		answer = r.output(tag, lookup, config.Target{Step: r.Step, Module: module})
	}
	answer.Fix = "correct the module's " + metadataFile + ", or supply the value"
	return answer
}
