package tools

import (
	"encoding/json"
	"slices"
	"strings"
)

// publisher is where a kind's releases lie, and how they are named and signed.
type publisher struct {
	program, title string
	// index and key are URLs. A mirror has them under their own file names.
	index, key string
	// spareKey is a further URL of the key, or empty. The fingerprint vouches for it as for the first.
	spareKey string
	// releases holds a folder for each version, named folderPrefix and the version.
	releases, folderPrefix string
	// signature ends the name of the OpenPGP signature of the checksums.
	signature string
	// fingerprint is that of the primary key, which outlasts its subkeys.
	fingerprint string
	// versions reads the index, and returns the versions that have a build for a platform.
	versions func(p publisher, index []byte, platform string) ([]string, error)
}

var publishers = map[Kind]publisher{
	OpenTofu: {
		program: "tofu", title: "OpenTofu", versions: openTofuVersions,
		index: "https://get.opentofu.org/tofu/api.json", key: "https://get.opentofu.org/opentofu.asc",
		releases: "https://github.com/opentofu/opentofu/releases/download", folderPrefix: "v",
		signature: ".gpgsig", fingerprint: "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80",
	},
	Terraform: {
		program: "terraform", title: "Terraform", versions: terraformVersions,
		index: "https://releases.hashicorp.com/terraform/index.json", key: "https://www.hashicorp.com/.well-known/pgp-key.txt",
		spareKey:  "https://keybase.io/hashicorp/pgp_keys.asc",
		releases:  "https://releases.hashicorp.com/terraform",
		signature: ".sig", fingerprint: "C874011F0AB405110D02105534365D9472D7468F",
	},
}

func (p publisher) archive(version, platform string) string {
	return p.program + "_" + version + "_" + strings.ReplaceAll(platform, "/", "_") + ".zip"
}

func (p publisher) sums(version string) string { return p.program + "_" + version + "_SHA256SUMS" }

func openTofuVersions(p publisher, content []byte, platform string) (versions []string, err error) {
	var index struct {
		Versions []struct {
			ID    string
			Files []string
		}
	}
	err = json.Unmarshal(content, &index)
	for _, release := range index.Versions {
		// A release without this signature cannot be added.
		if slices.Contains(release.Files, p.archive(release.ID, platform)) && slices.Contains(release.Files, p.sums(release.ID)+p.signature) {
			versions = append(versions, release.ID)
		}
	}
	return versions, err
}

func terraformVersions(_ publisher, content []byte, platform string) (versions []string, err error) {
	type build struct{ OS, Arch string }
	var index struct {
		Versions map[string]struct{ Builds []build }
	}
	err = json.Unmarshal(content, &index)
	for version, release := range index.Versions {
		if slices.ContainsFunc(release.Builds, func(b build) bool { return b.OS+"/"+b.Arch == platform }) {
			versions = append(versions, version)
		}
	}
	return versions, err
}
