package pipelines

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// translateJSONUnits writes a terragrunt.hcl beside each terragrunt.hcl.json, since Terragrunt runs such a unit
// and `find` does not list it. The caller removes the files that it returns.
func (d discovery) translateJSONUnits() (written []string, err error) {
	names, err := unitFolders(d.root)
	if err != nil {
		return nil, err
	}
	for _, name := range append(names, ".") {
		own, native := d.fileOf(name), filepath.Join(d.root, name, unitFile)
		_, err := os.Lstat(native)
		if filepath.Ext(own) != ".json" || err == nil {
			continue
		}
		// A file that is no JSON object is a mistake of its unit, which may be excluded.
		text, _ := value.ReadFile(filepath.Join(d.root, own))
		var blocks map[string]any
		if json.Unmarshal(text, &blocks) == nil {
			text = []byte(nativeBlocks(blocks))
		}
		if err := os.WriteFile(native, text, 0o600); err != nil {
			return written, err
		}
		written = append(written, native)
	}
	return written, nil
}

// nativeBlocks writes those that tell a unit's dependencies, exclusion and files.
func nativeBlocks(blocks map[string]any) (text string) {
	for _, kind := range []string{"locals", "terraform", "dependencies", "exclude"} {
		for _, body := range objectsIn(blocks[kind]) {
			if kind == "terraform" {
				body = map[string]any{"source": body["source"]}
			}
			text += nativeBlock(kind, body)
		}
	}
	for _, kind := range []string{"include", "dependency", "feature"} {
		for _, labelled := range objectsIn(blocks[kind]) {
			// An include needs no label.
			if _, isBare := labelled["path"].(string); isBare {
				text += nativeBlock(kind, labelled)
				continue
			}
			for _, label := range slices.Sorted(maps.Keys(labelled)) {
				for _, body := range objectsIn(labelled[label]) {
					text += nativeBlock(fmt.Sprintf("%s %q", kind, label), body)
				}
			}
		}
	}
	return text
}

// objectsIn takes an object or a list of them, which is how JSON repeats a block.
func objectsIn(node any) (objects []map[string]any) {
	switch node := node.(type) {
	case map[string]any:
		objects = append(objects, node)
	case []any:
		for _, item := range node {
			objects = append(objects, objectsIn(item)...)
		}
	}
	return objects
}

func nativeBlock(header string, body map[string]any) string {
	lines := []string{header + " {"}
	for _, name := range slices.Sorted(maps.Keys(body)) {
		// That key is a comment.
		if name != "//" {
			lines = append(lines, name+" = "+nativeValue(body[name]))
		}
	}
	return strings.Join(lines, "\n") + "\n}\n"
}

func nativeValue(node any) string {
	var items []string
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			items = append(items, nativeValue(key)+" = "+nativeValue(node[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range node {
			items = append(items, nativeValue(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		// A lone ${…} keeps its type.
		if _, isLone := template(node).(*hclsyntax.TemplateWrapExpr); isLone {
			return "(" + strings.Trim(node[2:len(node)-1], "~") + ")"
		}
		// A heredoc, like JSON, gives quotes and backslashes no meaning.
		return "trimsuffix(<<END_OF_JSON_TEXT\n" + node + "\nEND_OF_JSON_TEXT\n, \"\\n\")"
	}
	literal, _ := json.Marshal(node)
	return string(literal)
}
