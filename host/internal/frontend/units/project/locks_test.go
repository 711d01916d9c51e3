package project

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

type resolver = func(context.Context, Source) (string, error)

func always(commit string) resolver {
	return func(context.Context, Source) (string, error) { return commit, nil }
}

func update(t *testing.T, resolve resolver, check bool, only ...string) ([]Lock, error) {
	t.Helper()
	p, mistakes := Load(".")
	expect.OK(t, mistakes.Err())
	return UpdateLocks(t.Context(), p, resolve, only, check)
}

func content(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	expect.OK(t, err)
	return string(text)
}

func TestLocksChangeOnlyTheCommit(t *testing.T) {
	const head = "# Keep.\napiVersion: " + UnitsAPI + "\nkind:   OpenTofu\nmetadata: {name: app}\nspec:\n"
	// What is before a | within «» becomes what is after it.
	for name, source := range map[string]string{
		"block":               "  source:\n    path: a # é\n    revision: main\n    commit:   «OLD|NEW»  # OLD\n",
		"quoted":              "  source:\n    commit: '«OLD|NEW»'\n    revision: main\n    path: a\n",
		"placeholder":         "  source: {path: é, revision: main, commit: «TODO|NEW»}\n",
		"block scalar":        "  source:\n    path: a\n    revision: main\n    commit: >-\n      «OLD|NEW»\n",
		"empty":               "  source:\n    path: a\n    commit:«| NEW» # later\n    revision: main\n",
		"null":                "  source: {path: a, revision: main, commit: «null|NEW»}\n",
		"empty text":          "  source: {path: a, revision: main, commit: \"«|NEW»\"}\n",
		"added":               "  source:\n      revision: main # why\n«|      commit: NEW\n»      path: a\n",
		"added at the end":    "  source:\n    path: a\n    revision: \"main\"«|\n    commit: \"NEW\"»",
		"added below a block": "  source:\n    path: a\n    revision: >-\n      main\n«|    commit: NEW\n»",
		"added in flow":       "  source: {path: 'é', revision: main«|, commit: NEW» }\n",
		"added in JSON":       "  source: {\n    \"path\": \"a\",\n    \"revision\": \"main\"«|,\n    \"commit\": \"NEW\"»\n  }\n",
		"added amid JSON":     "  source: {\n    revision: main, # why\n«|    commit: NEW,\n»    path: a}\n",
	} {
		for variant, spell := range map[string]func(string) string{
			"plain":   func(text string) string { return text },
			"Windows": func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			t.Run(name+"/"+variant, func(t *testing.T) {
				start, rest, _ := strings.Cut(strings.NewReplacer("OLD", commitA, "NEW", commitB).Replace(environment("dev", "")+head+source), "«")
				before, rest, _ := strings.Cut(rest, "|")
				after, end, _ := strings.Cut(rest, "»")
				files{"a.yaml": spell(start + before + end)}.enter(t)
				_, err := update(t, always(commitB), false)
				expect.OK(t, err)
				same(t, content(t, "a.yaml"), spell(start+after+end))
			})
		}
	}
}

func following(name, more string) string {
	return unit(name, "source: {path: a, revision: main"+more+"}")
}

func TestLocksOfSeveralUnits(t *testing.T) {
	digits := strings.Repeat("1", 40)
	project := files{
		"env.yaml": environment("dev", "values: {branch: main}") + unit("local", "") + controller("other", "") + written(ProjectAPI, "GitRepository", "r", "repoURL: 'a:b'"),
		"a.yaml":   following("a", "") + following("b", ", commit: "+commitA),
		"c.yaml":   unit("c", "source: {path: a, repositoryRef: {name: r}, revision: '{{ values.branch }}', commit: "+commitB+"}"),
	}
	project.enter(t)
	expect.OK(t, os.Chmod("a.yaml", 0o640))
	var asked []string
	resolve := func(_ context.Context, source Source) (string, error) {
		asked = append(asked, fmt.Sprint(source.URL, " ", source.Ref.Any, source.Ref.Commit))
		return map[string]string{"": digits, "a:b": commitB}[source.URL], nil
	}
	locks, err := update(t, resolve, true)
	expect.OK(t, err)
	same(t, locks, []Lock{{"a", "a.yaml", "main", "", digits}, {"b", "a.yaml", "main", commitA, digits}, {"c", "c.yaml", "main", commitB, commitB}})
	same(t, asked, []string{" main", "a:b main"})
	same(t, content(t, "a.yaml"), project["a.yaml"])

	locked := `, commit: "` + digits + `"`
	_, err = update(t, resolve, false, "b")
	expect.OK(t, err)
	same(t, content(t, "a.yaml"), following("a", "")+following("b", locked))
	_, err = update(t, always(commitA), false)
	expect.OK(t, err)
	same(t, content(t, "a.yaml"), following("a", ", commit: "+commitA)+following("b", `, commit: "`+commitA+`"`))
	info, err := os.Stat("a.yaml")
	expect.OK(t, err)
	same(t, info.Mode().Perm(), 0o640)
}

func TestRefusedLocksWriteNothing(t *testing.T) {
	environments := environment("a", "values: {branch: a, commit: "+commitA+", source: {path: a, revision: main}}") +
		environment("b", "values: {branch: b, commit: "+commitA+", source: {path: a, revision: main}}")
	remote := following("z", ", repository: {repoURL: 'a:b'}")
	second := func(commit string, act func() error) resolver {
		return func(_ context.Context, source Source) (string, error) {
			if source.URL == "" {
				return commitB, nil
			}
			return commit, act()
		}
	}
	for want, test := range map[string]struct {
		text    string
		resolve resolver
		only    []string
	}{
		"different revisions":             {text: unit("z", "source: {path: a, revision: '{{ values.branch }}'}")},
		`"z" comes from a template`:       {text: following("z", ", commit: '{{ values.commit }}'")},
		`"y" comes from a template`:       {text: unit("y", "source: '{{ values.source }}'")},
		`did you mean "repositoryRef"?`:   {text: following("z", ", repositoryref: {name: r}")},
		"without changing something else": {text: unit("z", "source: {path: a, revision: main, commit: &c "+commitA+"}, variables: {c: *c}")},
		`did you mean "app"?`:             {only: []string{"app", "ap"}},
		"has no revision":                 {text: unit("z", ""), only: []string{"app", "z"}},
		"no such branch":                  {text: remote, resolve: second("", func() error { return errors.New("no such branch") })},
		"is not a commit's ID":            {text: remote, resolve: second("main", func() error { return nil })},
		"z.yaml: the file changed":        {text: remote, resolve: second(commitB, func() error { return os.WriteFile("z.yaml", nil, 0o644) })},
	} {
		t.Run(want, func(t *testing.T) {
			files{"a.yaml": environments + following("app", ""), "z.yaml": test.text}.enter(t)
			if test.resolve == nil {
				test.resolve = always(commitB)
			}
			if _, err := update(t, test.resolve, false, test.only...); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v", err)
			}
			same(t, content(t, "a.yaml"), environments+following("app", ""))
			if left, _ := os.ReadDir("."); len(left) != 3 {
				t.Errorf("the folder holds %v", left)
			}
		})
	}
}
