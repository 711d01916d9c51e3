package tags

import (
	"sync"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// parsedBudget is in bytes of text, whose syntax tree takes some thirty times as much.
const parsedBudget = 512 << 10

// parsed keeps the files that were parsed last, since a step is rendered
// several times over and its readers parse the same outputs.
var parsed = parsedFiles{bodies: map[string]*hclsyntax.Body{}}

type parsedFiles struct {
	mu     sync.Mutex
	bodies map[string]*hclsyntax.Body
	size   int
}

func (p *parsedFiles) find(text string) *hclsyntax.Body {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bodies[text]
}

func (p *parsedFiles) keep(text string, body *hclsyntax.Body) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size += len(text)
	if p.size > parsedBudget {
		clear(p.bodies)
		p.size = len(text)
	}
	p.bodies[text] = body
}
