package awstest

import (
	"encoding/json"
	"regexp"
	"strings"
)

var (
	isParameterName = regexp.MustCompile(`^([\w.-]+|(/[\w.-]+){1,15})$`).MatchString
	hasReference    = regexp.MustCompile(`\{\{.*\}\}`).MatchString
)

// putParameter adds the limits that moto does not have.
func (c *Cloud) putParameter(r *request) (reply, error) {
	var input struct{ Name, Value, Tier string }
	if err := json.Unmarshal(r.body, &input); err != nil {
		return reply{}, badRequest("SerializationException", "%v", err)
	}
	tier, limit := "Standard", 4096
	if input.Tier == "Advanced" || input.Tier == "Intelligent-Tiering" {
		tier, limit = "Advanced", 8192
	}
	switch {
	case len(input.Value) > limit:
		return reply{}, badRequest("ValidationException", "%s tier parameters support a maximum parameter value of %d characters.", tier, limit)
	case hasReference(input.Value):
		return reply{}, badRequest("ValidationException", `Parameter value can't nest another parameter. Do not use "{{}}" in the value.`)
	case !isParameterName(strings.TrimSpace(input.Name)):
		return reply{}, badRequest("ValidationException", "Parameter name must be a fully qualified name.")
	}
	return c.forward(r)
}
