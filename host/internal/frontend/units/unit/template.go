package unit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

const (
	mainFile     = "main.tf"
	templateFile = mainFile + ".tpl"
)

// unrepeatable starts the names of the functions whose result differs from run
// to run, though Sprig counts them as hermetic. They would change a unit each time.
var unrepeatable = []string{"rand", "shuffle", "ago", "gen", "bcrypt", "htpasswd", "encryptAES", "durationRound"}

func renderTemplate(name string, text []byte, variables *value.Value) ([]byte, error) {
	functions := sprig.HermeticTxtFuncMap()
	for function := range functions {
		for _, start := range unrepeatable {
			if strings.HasPrefix(function, start) {
				delete(functions, function)
			}
		}
	}
	data := map[string]any{}
	for _, entry := range variables.Entries {
		data[entry.Key] = templateData(entry.Value)
	}
	if values := variables.Get("values"); values != nil {
		data["Values"] = data["values"]
	}
	var rendered bytes.Buffer
	parsed, err := template.New(name).Option("missingkey=error").Funcs(functions).Parse(string(text))
	if err == nil {
		err = parsed.Execute(&rendered, data)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; a template has the unit's variables, .Values, and those of Sprig's functions that always give the same result", err)
	}
	return rendered.Bytes(), nil
}

// templateData keeps a number's digits, and lets a whole one be compared.
func templateData(v *value.Value) any {
	switch v.Kind {
	case value.String:
		return v.Text
	case value.Bool:
		return string(v.JSON()) == "true"
	case value.Number:
		if whole, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
			return whole
		}
		return json.Number(v.Text)
	case value.List:
		items := []any{}
		for _, item := range v.Items {
			items = append(items, templateData(item))
		}
		return items
	case value.Map:
		entries := map[string]any{}
		for _, entry := range v.Entries {
			entries[entry.Key] = templateData(entry.Value)
		}
		return entries
	default:
		return nil
	}
}
