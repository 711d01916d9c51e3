package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"sigs.k8s.io/yaml"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// SettingsName is that of the ConfigMap with Argo CD's settings.
const SettingsName = "argocd-cm"

// Settings are those of Argo CD that hold for all Applications.
type Settings struct {
	Rules                  []application.IgnoreRule
	exclusions, inclusions []kindFilter
}

// kindFilter matches anything where a list is empty.
type kindFilter struct{ APIGroups, Kinds, Clusters []string }

var alwaysExcluded = []kindFilter{
	{APIGroups: []string{"events.k8s.io", "metrics.k8s.io"}},
	{APIGroups: []string{""}, Kinds: []string{"Event"}},
	{APIGroups: []string{"coordination.k8s.io"}, Kinds: []string{"Lease"}},
}

// ReadSettings takes the ConfigMap, which may be nil.
func ReadSettings(configMap *kube.Object) (settings Settings, err error) {
	if configMap == nil {
		return settings, nil
	}
	written, err := kube.View[struct{ Data map[string]string }](canonical(configMap))
	if err != nil {
		return settings, fmt.Errorf("read %s: %w", kube.KeyOf(configMap), err)
	}
	for key, filters := range map[string]*[]kindFilter{"resource.exclusions": &settings.exclusions, "resource.inclusions": &settings.inclusions} {
		if err := yaml.Unmarshal([]byte(written.Data[key]), filters); err != nil {
			return settings, fmt.Errorf("read %s of %s: %w; Argo CD cannot read it either, so correct it there", key, kube.KeyOf(configMap), err)
		}
	}
	settings.Rules = ignoreRules(written.Data)
	return settings, nil
}

func ignoreRules(data map[string]string) (rules []application.IgnoreRule) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		var found application.IgnoreRule
		target, isRule := strings.CutPrefix(key, "resource.customizations.ignoreDifferences.")
		if !isRule || yaml.Unmarshal([]byte(data[key]), &found) != nil {
			continue
		}
		if target == "all" {
			target = "*_*"
		}
		found.Group, found.Kind, _ = strings.Cut(target, "_")
		if found.Kind == "" {
			found.Group, found.Kind = "", target
		}
		rules = append(rules, found)
	}
	return rules
}

// Excludes says whether Argo CD passes over an object of its own cluster.
func (s Settings) Excludes(key kube.Key) bool {
	here := func(f kindFilter) bool { return matchesAny(f.Clusters, application.OwnCluster) }
	fits := func(f kindFilter) bool { return here(f) && matchesAny(f.APIGroups, key.Group) && f.hasKind(key.Kind) }
	if slices.ContainsFunc(slices.Concat(alwaysExcluded, s.exclusions), fits) {
		return true
	}
	return slices.ContainsFunc(s.inclusions, here) && !slices.ContainsFunc(s.inclusions, fits)
}

func (f kindFilter) hasKind(kind string) bool {
	return len(f.Kinds) == 0 || slices.Contains(f.Kinds, "*") || slices.Contains(f.Kinds, kind)
}

func matchesAny(patterns []string, text string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		compiled, err := glob.Compile(pattern)
		return err == nil && compiled.Match(text)
	})
}
