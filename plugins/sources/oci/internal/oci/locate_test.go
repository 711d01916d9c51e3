package oci

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/registrytest"
)

func TestLocate(t *testing.T) {
	registry := registrytest.New(t)
	files := map[string]string{"modules/aws/vpc/main.tf": "", "modules/k8s/hello/Chart.yaml": ""}
	release := registry.Release("lib", "v1.2.0", registrytest.Text(files))
	files["manifest.json"] = `{"version": "v1.3.0", "modules": [{"type": "aws", "name": "vpc", "tag": "1.3.0", "registries": {"ghcr": {"repository": "origin.example/lib/aws/vpc", "package": "` + release.Packages["aws/vpc"] + `"}}}]}`
	mirrored := registry.Release("lib", "v1.3.0", registrytest.Text(files))
	bare := registry.PushIndex("lib", "1.4.0", registrytest.Text(map[string]string{"modules/aws/vpc/main.tf": ""}))
	artifact := push(registry, "latest")

	url, vpc := registry.URL("lib"), "/aws/vpc?digest="+release.Packages["aws/vpc"]
	for _, c := range []struct {
		plain, byDigest  bool
		ref, dir, module string
		argo             string
	}{
		{ref: "v1.2.0", dir: "modules/aws/vpc", module: "/aws/vpc?tag=1.2.0"},
		{ref: "v1.2.0", dir: "modules/aws/vpc", module: vpc, byDigest: true},
		{ref: release.Digest, dir: "modules/aws/vpc", module: vpc},
		{ref: "v1.3.0", dir: "modules/aws/vpc", module: "/aws/vpc?tag=1.3.0", byDigest: true},
		{ref: mirrored.Digest, dir: "modules/aws/vpc", module: "/aws/vpc?tag=1.3.0"},
		{ref: bare.Digest, dir: "modules/aws/vpc", module: "/aws/vpc?tag=1.4.0"},
		{ref: "v1.2.0", dir: "modules/k8s/hello", argo: registry.Host + "/lib/k8s chart=hello path= 1.2.0"},
		{ref: "v1.2.0", dir: "modules/k8s/hello", argo: registry.Host + "/lib/k8s chart=hello path= 1.2.0", byDigest: true},
		{ref: release.Digest, dir: "modules/k8s/hello", argo: registry.Host + "/lib/k8s chart=hello path= 1.2.0"},
		{ref: mirrored.Digest, dir: "modules/k8s/hello", argo: registry.Host + "/lib/k8s chart=hello path= 1.3.0"},
		{plain: true, dir: "./net", module: "//net?tag=latest", argo: url + " chart= path=net latest"},
		{plain: true, dir: ".", module: "?digest=" + artifact.Digest, byDigest: true},
	} {
		config := index(registry)
		config.URL, config.Plain, config.ByDigest = url+"/", c.plain, c.byDigest
		got, err := open(t, config).Locate(t.Context(), c.ref, c.dir)
		expect.OK(t, err)
		argo := got.RepoURL + " chart=" + got.Chart + " path=" + got.Path + " " + got.TargetRevision
		if c.module != "" && got.ModuleSource != url+c.module || c.argo != "" && argo != c.argo {
			t.Errorf("%+v is located at %+v", c, got)
		}
	}
}

func TestThePackageOfAHost(t *testing.T) {
	a, b := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	for _, c := range []struct {
		host, ghcr, ecr string
		signed          bool
		want            string
	}{
		{"ghcr.io", a, b, false, a},
		{"public.ecr.aws", a, b, false, b},
		{"second.example", a, b, false, b},
		{"second.example.org", a, a, false, ""},
		{"mirror.example", a, a, true, a},
		{"mirror.example", a, b, true, ""},
		{"ghcr.io", "${file}", b, false, ""},
	} {
		var entry published
		expect.OK(t, json.Unmarshal([]byte(`{"registries": {"ghcr": {"repository": "first.example/x", "package": "`+c.ghcr+`"}, "ecr": {"repository": "second.example/x", "package": "`+c.ecr+`"}}}`), &entry))
		if got := entry.digestAt(c.host, c.signed); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
