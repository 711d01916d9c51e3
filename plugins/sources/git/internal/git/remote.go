package git

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	gitdaemon "github.com/go-git/go-git/v5/plumbing/transport/git"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/terrace-iac/terrace/internal/protocol"
	"github.com/terrace-iac/terrace/sdk"
)

// remote speaks to a server below go-git's Fetch, which fails on a detached
// HEAD and takes its transports and capabilities from global variables.
type remote struct {
	address   address
	transport transport.Transport
	auth      transport.AuthMethod
}

func newRemote(where address, config sdk.SourceConfig) (*remote, error) {
	switch where.scheme {
	case "ssh":
		return &remote{where, gitssh.DefaultClient, sshAuth{where.username, where.password}}, nil
	case "git":
		return &remote{address: where, transport: gitdaemon.DefaultClient}, nil
	}
	trusting, err := protocol.Transport(config.CACertificates)
	if err != nil {
		return nil, sdk.Problems{{Path: []string{"ca_file"}, Message: err.Error(), Fix: "name a file that starts with -----BEGIN CERTIFICATE-----"}}
	}
	trusting.TLSClientConfig.InsecureSkipVerify = config.Insecure
	server := &remote{address: where, transport: githttp.NewClient(&http.Client{Transport: trusting})}
	if where.username != "" || where.password != "" {
		// go-git drops these on a redirect to another host or port.
		server.auth = &githttp.BasicAuth{Username: where.username, Password: where.password}
	}
	return server, nil
}

// session is one conversation with the server, which starts with its refs.
type session struct {
	remote       *remote
	upload       transport.UploadPackSession
	refs         refs
	capabilities *capability.List
}

// connect tries the URL as written, and then its other spelling.
func (r *remote) connect(ctx context.Context) (*session, error) {
	opened, err := r.connectTo(ctx, r.address.plain)
	if err != nil && ctx.Err() == nil && !r.refused(err) && !isUnreachable(err) {
		other, otherErr := r.connectTo(ctx, otherSpelling(r.address.plain))
		if otherErr == nil || r.refused(otherErr) || errors.Is(otherErr, transport.ErrAuthenticationRequired) {
			opened, err = other, otherErr
		}
	}
	return opened, r.explain(ctx, err)
}

func (r *remote) connectTo(ctx context.Context, url string) (*session, error) {
	endpoint, err := transport.NewEndpoint(url)
	if err != nil {
		return nil, err
	}
	upload, err := r.dial(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	opened := &session{remote: r, upload: upload, refs: refs{byName: map[plumbing.ReferenceName]plumbing.Hash{}}}
	advertised, err := upload.AdvertisedReferencesContext(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return opened, nil
	}
	if err != nil {
		opened.close()
		return nil, err
	}
	opened.capabilities = advertised.Capabilities
	if advertised.Head != nil {
		opened.refs.head = *advertised.Head
	}
	for name, hash := range advertised.References {
		if name := plumbing.ReferenceName(name); name.IsBranch() || name.IsTag() {
			opened.refs.byName[name] = hash
		}
	}
	return opened, nil
}

// dial makes cancellable what go-git does without a context.
func (r *remote) dial(ctx context.Context, endpoint *transport.Endpoint) (transport.UploadPackSession, error) {
	var upload transport.UploadPackSession
	dialled := make(chan error)
	go func() {
		var err error
		upload, err = r.transport.NewUploadPackSession(endpoint, r.auth)
		select {
		case dialled <- err:
		case <-ctx.Done():
			if err == nil {
				_ = upload.Close()
			}
		}
	}()
	select {
	case err := <-dialled:
		return upload, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *session) close() { _ = s.upload.Close() }

func (s *session) fetch(ctx context.Context, store *objects, wants, haves []plumbing.Hash) error {
	request := packp.NewUploadPackRequestFromCapabilities(s.capabilities)
	request.Wants, request.Haves = wants, haves
	if s.remote.address.isAzure() {
		// The server insists on it, and with no haves it changes nothing.
		if err := request.Capabilities.Set(capability.MultiACKDetailed); err != nil {
			return err
		}
	}
	response, err := s.upload.UploadPack(ctx, request)
	if err != nil {
		return s.remote.explain(ctx, err)
	}
	defer response.Close()
	var pack io.Reader = beatingReader{response, func() { sdk.Heartbeat(ctx) }}
	if request.Capabilities.Supports(capability.Sideband64k) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, pack)
	} else if request.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband, pack)
	}
	writer, err := store.storage.PackfileWriter()
	if err != nil {
		return &damage{message: err.Error()}
	}
	_, err = io.Copy(writer, pack)
	defer keepBeating(ctx)() // Closing indexes the pack.
	if closeErr := writer.Close(); err == nil {
		err = closeErr
	}
	return s.remote.explain(ctx, err)
}

// refused says that the server turned down the credentials that were sent.
func (r *remote) refused(err error) bool {
	return r.auth != nil && (errors.Is(err, transport.ErrAuthenticationRequired) || strings.Contains(err.Error(), "ssh: handshake failed"))
}

func isUnreachable(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network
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
	switch {
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return fmt.Errorf("%s: the server has no such repository; check the URL, and the credentials if it is private", r.address)
	case errors.Is(err, transport.ErrAuthenticationRequired) && r.auth == nil:
		return fmt.Errorf("%w: %s asks for credentials; give the source a username and password", sdk.ErrDenied, r.address)
	case errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed):
		return fmt.Errorf("%w: %s refused access; check the username and password", sdk.ErrDenied, r.address)
	case badHostKey && len(hostKey.Want) == 0:
		return fmt.Errorf("%s: the host's key is not in known_hosts; check it, and add it there", r.address)
	case badHostKey:
		return fmt.Errorf("%s: the host's key differs from the one at %s:%d", r.address, hostKey.Want[0].Filename, hostKey.Want[0].Line)
	case strings.Contains(err.Error(), "unable to authenticate"):
		return fmt.Errorf("%w: %s accepted no key; add one to the SSH agent or to ~/.ssh", sdk.ErrDenied, r.address)
	case untrusted:
		return fmt.Errorf("%s: %w; put the server's CA in ca-certificates/", r.address, err)
	case replied && (reply.StatusCode() == http.StatusTooManyRequests || reply.StatusCode() >= http.StatusInternalServerError),
		errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("fetch %s: %w: %w", r.address, err, sdk.ErrTryAgain)
	}
	return fmt.Errorf("fetch %s: %w", r.address, err)
}
