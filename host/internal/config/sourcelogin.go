package config

import (
	"regexp"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

var sshPattern = regexp.MustCompile(`^(git::)?(ssh://|[^@/:\s]+@[^@/:\s]+:)`)

// overSSH reports the URL of a git repository that is reached over SSH.
func overSSH(url string) bool { return sshPattern.MatchString(url) }

func (o *object) readSourceLogin(source *Source) {
	source.Username, source.Password = o.readLogin("username", "password")
	source.BearerToken = o.text("bearer_token", tags.OutsideSteps)
	source.SSHKey = o.text("ssh_key", tags.OutsideSteps)
	source.KnownHosts = o.text("known_hosts", tags.OutsideSteps)
	source.IgnoreHostKey = o.flag("insecure_ignore_host_key", false)
	source.DockerConfig = o.text("docker_config", tags.OutsideSteps)

	kinds := o.among("password", "bearer_token", "ssh_key", "docker_config")
	switch {
	case len(kinds) > 1:
		o.mistakes.Add(o.keyPos(kinds[1]), kinds[1]+" is set together with "+kinds[0], "keep one way to log in")
	case o.has("password") && overSSH(source.URL.Value):
		o.mistakes.Add(o.keyPos("password"), "a password over SSH cannot reach nested modules or Argo CD", "give an ssh_key, or use the repository's https:// URL")
	case o.has("known_hosts") && source.IgnoreHostKey:
		o.mistakes.Add(o.keyPos("insecure_ignore_host_key"), "insecure_ignore_host_key is set together with known_hosts", "remove it, so that the host's key is checked")
	}
}

// among returns those of the keys that ask for something.
func (o *object) among(keys ...string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !o.has(key) || isBlank(o.value.Get(key)) })
}

func (o *object) readSignature(source *Source) {
	const switchKey = "verify_signature"
	verify := o.flag(switchKey, o.has("signature"))
	signature := Signature{}
	o.child("signature", func(o *object) {
		signature.Issuer, signature.Identity = o.readLogin("issuer", "identity")
		signature.PublicKey = o.text("public_key", tags.OutsideSteps)
		switch {
		case o.has("public_key") && signature.Identity.Value != "":
			o.mistakes.Add(o.keyPos("public_key"), "public_key is set together with an identity", "keep the key, or issuer and identity")
		case len(o.value.Entries) > 0 && !o.has("public_key") && !o.has("issuer") && !o.has("identity"):
			o.mistakes.Add(o.pos, "the signature names no signer", "give a public_key, or an issuer and an identity")
		}
	})
	if verify {
		source.Signature = &signature
	} else if o.has("signature") {
		o.mistakes.Add(o.keyPos(switchKey), "the source has a signature, and "+switchKey+" is false", "remove one of them")
	}
}
