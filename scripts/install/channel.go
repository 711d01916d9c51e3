package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/terrace-iac/terrace/internal/retry"
)

var client = &http.Client{Transport: retry.Transport{}, Timeout: 20 * time.Minute}

var errNoBuild = errors.New("conda-forge has no build")

// channel is conda-forge as one platform sees it.
type channel struct {
	url, platform string
	// index is read once, and only for a package whose build is not pinned.
	index map[string]indexEntry
}

type indexEntry struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	BuildNumber int    `json:"build_number"`
	SHA256      string `json:"sha256"`
}

// find returns a build whose file is a path in the channel.
func (c *channel) find(p pin) (build, error) {
	if b, pinned := p.builds[c.platform]; pinned {
		return build{c.platform + "/" + b.file, b.sha256}, nil
	}
	if c.index == nil {
		if err := c.get(c.platform+"/repodata.json.zst", c.readIndex); err != nil {
			return build{}, err
		}
	}
	var newest build
	number := -1
	for _, file := range slices.Sorted(maps.Keys(c.index)) {
		if entry := c.index[file]; entry.Name == p.name && entry.Version == p.version && entry.BuildNumber > number {
			newest, number = build{c.platform + "/" + file, entry.SHA256}, entry.BuildNumber
		}
	}
	if number < 0 {
		return build{}, fmt.Errorf("%w for %s; put the program on the PATH and use go directly, as tests skip what is missing", errNoBuild, c.platform)
	}
	return newest, nil
}

func (c *channel) readIndex(body io.Reader) error {
	unpacked, err := zstd.NewReader(body)
	if err != nil {
		return err
	}
	defer unpacked.Close()
	var index struct {
		Packages map[string]indexEntry `json:"packages.conda"`
	}
	err = json.NewDecoder(unpacked).Decode(&index)
	c.index = index.Packages
	return err
}

func (c *channel) download(b build, to io.Writer) error {
	return c.get(b.file, func(body io.Reader) error {
		hash := sha256.New()
		if _, err := io.Copy(io.MultiWriter(to, hash), body); err != nil {
			return err
		}
		if got := hex.EncodeToString(hash.Sum(nil)); got != b.sha256 {
			return fmt.Errorf("its SHA-256 is %s and should be %s", got, b.sha256)
		}
		return nil
	})
}

func (c *channel) get(file string, read func(io.Reader) error) error {
	const advice = "check the network, or set CONDA_FORGE_URL to a mirror"
	response, err := client.Get(c.url + "/" + file)
	if err != nil {
		return fmt.Errorf("%w; %s", err, advice)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("download %s: %s; %s", file, response.Status, advice)
	}
	if err := read(response.Body); err != nil {
		return fmt.Errorf("download %s: %w; %s", file, err, advice)
	}
	return nil
}
