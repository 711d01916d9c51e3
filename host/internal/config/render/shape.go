package render

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// shape is a variable's type. The zero value is a type that is not known.
type shape struct {
	// word is the first word of the type, such as "string" or "map".
	word string
	// inner holds the one element type of a list, set or map, or those of a tuple.
	inner      []shape
	attributes map[string]shape
}

func shapeOf(expression hcl.Expression) shape {
	call, problems := hcl.ExprCall(expression)
	if problems.HasErrors() || len(call.Arguments) == 0 {
		return shape{word: hcl.ExprAsKeyword(expression)}
	}
	s, argument := shape{word: call.Name}, call.Arguments[0]
	switch call.Name {
	case "optional":
		return shapeOf(argument)
	case "object":
		pairs, _ := hcl.ExprMap(argument) // A broken type is for OpenTofu to judge.
		s.attributes = map[string]shape{}
		for _, pair := range pairs {
			s.attributes[cmp.Or(hcl.ExprAsKeyword(pair.Key), literal(pair.Key))] = shapeOf(pair.Value)
		}
	case "tuple":
		items, _ := hcl.ExprList(argument)
		for _, item := range items {
			s.inner = append(s.inner, shapeOf(item))
		}
	default:
		s.inner = []shape{shapeOf(argument)}
	}
	return s
}

// isOpenList reports a list of any length.
func (s shape) isOpenList() bool {
	return s.word == "list" || s.word == "set"
}

func (s shape) isList() bool {
	return s.isOpenList() || s.word == "tuple"
}

func (s shape) isCollection() bool {
	return s.isList() || slices.Contains([]string{"map", "object"}, s.word)
}

func (s shape) item(i int) shape {
	if s.isOpenList() {
		i = 0
	}
	if !s.isList() || i >= len(s.inner) {
		return shape{}
	}
	return s.inner[i]
}

func (s shape) entry(key string) shape {
	if s.word == "map" && len(s.inner) > 0 {
		return s.inner[0]
	}
	return s.attributes[key]
}
