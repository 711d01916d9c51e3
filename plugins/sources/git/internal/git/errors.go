package git

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/sdk"
)

// refused says that the server turned down the credentials that were sent.
func (r *remote) refused(err error) bool {
	return r.auth != nil && (errors.Is(err, transport.ErrAuthenticationRequired) || strings.Contains(err.Error(), "ssh: handshake failed"))
}

func isUnreachable(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, errSilent)
}

// isRateLimited tells an answer after which a further request would do harm.
func isRateLimited(err error) bool {
	unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err)
	if !ok {
		return false
	}
	reply, replied := errors.AsType[*githttp.Err](unexpected.Err)
	return replied && reply.StatusCode() == http.StatusTooManyRequests
}

// explain never returns sdk.ErrNotFound, which would read as a missing module,
// nor the body of a reply, which may echo the request.
func (r *remote) explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	reply, replied := errors.AsType[*githttp.Err](err)
	hostKey, badHostKey := errors.AsType[*knownhosts.KeyError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	login, _ := r.auth.(sshAuth)
	_, bearer := r.auth.(*githttp.TokenAuth)
	refused := errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed)
	switch {
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return fmt.Errorf("%s: the server has no such repository; check the URL, and the credentials if it is private", r.address)
	case errors.Is(err, transport.ErrAuthenticationRequired) && r.auth == nil:
		return fmt.Errorf("%w: %s asks for credentials; give it a username and password", sdk.ErrDenied, r.address)
	case refused && bearer:
		return fmt.Errorf("%w: %s refused access; check the bearer token, or give it as a password", sdk.ErrDenied, r.address)
	case refused:
		return fmt.Errorf("%w: %s refused access; check the username and password", sdk.ErrDenied, r.address)
	case badHostKey && len(hostKey.Want) == 0:
		return fmt.Errorf("%s: the host's key is not in known_hosts; check it, and add it there", r.address)
	case badHostKey && login.knownHosts != nil:
		return fmt.Errorf("%s: the host's key differs from the one on line %d of known_hosts", r.address, hostKey.Want[0].Line)
	case strings.Contains(err.Error(), "known_hosts file"):
		return fmt.Errorf("%s: there is no known_hosts to check the host's key against; give the source one, or add the host to ~/.ssh/known_hosts", r.address)
	case badHostKey:
		return fmt.Errorf("%s: the host's key differs from the one at %s:%d", r.address, hostKey.Want[0].Filename, hostKey.Want[0].Line)
	case strings.Contains(err.Error(), "unable to authenticate") && login.key != nil:
		return fmt.Errorf("%w: %s did not accept the key; add its public half there, with the rights that it needs", sdk.ErrDenied, r.address)
	case strings.Contains(err.Error(), "unable to authenticate"):
		return fmt.Errorf("%w: %s accepted no key; add one to the SSH agent or to ~/.ssh, name it with IdentityFile in ~/.ssh/config, or give it as ssh_key", sdk.ErrDenied, r.address)
	case untrusted:
		return fmt.Errorf("%s: %w; put the server's CA in ca-certificates/", r.address, err)
	case replied && retry.Busy(reply.StatusCode()):
		busy := &retry.StatusError{Host: r.address.plain, Code: reply.StatusCode()}
		return retry.Later(fmt.Errorf("%w: %w", busy, sdk.ErrTryAgain), retry.After(reply.Response.Header))
	case retry.Broken(err):
		return retry.Unanswered(fmt.Errorf("%s: %w: %w", r.address, err, sdk.ErrTryAgain))
	}
	return fmt.Errorf("%s: %w", r.address, err)
}
