package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/terrace-iac/terrace/internal/textfile"
)

// Keyring holds the keys that may sign a kind's releases. It is zero until first use.
type Keyring struct {
	Armored string `json:"armored,omitempty"`
	Origin  string `json:"origin,omitempty"`
	// Replaced says that someone chose these keys, so that the pinned fingerprint does not count.
	Replaced bool `json:"replaced,omitempty"`
}

func (k Keyring) trusted(kind Kind) openpgp.EntityList {
	return slices.DeleteFunc(readKeys(k.Armored), func(key *openpgp.Entity) bool {
		return !k.Replaced && fingerprintOf(key) != publishers[kind].fingerprint
	})
}

// Fingerprints lists the keys that are trusted, fetched or not.
func (k Keyring) Fingerprints(kind Kind) []string {
	if !k.Replaced {
		return []string{publishers[kind].fingerprint}
	}
	return fingerprintsOf(k.trusted(kind))
}

// fetchKeyring keeps only the public blocks, whatever else the file holds.
func (s Site) fetchKeyring(ctx context.Context, from string) (Keyring, error) {
	content, origin, err := s.read(ctx, from, largestText)
	if err != nil {
		return Keyring{}, err
	}
	ring := Keyring{Armored: strings.Join(keyBlock.FindAllString(string(textfile.Decode(content)), -1), "\n"), Origin: origin}
	if len(readKeys(ring.Armored)) == 0 {
		return Keyring{}, fmt.Errorf("%s holds no OpenPGP public key in the form that `gpg --export --armor` writes", origin)
	}
	return ring, nil
}

// fetchPublishersKey turns to the spare address, since the publisher's site refuses programs at times.
func (s Site) fetchPublishersKey(ctx context.Context, kind Kind) (Keyring, error) {
	from, p := s.keyOf(kind), publishers[kind]
	ring, err := s.fetchKeyring(ctx, from)
	if err == nil || from != p.key || p.spareKey == "" || ctx.Err() != nil {
		return ring, err
	}
	ring, spareErr := s.fetchKeyring(ctx, p.spareKey)
	if spareErr != nil {
		return Keyring{}, errors.Join(err, spareErr)
	}
	return ring, nil
}

// ReplaceKeys makes the keys in a file the only ones that may sign a kind's releases.
func (s *Store) ReplaceKeys(ctx context.Context, kind Kind, file string) error {
	if strings.Contains(file, "://") {
		return errors.New("the keys must be in a file on this machine; download them, and check their fingerprints first")
	}
	ring, err := s.Site.fetchKeyring(ctx, file)
	if err != nil {
		return err
	}
	ring.Replaced = true
	return s.saveKeys(ctx, kind, ring, "trust "+strings.Join(ring.Fingerprints(kind), ", "))
}

// ClearKeys goes back to the pinned key, which the next download fetches anew.
func (s *Store) ClearKeys(ctx context.Context, kind Kind) error {
	return s.saveKeys(ctx, kind, Keyring{}, "trust the pinned key")
}

func (s *Store) saveKeys(ctx context.Context, kind Kind, ring Keyring, what string) error {
	stored, version, err := s.Storage.Keyring(ctx, kind)
	// A record that cannot be read still has a version, and is replaced.
	if err != nil && version == "" || err == nil && stored == ring {
		return err
	}
	if err := s.Prepare(ctx); err != nil {
		return err
	}
	if err := s.Storage.SaveKeyring(ctx, kind, ring, version); err != nil {
		return s.explain(err)
	}
	return s.note(ctx, Change{Action: "key", Detail: string(kind) + ": " + what})
}

// authenticate checks the signature of a release's checksums. It fetches the
// publisher's key at first use, and again if the stored copy no longer serves.
func (s *Store) authenticate(ctx context.Context, kind Kind, sums, signature []byte, log io.Writer) (signer string, err error) {
	ring, version, err := s.Storage.Keyring(ctx, kind)
	if err != nil {
		return "", err
	}
	wayOut := "If the publisher has another key now, or you sign releases yourself, trust it with " + s.Target.command("key", string(kind), "FILE")
	check := func() (string, error) {
		signer, err := checkSignature(ring.trusted(kind), sums, signature)
		if err != nil {
			err = fmt.Errorf("the signature of the checksums is bad: %w\n%s", err, wayOut)
		}
		return signer, err
	}
	var refusal error
	if ring.Armored != "" {
		signer, refusal = check()
		if refusal == nil || ring.Replaced || errors.Is(refusal, errRevoked) {
			return signer, refusal
		}
	}
	if ring, err = s.Site.fetchPublishersKey(ctx, kind); err != nil {
		return "", errors.Join(refusal, fmt.Errorf("fetch the key of %s: %w\n%s", kind.Title(), err, adviceAfter(err, "put it on the mirror or beside the archive")))
	}
	if len(ring.trusted(kind)) == 0 {
		return "", fmt.Errorf("%s holds the key %s, and not the pinned key of %s, %s\n%s",
			ring.Origin, strings.Join(fingerprintsOf(readKeys(ring.Armored)), ", "), kind.Title(), publishers[kind].fingerprint, wayOut)
	}
	fmt.Fprintf(log, "fetched the key %s from %s\n", publishers[kind].fingerprint, ring.Origin)
	if signer, err = check(); err != nil {
		return "", err
	}
	// Whoever stored keys meanwhile keeps them.
	if err := s.Storage.SaveKeyring(ctx, kind, ring, version); err != nil && !isConflict(err) {
		return "", err
	}
	return signer, nil
}
