package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/sdk"
)

// separator is one that every backend accepts and no name in a cluster holds.
// AWS refuses a slash there, and the other clouds turn it into a hyphen.
const separator = "_"

func (s *Store) fromBackend(ctx context.Context, ref Ref) (map[string][]byte, error) {
	names := []string{ref.Name}
	if ref.Namespace != "" {
		names = []string{ref.Namespace + separator + ref.Name, ref.Name}
	}
	for _, name := range names {
		parameter, err := s.backend.Parameter(ctx, name)
		if _, unfit := errors.AsType[sdk.Problems](err); unfit || errors.Is(err, sdk.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("read %s: %w", ref, err)
		}
		data, ok := decode(parameter.Value)
		if !ok {
			return nil, fmt.Errorf("the parameter %s, which stands for %s, is no JSON object of strings; replace it: %s --overwrite", name, ref, setCommand(name))
		}
		return data, nil
	}
	return nil, fmt.Errorf("%s is %w: the backend has no parameter %s; create it: %s", ref, sdk.ErrNotFound, strings.Join(names, " or "), setCommand(names[0]))
}

func setCommand(name string) string {
	return `echo '{"KEY": "VALUE"}' | terrace add-custom --key ` + name
}

// decode gives no reason, since the parser's would quote the secret.
func decode(text string) (data map[string][]byte, ok bool) {
	var values map[string]*string
	if json.Unmarshal([]byte(text), &values) != nil || values == nil {
		return nil, false
	}
	data = map[string][]byte{}
	for key, value := range values {
		if value == nil {
			return nil, false
		}
		data[key] = []byte(*value)
	}
	return data, true
}
