package registrytest

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/terrace-iac/terrace/sdk/plugintest"
)

// Artifact has the digests of what was pushed.
type Artifact struct {
	// Digest is the manifest's, and Layer that of its first layer.
	Digest, Layer string
}

// Layer is a blob of an artifact.
type Layer struct {
	MediaType   string
	Annotations map[string]string
	Content     []byte
}

// Push publishes a plain artifact: one tar+gzip of files, given by path.
func (r *Registry) Push(repository, tag string, files map[string]string) Artifact {
	r.t.Helper()
	return r.PushTree(repository, tag, Text(files))
}

// PushTree is Push for a tree with links or programs.
func (r *Registry) PushTree(repository, tag string, files Files) Artifact {
	r.t.Helper()
	return r.PushLayers(repository, tag, oras.MediaTypeUnknownArtifact, Layer{MediaType: ocispec.MediaTypeImageLayerGzip, Content: TarGzip(r.t, files)})
}

// PushLayers publishes any artifact.
func (r *Registry) PushLayers(repository, tag, artifactType string, layers ...Layer) Artifact {
	r.t.Helper()
	repo := r.open(repository)
	manifest, pushed := r.push(repo, artifactType, nil, layers)
	r.check(repo.Tag(r.t.Context(), manifest, tag))
	return pushed
}

// Attach publishes a referrer of the manifest with the digest subject.
func (r *Registry) Attach(repository, subject, artifactType string, layers ...Layer) Artifact {
	r.t.Helper()
	repo := r.open(repository)
	described, err := repo.Resolve(r.t.Context(), subject)
	r.check(err)
	_, pushed := r.push(repo, artifactType, &described, layers)
	return pushed
}

// Tag gives a manifest, named by tag or digest, a further tag.
func (r *Registry) Tag(repository, reference, tag string) {
	r.t.Helper()
	_, err := oras.Tag(r.t.Context(), r.open(repository), reference, tag)
	r.check(err)
}

// Index is a published release.
type Index struct {
	Artifact
	// Packages has the digest of each module's package, by a name such as aws/vpc.
	Packages map[string]string
}

// Release publishes a version such as v1.0.0 in Infralib's layout below base:
// a package for each modules/TYPE/NAME, and the index. Unless files has a
// manifest.json, the index gets one that lists those packages.
func (r *Registry) Release(base, version string, files Files) Index {
	r.t.Helper()
	tag, index := strings.TrimPrefix(version, "v"), Index{Packages: map[string]string{}}
	modules := modulesOf(files)
	listed := []map[string]any{}
	for _, module := range slices.Sorted(maps.Keys(modules)) {
		pushed := r.PushLayers(base+"/"+module, tag, "application/vnd.opentofu.modulepkg", Layer{MediaType: "archive/zip", Content: Zip(r.t, modules[module])})
		index.Packages[module] = pushed.Digest
		kind, name, _ := strings.Cut(module, "/")
		listed = append(listed, map[string]any{"type": kind, "name": name, "tag": tag, "registries": map[string]any{
			"ghcr": map[string]string{"repository": r.Host + "/" + base + "/" + module, "package": pushed.Digest},
		}})
	}
	catalog, err := json.Marshal(map[string]any{"version": tag, "modules": listed})
	r.check(err)
	whole := Files{"manifest.json": plugintest.File{Content: catalog}}
	maps.Copy(whole, files)
	index.Artifact = r.PushIndex(base, tag, whole)
	return index
}

// PublishTo sends what is published from now on to another registry, which has the same login and certificate.
func (r *Registry) PublishTo(host string) { r.Host = host }

// PushIndex publishes an index of just these files, and no packages.
func (r *Registry) PushIndex(base, tag string, files Files) Artifact {
	r.t.Helper()
	return r.PushLayers(base+"/index", tag, "application/vnd.entigo.agentpkg",
		Layer{MediaType: "archive/zip", Annotations: map[string]string{ocispec.AnnotationTitle: "index-" + tag + ".zip"}, Content: Zip(r.t, files)})
}

func modulesOf(files Files) map[string]Files {
	modules := map[string]Files{}
	for name, file := range files {
		if parts := strings.SplitN(name, "/", 4); len(parts) == 4 && parts[0] == "modules" {
			module := parts[1] + "/" + parts[2]
			if modules[module] == nil {
				modules[module] = Files{}
			}
			modules[module][parts[3]] = file
		}
	}
	return modules
}

func (r *Registry) open(repository string) *remote.Repository {
	r.t.Helper()
	repo, err := remote.NewRepository(r.Host + "/" + repository)
	r.check(err)
	repo.PlainHTTP = r.options.HTTP
	repo.Client = &auth.Client{Client: r.server.Client(), Cache: auth.NewCache(), Credential: auth.StaticCredential(r.Host, auth.Credential{Username: Username, Password: Password})}
	return repo
}

func (r *Registry) push(repo *remote.Repository, artifactType string, subject *ocispec.Descriptor, layers []Layer) (ocispec.Descriptor, Artifact) {
	r.t.Helper()
	// A fixed time gives equal content equal digests.
	options := oras.PackManifestOptions{Subject: subject, ManifestAnnotations: map[string]string{ocispec.AnnotationCreated: "2000-01-01T00:00:00Z"}}
	for _, layer := range layers {
		described := content.NewDescriptorFromBytes(layer.MediaType, layer.Content)
		described.Annotations = layer.Annotations
		r.check(repo.Push(r.t.Context(), described, bytes.NewReader(layer.Content)))
		options.Layers = append(options.Layers, described)
	}
	manifest, err := oras.PackManifest(r.t.Context(), repo, oras.PackManifestVersion1_1, artifactType, options)
	r.check(err)
	return manifest, Artifact{Digest: manifest.Digest.String(), Layer: options.Layers[0].Digest.String()}
}
