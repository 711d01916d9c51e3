package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// inspect runs a candidate for its manifest, if only its owner can have changed it.
func (in *Installs) inspect(ctx context.Context, found candidate) (binary, error) {
	digest, err := trustedDigest(found)
	if err != nil {
		return binary{}, err
	}
	return in.identify(ctx, found, digest)
}

// trustedDigest also refuses a binary that has changed since terrace installed it.
func trustedDigest(found candidate) (string, error) {
	if err := checkPermissions(found); err != nil {
		return "", err
	}
	digest, err := FileDigest(found.path)
	if installed := readRecord(found.path).SHA256; err == nil && found.version != "" && installed != "" && installed != digest {
		err = &changedError{found.path, diag.Errorf(diag.Pos{}, "install it again with terrace plugin install",
			"the plugin %s %s was not started, because its checksum has changed since it was installed: %s", found.name, found.version, found.path)}
	}
	return digest, err
}

// identify checks that a trusted candidate is what its path says.
func (in *Installs) identify(ctx context.Context, found candidate, digest string) (binary, error) {
	manifest, err := in.manifestOf(ctx, found, digest)
	if err != nil {
		return binary{}, err
	}
	if manifest.Name != found.name || found.version != "" && manifest.Version != found.version {
		return binary{}, diag.Errorf(diag.Pos{}, "remove the file, and add plugins with terrace plugin install",
			"%s should be the plugin %s, but calls itself %s %s", found.path, strings.TrimSpace(found.name+" "+found.version), manifest.Name, manifest.Version)
	}
	return binary{manifest, found, digest}, nil
}

// FileDigest returns the SHA-256 of a file, in hex.
func FileDigest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}
