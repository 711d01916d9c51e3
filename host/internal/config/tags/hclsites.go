package tags

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// hclContext is the lexical context of a tag in HCL.
type hclContext int

const (
	inCode hclContext = iota
	inQuotes
	inHeredoc
	inLineComment
	inBlockComment
)

// role is what the parser makes of a stretch of HCL.
type role int

const (
	operand role = iota
	listItem
	objectKey
	attributeName
	wholeString
)

// variadic functions take a list's items as their arguments.
var variadic = []string{"coalesce", "format", "max", "merge", "min"}

type span struct{ start, end int }

func spanOf(r hcl.Range) span {
	return span{r.Start.Byte, r.End.Byte}
}

// site is a stretch of a skeleton that values replace: one tag's word, or in
// code a whole identifier, which may hold several.
type site struct {
	span
	hclContext hclContext
	role       role
	// heredocEnd is the word that closes the heredoc.
	heredocEnd string
	afterDot   bool
	// commaEnd is the end of the comma that follows, or of the site if none does.
	commaEnd int
}

func (s skeleton) hclSites(tokens hclsyntax.Tokens, root hclsyntax.Node) []site {
	roles := hclRoles(root)
	words := s.pattern.FindAllStringIndex(s.text, -1)
	var sites []site
	var heredocs []string
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOHeredoc:
			heredocs = append(heredocs, strings.Trim(string(token.Bytes), "<-\r\n"))
		case hclsyntax.TokenCHeredoc:
			heredocs = heredocs[:len(heredocs)-1]
		}
		// The lexer may cut a word after its first letter, so its end decides.
		for first := true; len(words) > 0 && words[0][1] <= token.Range.End.Byte; words, first = words[1:], false {
			here := site{span: span{words[0][0], words[0][1]}}
			switch {
			case token.Type == hclsyntax.TokenQuotedLit:
				here.hclContext, here.role = inQuotes, roles[span{here.start - 1, here.end + 1}]
			case token.Type == hclsyntax.TokenStringLit:
				here.hclContext, here.heredocEnd = inHeredoc, heredocs[len(heredocs)-1]
			case token.Type == hclsyntax.TokenComment && strings.HasPrefix(string(token.Bytes), "/*"):
				here.hclContext = inBlockComment
			case token.Type == hclsyntax.TokenComment:
				here.hclContext = inLineComment
			case first:
				here = codeSite(tokens, i, roles)
			default:
				continue
			}
			sites = append(sites, here)
		}
	}
	return sites
}

func codeSite(tokens hclsyntax.Tokens, i int, roles map[span]role) site {
	whole := spanOf(tokens[i].Range)
	here := site{span: whole, role: roles[whole], commaEnd: whole.end, afterDot: i > 0 && tokens[i-1].Type == hclsyntax.TokenDot}
	for _, next := range tokens[i+1:] {
		if next.Type == hclsyntax.TokenComma {
			here.commaEnd = next.Range.End.Byte
		}
		if next.Type != hclsyntax.TokenNewline && next.Type != hclsyntax.TokenComment {
			break
		}
	}
	return here
}

func hclRoles(root hclsyntax.Node) map[span]role {
	roles := map[span]role{}
	mark := func(r role, expressions ...hclsyntax.Expression) {
		for _, expression := range expressions {
			roles[spanOf(expression.Range())] = r
		}
	}
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.Attribute:
			roles[spanOf(node.NameRange)] = attributeName
		case *hclsyntax.TupleConsExpr:
			mark(listItem, node.Exprs...)
		case *hclsyntax.FunctionCallExpr:
			if slices.Contains(variadic, node.Name) && !node.ExpandFinal {
				mark(listItem, node.Args...)
			}
		case *hclsyntax.ObjectConsKeyExpr:
			mark(objectKey, node)
		case *hclsyntax.TemplateExpr:
			if roles[spanOf(node.Range())] != objectKey {
				mark(wholeString, node)
			}
		}
		return nil
	})
	return roles
}
