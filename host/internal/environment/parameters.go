package environment

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/base/memo"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/sdk"
)

// Parameters reads each of the backend's parameters once, and masks it.
type Parameters struct {
	env   *Environment
	known memo.Map[string, *sdk.Parameter]
}

// Lazy reads a parameter for a command that opens the backend only if it must.
func (p *Parameters) Lazy(ctx context.Context) func(name string) (sdk.Parameter, error) {
	return func(name string) (sdk.Parameter, error) {
		if err := p.env.Connect(ctx); err != nil {
			return sdk.Parameter{}, err
		}
		return p.get(ctx, name)
	}
}

func (p *Parameters) get(ctx context.Context, name string) (sdk.Parameter, error) {
	found, err := p.known.Get(name, func() (*sdk.Parameter, error) {
		parameter, err := p.env.Backend.Parameter(ctx, name)
		if errors.Is(err, sdk.ErrNotFound) {
			return nil, nil
		}
		MaskParameter(p.env.Secrets, parameter)
		return &parameter, err
	})
	switch {
	case err != nil:
		return sdk.Parameter{}, fmt.Errorf("read parameter %s: %w", name, err)
	case found == nil:
		return sdk.Parameter{}, sdk.ErrNotFound
	}
	return *found, nil
}

// MaskParameter hides a parameter, and the items that an index can take from it.
func MaskParameter(secrets *mask.Masker, parameter sdk.Parameter) {
	secrets.Add(parameter.Value)
	if parameter.Indexable {
		secrets.AddParts(strings.Split(parameter.Value, ",")...)
	}
}

// Load gives the masker those of these parameters that exist.
func (p *Parameters) Load(ctx context.Context, names []string) error {
	var group errgroup.Group
	group.SetLimit(ledger.SideBySide)
	for _, name := range names {
		group.Go(func() error {
			_, err := p.get(ctx, name)
			return ignoring(err, sdk.ErrNotFound)
		})
	}
	return group.Wait()
}

// AsVariable passes an object or an array as compact JSON.
func (p *Parameters) AsVariable(ctx context.Context, name string) (string, error) {
	parameter, err := p.get(ctx, name)
	if errors.Is(err, sdk.ErrNotFound) {
		return "", fmt.Errorf("there is no custom parameter %q; set it with `terrace add-custom --key %s -e ENVIRONMENT`", name, name)
	}
	if err != nil {
		return "", err
	}
	var compact bytes.Buffer
	isJSON := json.Compact(&compact, []byte(parameter.Value)) == nil
	if !isJSON || !strings.ContainsAny(compact.String()[:1], "{[") {
		return parameter.Value, nil
	}
	p.env.Secrets.Add(compact.String())
	p.env.Secrets.AddJSON(compact.Bytes())
	return compact.String(), nil
}
