package value

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

const (
	unquotedTagMessage = "YAML reads a value that starts with {{ as a map"
	unquotedTagFix     = `quote it, as in key: "{{ .config.prefix }}"`
	curlyQuotesFix     = "replace the curly quotes with straight ones; if they belong to the text, put straight ones around it"
)

var (
	unquotedTag     = regexp.MustCompile(`^\s*(- +)*([^"'#]*?(: +|[\[,] *))?\{\{`)
	quotesWithinTag = regexp.MustCompile(`"[^"]*\{\{[^}"]*"`)
	inCurlyQuotes   = regexp.MustCompile(`^([“”„][^“”„]*[“”]|[‘’‚][^‘’‚]*[‘’])$`)
	curlyOpening    = regexp.MustCompile(`(^|[:,\[{-])\s*[“”„‘’‚]`)
)

// Documents parses a YAML stream into the library's nodes, unless it is past a limit.
func Documents(name, text string) ([]*yaml.Node, diag.List) {
	if refusal := checkSeparators(name, text); refusal != nil {
		return nil, refusal
	}
	documents, err := load(text, loaderlimits.DepthValue(maxDepth))
	if err != nil {
		return nil, diag.List{syntaxMistake(name, text, err)}
	}
	// A document's root is at depth 0.
	if refusal := (&scale{file: name}).checkLimits(documents, -1); refusal != nil {
		return nil, refusal
	}
	return documents, nil
}

func load(text string, limits ...loaderlimits.Option) ([]*yaml.Node, error) {
	var loaded []yaml.Node
	if err := yaml.Load([]byte(text), &loaded, yaml.WithAllDocuments(), yaml.WithPlugin(loaderlimits.New(limits...))); err != nil {
		return nil, err
	}
	documents := make([]*yaml.Node, len(loaded))
	for i := range loaded {
		documents[i] = &loaded[i]
	}
	return documents, nil
}

// syntaxMistake words the library's error, quoting nothing of the file, which
// may hold passwords.
func syntaxMistake(name, text string, err error) diag.Diagnostic {
	mistake := diag.Diagnostic{Pos: diag.Pos{File: name}, Message: "not valid YAML"}
	var failure *yaml.LoadError
	if !errors.As(err, &failure) {
		return mistake
	}
	mistake.Line, mistake.Column = failure.Mark.Line, failure.Mark.Column
	if mistake.Line == 0 {
		mistake.Line = 1 + strings.Count(text[:min(failure.Mark.Index, len(text))], "\n")
	}
	// An open bracket or quote, or a key without a colon, is noticed only later.
	opened := failure.ContextMark.Line > 0 && !strings.Contains(failure.ContextMsg, "block") && !strings.Contains(failure.Message, "tab")
	if opened {
		mistake.Line, mistake.Column = failure.ContextMark.Line, failure.ContextMark.Column
	}
	mistake.Message += ": " + strings.TrimSpace(failure.Message+" "+failure.ContextMsg)
	lines := strings.Split(text, "\n")
	line := lines[min(mistake.Line, len(lines))-1]
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00A0"))]

	switch {
	case strings.Contains(failure.Message, "anchor") && failure.Stage == yaml.ComposerStage:
		mistake.Message = "a value that starts with * names an anchor, and none of that name is defined above"
		mistake.Fix = "define the anchor first, or quote the value if it is text"
	case strings.Contains(failure.Message, "depth"):
		mistake.Message, mistake.Fix = tooDeepMessage, tooDeepFix
	case failure.Stage == yaml.ReaderStage:
		mistake.Fix = "remove the invisible character from this line"
	case strings.ContainsAny(indent, "\t\u00A0"):
		mistake.Fix = "indent with plain spaces, not with tabs or no-break spaces"
	case strings.Contains(text, ":\u00A0"):
		above, _, _ := strings.Cut(text, ":\u00A0")
		mistake.Line, mistake.Column = 1+strings.Count(above, "\n"), 0
		mistake.Fix = "replace the no-break space after the colon with a plain one"
	case strings.HasPrefix(line, "```"):
		mistake.Fix = "remove the Markdown fence lines"
	case curlyOpening.MatchString(line):
		mistake.Fix = curlyQuotesFix
	case unquotedTag.MatchString(line):
		mistake.Message, mistake.Fix = unquotedTagMessage, unquotedTagFix
	case quotesWithinTag.MatchString(line):
		mistake.Fix = "put single quotes around a value whose tag holds double quotes"
	case strings.Contains(failure.Message, "escape"):
		mistake.Fix = "put single quotes around a value that holds a backslash"
	case opened && (strings.Contains(failure.ContextMsg, "flow") || strings.Contains(failure.ContextMsg, "quoted")):
		mistake.Fix = "close the bracket or quote that opens here"
	}
	mistake.Fix = cmp.Or(mistake.Fix, `check the indentation and the space after each colon, and quote a value that holds ": " or starts with a symbol`)
	return mistake
}
