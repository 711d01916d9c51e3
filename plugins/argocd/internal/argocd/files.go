package argocd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

// wanted is an Application as the step's files have it.
type wanted struct {
	*application.Application
	// position is where the user can change it.
	position string
	// chart is the module's folder, and empty for an included file.
	chart string
	// revision is the module's commit, if its source is a git repository.
	revision string
}

// readApplications reads the step's top-level *.yaml files, and reports all their mistakes.
func readApplications(step sdk.Step, home string) ([]*wanted, error) {
	entries, err := os.ReadDir(step.Dir)
	if err != nil {
		return nil, err
	}
	var all []*wanted
	var mistakes []error
	positions := map[kube.Key]string{}
	for _, entry := range entries {
		module, isYAML := strings.CutSuffix(entry.Name(), ".yaml")
		if !isYAML || entry.IsDir() || strings.HasPrefix(module, ".") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(step.Dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		documents, err := kube.Decode(path.Join("config", step.Name, "include", entry.Name()), string(text), true)
		mistakes = append(mistakes, err)
		for _, document := range documents {
			w := &wanted{position: document.Position, chart: step.Modules[module]}
			if w.chart != "" {
				w.position = "module " + module
			}
			w.Application, err = readApplication(document.Object, home)
			if err == nil && !step.Destroy {
				err = checkSources(w.Application)
			}
			if err == nil && positions[w.Key()] != "" {
				err = fmt.Errorf("the Application %s is also made by %s; rename one of them", w.Key().Name, positions[w.Key()])
			}
			if err != nil {
				mistakes = append(mistakes, fmt.Errorf("%s: %w", w.position, err))
				continue
			}
			if w.chart != "" && w.Sources()[0].Path != "" {
				w.revision = step.Revisions[module]
			}
			all, positions[w.Key()] = append(all, w), w.position
		}
	}
	// Destroy must not be held up by a file that can never have been applied.
	if step.Destroy {
		return all, nil
	}
	return all, errors.Join(mistakes...)
}

func readApplication(written *kube.Object, home string) (*application.Application, error) {
	if written.GetAPIVersion() != "argoproj.io/v1alpha1" || written.GetKind() != application.Kind.Kind {
		return nil, fmt.Errorf("this has kind %q and apiVersion %q, but a step includes only Applications of argoproj.io/v1alpha1; put other objects in a module's chart",
			written.GetKind(), written.GetAPIVersion())
	}
	if len(validation.IsDNS1123Subdomain(written.GetName())) > 0 {
		return nil, errors.New("the Application needs a metadata.name of lower-case letters, digits, hyphens and dots")
	}
	// A file that was exported from a cluster holds much that is not the user's to say.
	object := application.Blank(kube.NewKey(application.Kind, cmp.Or(written.GetNamespace(), home), written.GetName()))
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(written.Object, "metadata", field); err != nil {
			return nil, fmt.Errorf("metadata.%s must all be text; put numbers, true and false in quotes", field)
		}
	}
	object.Object["spec"] = written.Object["spec"]
	object.SetLabels(written.GetLabels())
	object.SetAnnotations(compare.Bare(written).GetAnnotations())
	object.SetFinalizers(written.GetFinalizers())
	removeOwnerLabels(object)
	kube.Annotate(object, unfinishedAnnotation, "")
	kube.Annotate(object, unseenAnnotation, "")
	app, err := application.From(object)
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return nil, fmt.Errorf("%s cannot be of type %s; see Argo CD's specification of an Application, and put text that looks like a number in quotes", fieldPath(mismatch.Field), mismatch.Value)
	}
	if err == nil && len(app.Sources()) == 0 {
		err = errors.New("the Application has no source; give it spec.source or spec.sources")
	}
	return app, err
}

// fieldPath spells a path of Go fields as the file does.
func fieldPath(fields string) string {
	steps := strings.Split(fields, ".")
	for i, step := range steps {
		if step != "" {
			steps[i] = strings.ToLower(step[:1]) + step[1:]
		}
	}
	return strings.Join(steps, ".")
}

func checkSources(app *application.Application) error {
	for _, source := range app.Sources() {
		if url := source.RepoURL; strings.HasPrefix(url, ".") || strings.HasPrefix(url, "/") || strings.HasPrefix(url, "file://") {
			return fmt.Errorf("the source %s is a folder, which Argo CD cannot fetch from inside the cluster; push the chart to a git repository or an OCI registry, and use that as the source", url)
		}
	}
	_, err := compare.NewIgnorer(app.Spec.IgnoreDifferences)
	return err
}
