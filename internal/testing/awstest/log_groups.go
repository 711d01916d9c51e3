package awstest

import (
	"encoding/json"
	"slices"
	"strings"
)

type logGroup struct {
	Name string `json:"logGroupName"`
	Key  string `json:"kmsKeyId,omitempty"`
}

func (c *Cloud) associateKey(group logGroup) (struct{}, error) {
	if !strings.HasPrefix(group.Key, "arn:") {
		return struct{}{}, badRequest("InvalidParameterException", "Specified KMS Key Id is invalid")
	}
	return struct{}{}, c.setLogKey(group)
}

func (c *Cloud) disassociateKey(group logGroup) (struct{}, error) {
	return struct{}{}, c.setLogKey(logGroup{Name: group.Name})
}

func (c *Cloud) setLogKey(group logGroup) error {
	if !c.hasLogGroup(group.Name) {
		return badRequest("ResourceNotFoundException", "The specified log group does not exist.")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.logKeys[group.Name] = group.Key
	return nil
}

func (c *Cloud) hasLogGroup(name string) bool {
	found, _ := askJSON[struct{ LogGroups []logGroup }](c, "logs", "DescribeLogGroups", map[string]string{"logGroupNamePrefix": name})
	return slices.ContainsFunc(found.LogGroups, func(group logGroup) bool { return group.Name == name })
}

func (c *Cloud) describeLogGroups(r *request) (reply, error) {
	answer, err := c.forward(r)
	if err != nil {
		return answer, err
	}
	if !answer.ok() {
		return answer, nil
	}
	var page struct {
		Groups []map[string]json.RawMessage `json:"logGroups"`
		Next   string                       `json:"nextToken,omitempty"`
	}
	if err := json.Unmarshal(answer.body, &page); err != nil {
		return reply{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, group := range page.Groups {
		if key, changed := c.logKeys[strings.Trim(string(group["logGroupName"]), `"`)]; key != "" {
			group["kmsKeyId"], _ = json.Marshal(key)
		} else if changed {
			delete(group, "kmsKeyId")
		}
	}
	return jsonReply(page)
}

func (c *Cloud) deleteLogGroup(r *request) (reply, error) {
	var group logGroup
	if json.Unmarshal(r.body, &group) == nil {
		c.mu.Lock()
		delete(c.logKeys, group.Name)
		c.mu.Unlock()
	}
	return c.forward(r)
}
