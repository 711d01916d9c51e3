// Package placement says where a step's work happens.
package placement

import (
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/sdk"
)

// Placement is kept beside a step's bundle, and out of its content key: a new
// image or subnet is no change to the step.
type Placement struct {
	Image        string   `json:"image,omitempty"`
	ImageVersion string   `json:"image_version,omitempty"`
	Network      *Network `json:"network,omitempty"`
	// Cluster is the name under which the backend knows the step's Kubernetes cluster.
	Cluster string `json:"cluster,omitempty"`
}

// Network is a vpc with its tags resolved.
type Network struct {
	ID             string   `json:"id,omitempty"`
	Subnets        []string `json:"subnets,omitempty"`
	SecurityGroups []string `json:"security_groups,omitempty"`
}

// Job returns a backend's job in this place.
func (p Placement) Job() sdk.Job {
	return sdk.Job{Image: p.Image, ImageVersion: p.ImageVersion, Network: (*sdk.Network)(p.Network)}
}

// ParseList reads a list that is written as text, with or without its brackets.
func ParseList(key, text string, pos diag.Pos) (items []string, mistakes diag.List) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "- ") {
		text = "[" + text + "]"
	}
	list, found := value.ParseYAML(pos.File, []byte(text))
	sound := found.Err() == nil && list != nil && list.Kind == value.List
	for i := 0; sound && i < len(list.Items); i++ {
		sound = list.Items[i].Scalar()
		if sound && list.Items[i].Text != "" {
			items = append(items, list.Items[i].Text)
		}
	}
	if !sound {
		mistakes.Add(pos, fmt.Sprintf("%s is no list of names: %s", key, text), `write it as '["a", "b"]', or as '[{{ .toutput.vpc.private_subnets }}]'`)
	}
	return items, mistakes
}
