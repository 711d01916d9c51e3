// Package hclfile parses HCL within the limits that keep its parser from
// exhausting the stack or the memory, and reads what a module's files declare.
package hclfile

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/textfile"
)

const (
	maxDepth = 200
	// maxOperators bounds one expression, since the parser nests a chain of them too.
	maxOperators = 20_000

	tooDeep = "brackets are nested more than 200 levels deep"
	tooLong = "an expression has more than 20,000 operators"
	flatten = "flatten the expression"
)

var (
	opening = []hclsyntax.TokenType{
		hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl,
	}
	closing   = []hclsyntax.TokenType{hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd}
	operators = []hclsyntax.TokenType{
		hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
		hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq,
		hclsyntax.TokenOBrack, hclsyntax.TokenTemplateControl,
	}
)

// Parse reads a file in HCL's own syntax or, if its name ends in .json, in JSON.
// refusal is set for a file past the limits, and problems for one with mistakes.
func Parse(name string, content []byte) (file *hcl.File, problems hcl.Diagnostics, refusal error) {
	if len(content) > value.MaxFileSize {
		return nil, nil, value.TooLarge(name)
	}
	return ParseRendered(name, content)
}

// ParseRendered is Parse with no limit on the size, for a file that holds other steps' outputs.
func ParseRendered(name string, content []byte) (file *hcl.File, problems hcl.Diagnostics, refusal error) {
	if err := checkNesting(name, content); err != nil {
		return nil, nil, err
	}
	if isJSON(name) {
		file, problems = hcljson.Parse(content, name)
	} else {
		file, problems = hclsyntax.ParseConfig(content, name, hcl.InitialPos)
	}
	return file, problems, nil
}

// Check refuses a file that is past the limits. It does not parse it.
func Check(name string, content []byte) error {
	if len(content) > value.MaxFileSize {
		return value.TooLarge(name)
	}
	return checkNesting(name, content)
}

func checkNesting(name string, content []byte) error {
	switch {
	case isSmall(content):
		return nil
	case isJSON(name):
		return checkJSON(name, content)
	}
	tokens, _ := hclsyntax.LexConfig(content, name, hcl.InitialPos) // The parser repeats what the lexer finds.
	return CheckTokens(tokens, func(line int) diag.Pos { return diag.Pos{File: name, Line: line} }).Err()
}

func isJSON(name string) bool { return strings.HasSuffix(name, ".json") }

// isSmall spares most files the lexer: they have too few signs to pass a limit.
func isSmall(content []byte) bool {
	brackets := 0
	for _, sign := range []string{"(", "[", "{"} {
		brackets += bytes.Count(content, []byte(sign))
	}
	return brackets <= maxDepth && len(content) <= maxOperators
}

// CheckTokens is Check for text that is lexed already. at gives the place of a line.
func CheckTokens(tokens hclsyntax.Tokens, at func(line int) diag.Pos) diag.List {
	// counts has, for each open bracket, the operators of the expression that is being read there.
	counts := []int{0}
	total := 0
	for _, token := range tokens {
		last := len(counts) - 1
		if slices.Contains(operators, token.Type) {
			counts[last]++
			total++
		}
		switch {
		case slices.Contains(opening, token.Type):
			counts = append(counts, 0)
		case slices.Contains(closing, token.Type) && last > 0:
			total -= counts[last]
			counts = counts[:last]
		case token.Type == hclsyntax.TokenComma, token.Type == hclsyntax.TokenEqual:
			total -= counts[last]
			counts[last] = 0
		}
		if len(counts) > maxDepth+1 {
			return diag.List{{Pos: at(token.Range.Start.Line), Message: tooDeep, Fix: flatten}}
		}
		if total > maxOperators {
			return diag.List{{Pos: at(token.Range.Start.Line), Message: tooLong, Fix: flatten}}
		}
	}
	return nil
}

// checkJSON also looks into strings, which HCL reads as templates.
func checkJSON(name string, content []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(textfile.Decode(content)))
	decoder.UseNumber()
	here := func(int) diag.Pos {
		read := content[:min(int(decoder.InputOffset()), len(content))]
		return diag.Pos{File: name, Line: 1 + bytes.Count(read, []byte("\n"))}
	}
	for depth := 0; depth <= maxDepth; {
		token, err := decoder.Token()
		if err != nil {
			// HCL's parser goes on after a mistake, so what follows must not be deep either.
			rest, _ := hclsyntax.LexConfig(content[min(int(decoder.InputOffset()), len(content)):], name, hcl.InitialPos)
			return CheckTokens(rest, here).Err()
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if text, isText := token.(string); isText && !isSmall([]byte(text)) {
			tokens, _ := hclsyntax.LexTemplate([]byte(text), name, hcl.InitialPos)
			if err := CheckTokens(tokens, here).Err(); err != nil {
				return err
			}
		}
	}
	return diag.Errorf(here(0), flatten, tooDeep)
}

// SetsNothing says whether a variable file holds only space and comments. One with {} means to set nothing, and does not count.
func SetsNothing(content []byte) bool {
	tokens, _ := hclsyntax.LexConfig(textfile.Decode(content), "", hcl.InitialPos) // A mistake is a token too.
	return !slices.ContainsFunc(tokens, func(token hclsyntax.Token) bool {
		return !slices.Contains([]hclsyntax.TokenType{hclsyntax.TokenComment, hclsyntax.TokenNewline, hclsyntax.TokenEOF}, token.Type)
	})
}
