package chart

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
)

// values merges value files, inline values and parameters, in that order.
func (r Release) values(helm application.Helm) (chartutil.Values, error) {
	values := chartutil.Values{}
	lay := func(name, text string) error {
		layer, err := chartutil.ReadValues([]byte(text))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		merge(values, layer)
		return nil
	}
	for _, name := range helm.ValueFiles {
		text, err := r.read(name)
		if errors.Is(err, fs.ErrNotExist) && helm.IgnoreMissingValueFiles {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := lay(name, text); err != nil {
			return nil, err
		}
	}
	if err := lay("helm.values", cmp.Or(string(helm.ValuesObject), helm.Values)); err != nil {
		return nil, err
	}
	if err := r.setParameters(values, helm); err != nil {
		return nil, err
	}
	return values, lay("overrides", r.Overrides)
}

func (r Release) setParameters(values chartutil.Values, helm application.Helm) error {
	for _, parameter := range helm.Parameters {
		set, value := strvals.ParseInto, r.expand(parameter.Value)
		if parameter.ForceString {
			set = strvals.ParseIntoString
		}
		// A comma parts the items of a list, and is text anywhere else.
		if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") {
			value = strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
		}
		if set(parameter.Name+"="+value, values) != nil {
			return fmt.Errorf("helm.parameters: %s cannot be set to its value", parameter.Name)
		}
	}
	for _, parameter := range helm.FileParameters {
		text, err := r.read(parameter.Path)
		if err != nil {
			return err
		}
		if err := strvals.ParseIntoFile(parameter.Name+"=file", values, func([]rune) (any, error) { return text, nil }); err != nil {
			return fmt.Errorf("helm.fileParameters: %w", err)
		}
	}
	return nil
}

func (r Release) read(name string) (string, error) {
	// A name that starts with any other variable is in another source.
	inOtherSource := strings.HasPrefix(name, "$") && !strings.HasPrefix(strings.TrimLeft(name, "${"), "ARGOCD_")
	if !inOtherSource {
		name = r.expand(name)
	}
	if strings.ContainsAny(name, "*?[") {
		return "", fmt.Errorf("%w: %s is a pattern", ErrIncomplete, name)
	}
	if inOtherSource || !filepath.IsLocal(name) || strings.Contains(name, "://") {
		return "", fmt.Errorf("%w: the values in %s are outside it", ErrIncomplete, name)
	}
	content, err := os.ReadFile(filepath.Join(r.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return string(content), err
}

// expand puts in Argo CD's build variables. $$ is a dollar sign, and any other variable is empty.
func (r Release) expand(text string) string {
	source := r.App.Sources()[0]
	revision := cmp.Or(r.Revision, source.TargetRevision)
	project, _, _ := unstructured.NestedString(r.App.Object.Object, "spec", "project")
	variables := map[string]string{
		"$":                                 "$",
		"ARGOCD_APP_NAME":                   r.App.Instance(r.Home),
		"ARGOCD_APP_NAMESPACE":              r.App.Spec.Destination.Namespace,
		"ARGOCD_APP_PROJECT_NAME":           project,
		"ARGOCD_APP_REVISION":               revision,
		"ARGOCD_APP_REVISION_SHORT":         fmt.Sprintf("%.7s", revision),
		"ARGOCD_APP_REVISION_SHORT_8":       fmt.Sprintf("%.8s", revision),
		"ARGOCD_APP_SOURCE_REPO_URL":        source.RepoURL,
		"ARGOCD_APP_SOURCE_PATH":            source.Path,
		"ARGOCD_APP_SOURCE_TARGET_REVISION": source.TargetRevision,
	}
	return os.Expand(text, func(name string) string { return variables[name] })
}

// merge keeps nulls, which Helm later takes as the order to drop a default.
func merge(base, over map[string]any) {
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		if under, bothMaps := base[key].(map[string]any); isMap && bothMaps {
			merge(under, inner)
		} else {
			base[key] = value
		}
	}
}
