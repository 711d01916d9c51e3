package pipelines

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// listing is the answer of `terragrunt find`.
type listing struct {
	entries []*unit
	faults  []fault
}

// fault is something that `find` passes over, and that `terragrunt run --all` fails at.
type fault struct {
	// place is a file or a unit's folder. It is empty for a fault of the whole repository.
	place, text string
}

// With these `find` evaluates each unit. Its debug log is the only place where it tells what it could not read.
var evaluating = []string{"--dependencies", "--include", "--reading", "--exclude", "--experiment", "mark-many-as-read", "--log-level", "debug"}

// terragrunt runs it in a folder of the tree, and returns the messages of its log too.
func (t *tree) terragrunt(ctx context.Context, dir string, env []string, args ...string) (printed []byte, log []logLine, err error) {
	var logged bytes.Buffer
	cmd := exec.CommandContext(ctx, "terragrunt", append(args, "--log-format", "json", "--log-show-abs-paths")...)
	cmd.Dir, cmd.Stderr = dir, &logged
	// Without a cache for providers, it first starts the tool to learn whether that can share one.
	cache := []string{"TF_PLUGIN_CACHE_DIR=" + filepath.Dir(t.top)}
	cmd.Env = slices.Concat(cache, env, []string{
		"PWD=" + dir, "TG_WORKING_DIR=" + dir, "TG_NON_INTERACTIVE=true", "TG_NO_COLOR=true", "TG_NO_TIPS=true", "TG_LOG_DISABLE=false", "TG_LOG_CUSTOM_FORMAT=", "GIT_TERMINAL_PROMPT=0",
		// These would hide units from `find` alone.
		"TG_NO_HIDDEN=false", "TG_QUEUE_CONSTRUCT_AS=",
	})
	printed, err = cmd.Output()
	var complaints []string
	for text := range bytes.Lines(logged.Bytes()) {
		line := logLine{Level: "error", Text: string(text)}
		_ = json.Unmarshal(text, &line) // Git, for one, complains in plain text.
		line.Text = strings.TrimSpace(strings.ReplaceAll(line.Text, t.root+"/", ""))
		log = append(log, line)
		if line.Level == "error" {
			complaints = append(complaints, line.Text)
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("terragrunt %s: %w\n%s", args[0], err, strings.Join(complaints, "\n"))
	}
	return printed, log, nil
}

type logLine struct {
	Level string `json:"level"`
	Text  string `json:"msg"`
}

func (t *tree) find(ctx context.Context, env []string, flags ...string) (found listing, err error) {
	printed, log, err := t.terragrunt(ctx, t.root, env, slices.Concat([]string{"find", "--json"}, flags)...)
	if err == nil {
		err = json.Unmarshal(printed, &found.entries)
	}
	if err != nil {
		return found, fmt.Errorf("list the units of %s, which takes Terragrunt 1.0.6 or later on the PATH: %w", Short(t.commit), err)
	}
	for _, u := range found.entries {
		for label, file := range u.Includes {
			u.Includes[label] = t.name(file)
		}
		for i, file := range u.Reading {
			u.Reading[i] = t.name(file)
		}
		for i, dependency := range u.Dependencies {
			u.Dependencies[i] = t.name(dependency)
			// A config_path may name the file.
			if isFile(path.Join(t.root, u.Dependencies[i])) {
				u.Dependencies[i] = path.Dir(u.Dependencies[i])
			}
		}
	}
	found.faults = t.faultsIn(log)
	return found, nil
}

// findOnly evaluates some units.
func (t *tree) findOnly(ctx context.Context, env, units []string) (listing, error) {
	var filters strings.Builder
	for _, name := range units {
		fmt.Fprintf(&filters, "{./%s}\n", globCharacter.ReplaceAllString(name, "?"))
	}
	// A file, since a command line has too little room for a large repository.
	file := t.top + ".filters"
	if err := os.WriteFile(file, []byte(filters.String()), 0o600); err != nil {
		return listing{}, err
	}
	return t.find(ctx, env, append(slices.Clone(evaluating), "--filters-file", file)...)
}

var (
	globCharacter = regexp.MustCompile(`[*?\[\]{}\\\n]`)

	faultInFile    = regexp.MustCompile(`(?s)^Suppressed parsing errors ((.+?):\d+,\d+-[\d,]*:? ?(.*))`)
	faultInUnit    = regexp.MustCompile(`(?s)^Suppress(?:ed|ing) parse error for ((.+?): .*)`)
	lostDependency = regexp.MustCompile(`skipping dependency ".*" in "(.+)": config_path could not be resolved`)
	otherFault     = regexp.MustCompile(`(?s)^(?:Cycle: |Errors encountered while discovering components:\s*|Discovery: filesystem phase complete .*err=)(.*)`)
)

func (t *tree) faultsIn(log []logLine) (faults []fault) {
	seen := map[fault]bool{}
	for _, line := range log {
		for _, found := range t.faultsInMessage(line.Text) {
			if !seen[found] {
				seen[found] = true
				faults = append(faults, found)
			}
		}
	}
	return faults
}

func (t *tree) faultsInMessage(text string) (faults []fault) {
	inFile, inUnit, other := faultInFile.FindStringSubmatch(text), faultInUnit.FindStringSubmatch(text), otherFault.FindStringSubmatch(text)
	switch {
	// Outputs are not read yet. If the unit's dependencies hang on them, a fault of the unit follows.
	case inFile != nil && strings.HasSuffix(text, `There is no variable named "dependency".`):
		return nil
	case inFile != nil:
		file := t.name(inFile[2])
		// The lines of a unit in JSON are those of its translation.
		if t.fileOf(path.Dir(file)) == file+".json" {
			return []fault{{file + ".json", file + ".json: " + inFile[3]}}
		}
		return []fault{{file, inFile[1]}}
	case inUnit != nil:
		return []fault{{t.name(inUnit[2]), inUnit[1]}}
	case other != nil && other[1] != "<nil>)":
		return []fault{{"", other[1]}}
	}
	for _, lost := range lostDependency.FindAllStringSubmatch(text, -1) {
		faults = append(faults, fault{t.name(lost[1]), lost[0]})
	}
	return faults
}

// touches says whether the fault may have spoilt what is known of an entry.
func (f fault) touches(u *unit) bool {
	ownFile := path.Dir(f.place) == u.Path && strings.HasPrefix(path.Base(f.place), "terragrunt.")
	return f.place == u.Path || ownFile || slices.Contains(u.Reading, f.place) || u.includes(f.place)
}

func (u *unit) includes(file string) bool {
	for _, included := range u.Includes {
		if included == file {
			return true
		}
	}
	return false
}
