package config

import (
	"fmt"
	"maps"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

const (
	// anchorKeyPrefix starts the top-level keys that only hold anchors.
	anchorKeyPrefix = "x-"
	// MaxItems bounds a list of steps, modules or the like. Ordering them takes
	// memory by the square of their number.
	MaxItems = 1000
)

type parser struct {
	config   *Config
	mistakes diag.List
	// step owns the tags that are being read, and is nil outside steps.
	step *Step
	uses []tagUse
}

// Parse checks a config and reports all of its mistakes. Unless the main file
// is not YAML, it also returns what it could make of it, without the broken entries.
func Parse(tree Tree, prefixOverride string) (*Config, diag.List) {
	start := diag.Pos{File: tree.Name(MainFile)}
	main, found := tree.Files[MainFile]
	if !found {
		return nil, diag.List{{Pos: start, Message: "there is no such file", Fix: "name a config with --config"}}
	}
	root, mistakes := value.ParseYAML(start.File, main.Content)
	if root == nil {
		return nil, mistakes
	}
	tree.Files = maps.Clone(tree.Files)
	p := &parser{mistakes: mistakes, config: &Config{Tree: tree, root: root, Certificates: filesBelow(tree.Files, CertificatesDir)}}
	if root.Absent() {
		p.mistakes.Add(root.Pos, "the config is empty", "write a prefix, sources and steps")
	} else if p.expect(root, value.Map, "the config") != nil {
		p.open("", root, func(o *object) { o.readRoot(prefixOverride) })
		p.checkUses()
		p.dropStrayFiles()
	}
	return p.config, p.mistakes.Sorted()
}

func (o *object) readRoot(prefixOverride string) {
	c := o.config
	o.readPrefix(prefixOverride)
	o.readCloud()
	c.CloudSettings = o.settings("cloud_settings", tags.Static)
	c.Account = o.word("account")
	o.readPlugins()
	c.Graph = o.choice("ordering", "graph", "list") == "graph"
	c.UseTerraform, c.KindStated = !o.flag("enable_opentofu", true), o.has("enable_opentofu")
	c.Provider = o.readProvider(tags.OutsideSteps)

	o.each("sources", (*object).readSource)
	if sources := o.value.Get("sources"); sources.Absent() || sources.Kind == value.List && len(sources.Items) == 0 {
		o.mistakes.Add(o.keyPos("sources"), "the config has no sources", "add one, as in sources: [{url: https://github.com/entigolabs/entigo-infralib-release}]")
	}
	o.readNotifications()
	o.readDestinations()
	o.readAgent()
	c.Image = o.readImage(tags.OutsideSteps)
	c.UseOCIProxy = Switch{o.flag("use_oci_proxy", false), o.keyPos("use_oci_proxy")}
	o.readSteps()
}

func (o *object) readPrefix(override string) {
	prefix := textOf(o.get("prefix", value.String))
	o.config.WrittenPrefix = strings.ToLower(prefix.Value)
	if override != "" {
		prefix = Text{Value: override}
	} else {
		o.require("prefix", "the config", "add one such as prefix: dev, or pass --prefix")
	}
	if prefix.Value == "" {
		return
	}
	normal, cut, err := NormalizePrefix(prefix.Value)
	if err != nil {
		o.mistakes.Add(prefix.Pos, err.Error(), "choose one such as dev or prod-eu")
	}
	if cut {
		o.mistakes.Warn(prefix.Pos, fmt.Sprintf("the prefix is cut to its first %d characters, %q", maxPrefixLength, normal), "no other environment of this account can start with the same ones")
	}
	o.config.Prefix, o.config.WholePrefix = normal, strings.ToLower(prefix.Value)
}

// readCloud keeps a refused name, since with none the default backend would be started.
func (o *object) readCloud() {
	cloud, rule := o.word("cloud"), pluginName
	o.config.Cloud = cloud
	if lower := strings.ToLower(cloud.Value); rule.pattern.MatchString(lower) {
		o.config.Cloud.Value, rule.fix = lower, "write it in lower-case letters: "+lower
	}
	o.fits(cloud, "cloud", rule)
}

func (o *object) readPlugins() {
	o.config.Plugins = map[string]Text{}
	if plugins := o.value.Get("plugins"); plugins != nil {
		for _, entry := range plugins.Entries {
			if entry.Value.Absent() {
				o.mistakes.Add(entry.Pos, fmt.Sprintf("plugin %s has no version constraint", value.QuoteKey(entry.Key)), constraintFix)
			}
		}
	}
	for _, entry := range o.textMap("plugins") {
		if _, err := version.NewConstraint(entry.Value.Text); err != nil {
			o.mistakes.Add(entry.Value.Pos, fmt.Sprintf("%q is not a version constraint", entry.Value.Text), constraintFix)
		} else if o.fits(Text{entry.Key, entry.Pos}, "a key of plugins", pluginName) {
			o.config.Plugins[entry.Key] = textOf(entry.Value)
		}
	}
}

const constraintFix = `write one such as "1.2.3", "~> 1.2" or ">= 1.2, < 2", in quotes`

// readProvider checks provider settings, which are kept as a tree.
func (o *object) readProvider(place tags.Place) (settings *value.Value) {
	o.child("provider", func(o *object) {
		settings = o.value
		o.checkTags(settings, place)
		o.get("inputs", value.Map)
		o.child("aws", func(o *object) {
			o.child("default_tags", func(o *object) { o.textMap("tags") })
			for _, endpoint := range o.textMap("endpoints") {
				o.fits(Text{endpoint.Key, endpoint.Pos}, "a key of endpoints", nameRule{hclName.pattern, "name a service of the provider, such as s3"})
			}
			o.child("ignore_tags", func(o *object) {
				o.textList("key_prefixes")
				o.textList("keys")
			})
		})
		o.child("kubernetes", func(o *object) {
			o.textList("ignore_annotations")
			o.textList("ignore_labels")
		})
	})
	return settings
}

func values(texts []Text) (plain []string) {
	for _, text := range texts {
		plain = append(plain, text.Value)
	}
	return plain
}

func hasTags(text Text) bool {
	return strings.Contains(text.Value, "{{")
}
