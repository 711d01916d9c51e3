package releasetest

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

const year = 365 * 24 * time.Hour

// Key is an OpenPGP key that was made two years ago and does not expire.
type Key struct {
	t      testing.TB
	entity *openpgp.Entity
}

// NewKey makes a key.
func NewKey(t testing.TB) Key {
	t.Helper()
	made := time.Now().Add(-2 * year)
	entity, err := openpgp.NewEntity("Test releases", "", "releases@example.org", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return made }})
	check(t, err)
	return Key{t, entity}
}

// Fingerprint is in capital hex digits.
func (k Key) Fingerprint() string { return fmt.Sprintf("%X", k.entity.PrimaryKey.Fingerprint) }

// Block returns the public key, armored.
func (k Key) Block() []byte {
	k.t.Helper()
	var block bytes.Buffer
	w, err := armor.Encode(&block, openpgp.PublicKeyType, nil)
	check(k.t, err)
	check(k.t, k.entity.Serialize(w))
	check(k.t, w.Close())
	return append(block.Bytes(), '\n')
}

// ExpiredBlock returns the same key as it was before it was extended: expired a year ago.
func (k Key) ExpiredBlock() []byte {
	k.t.Helper()
	copied := k.clone()
	identity, lifetime := copied.entity.PrimaryIdentity(), uint32(year.Seconds())
	identity.SelfSignature.KeyLifetimeSecs = &lifetime
	check(k.t, identity.SelfSignature.SignUserId(identity.UserId.Id, copied.entity.PrimaryKey, copied.entity.PrivateKey, nil))
	return copied.Block()
}

// RevokedBlock returns the same key with its revocation.
func (k Key) RevokedBlock() []byte {
	k.t.Helper()
	copied := k.clone()
	check(k.t, copied.entity.RevokeKey(packet.KeyCompromised, "", nil))
	return copied.Block()
}

func (k Key) clone() Key {
	var whole bytes.Buffer
	check(k.t, k.entity.SerializePrivateWithoutSigning(&whole, nil))
	entity, err := openpgp.ReadEntity(packet.NewReader(&whole))
	check(k.t, err)
	return Key{k.t, entity}
}

// Sign returns a detached signature, which is binary as the publishers' are.
func (k Key) Sign(content []byte) []byte {
	k.t.Helper()
	var signature bytes.Buffer
	check(k.t, openpgp.DetachSign(&signature, k.entity, bytes.NewReader(content), nil))
	return signature.Bytes()
}
