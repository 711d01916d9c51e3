package render

import (
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
	"github.com/terrace-iac/terrace/sdk"
)

// Text resolves a value that belongs to no step, such as a source's password.
// parameter may be nil where no backend is open.
func Text(cfg *config.Config, text config.Text, parameter func(string) (sdk.Parameter, error)) (string, error) {
	r := newRenderer(Input{Config: cfg}, remember(Facts{Parameter: parameter}))
	resolved := r.resolve(scope{place: tags.OutsideSteps}, text.Scalar())
	if err := r.err(); err != nil {
		return "", err
	}
	return resolved.Text, nil
}

// Settings is Text for the settings of a plugin.
func Settings(cfg *config.Config, s config.Settings, parameter func(string) (sdk.Parameter, error)) (sdk.Settings, error) {
	r := newRenderer(Input{Config: cfg}, remember(Facts{Parameter: parameter}))
	resolved := r.settings(scope{place: tags.OutsideSteps}, s)
	if err := r.err(); err != nil {
		return nil, err
	}
	return resolved, nil
}

func (r *renderer) settings(in scope, settings config.Settings) sdk.Settings {
	if settings.IsZero() {
		return nil
	}
	return r.resolve(in, settings.Value).JSON()
}
