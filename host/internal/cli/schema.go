package cli

import (
	"context"
	"encoding/json"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/ops/schema"
)

func schemaCommand() *command {
	return &command{
		name: "schema", group: groupSetup, summary: "print a JSON Schema of config.yaml or of units, for editors",
		details:  "An editor with a YAML language server finds it through a first line in the config:\n`# yaml-language-server: $schema=config.schema.json`",
		examples: []string{"terrace schema > config.schema.json", "terrace schema --units > units.schema.json"},
		flags: []flag{
			{name: "units", kind: switchFlag, usage: "describe the documents of a project of units instead"},
			{name: "json", kind: switchFlag, usage: "wrap the schema in an object with a format field"},
		},
		run: func(_ context.Context, c *invocation) error {
			describe := schema.JSON
			if c.on("units") {
				describe = schema.Units
			}
			content, err := describe()
			if err != nil {
				return err
			}
			if c.on("json") {
				return writeJSON(c.stdout, wrappedSchema{event.Format, content})
			}
			_, err = c.stdout.Write(content)
			return err
		},
	}
}

// wrappedSchema exists because "format" is a keyword within a schema.
type wrappedSchema struct {
	Format int             `json:"format"`
	Schema json.RawMessage `json:"schema"`
}
