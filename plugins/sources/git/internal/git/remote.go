package git

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	gitfile "github.com/go-git/go-git/v5/plumbing/transport/file"
	gitdaemon "github.com/go-git/go-git/v5/plumbing/transport/git"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"

	"github.com/terrace-iac/terrace/internal/protocol"
	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/plugins/internal/spool"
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
		auth, err := newSSHAuth(where, config.SSH)
		return &remote{where, gitssh.DefaultClient, auth}, err
	case "file":
		return &remote{address: where, transport: gitfile.DefaultClient}, nil
	case "git":
		return &remote{address: where, transport: gitdaemon.DefaultClient}, nil
	}
	trusting, err := protocol.Transport(config.CACertificates)
	if err != nil {
		return nil, sdk.Problems{{Path: []string{"ca_file"}, Message: err.Error(), Fix: "name a file that starts with -----BEGIN CERTIFICATE-----"}}
	}
	trusting.TLSClientConfig.InsecureSkipVerify = config.Insecure
	server := &remote{address: where, transport: githttp.NewClient(&http.Client{Transport: trusting})}
	// go-git drops either on a redirect to another host or port.
	if config.BearerToken != "" {
		server.auth = &githttp.TokenAuth{Token: config.BearerToken}
	} else if where.username != "" || where.password != "" {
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

// connect starts a conversation that can fetch.
func (r *remote) connect(ctx context.Context) (*session, error) {
	upload, advertised, err := listRefs(ctx, r, r.transport.NewUploadPackSession)
	if err != nil {
		return nil, err
	}
	return &session{remote: r, upload: upload, refs: refsOf(advertised), capabilities: advertised.Capabilities}, nil
}

// opener starts a session that fetches, or one that pushes.
type opener[S transport.Session] func(*transport.Endpoint, transport.AuthMethod) (S, error)

// listRefs tries the URL as written, and then its other spelling.
func listRefs[S transport.Session](ctx context.Context, r *remote, open opener[S]) (S, *packp.AdvRefs, error) {
	opened, advertised, err := listRefsAt(ctx, r.address.plain, r.auth, open)
	if err != nil && ctx.Err() == nil && !r.refused(err) && !isUnreachable(err) && !isRateLimited(err) {
		other, otherRefs, otherErr := listRefsAt(ctx, otherSpelling(r.address.plain), r.auth, open)
		if otherErr == nil || r.refused(otherErr) || errors.Is(otherErr, transport.ErrAuthenticationRequired) {
			opened, advertised, err = other, otherRefs, otherErr
		}
	}
	return opened, advertised, r.explain(ctx, err)
}

// answersWithSuffix says whether the server has the repository under its name with .git added.
func (r *remote) answersWithSuffix(ctx context.Context) (answers bool, err error) {
	err = retry.Do(ctx, func() error {
		opened, _, err := listRefsAt(ctx, r.address.plain+dotGit, r.auth, r.transport.NewUploadPackSession)
		answers = err == nil
		if answers {
			_ = opened.Close()
			return nil
		}
		explained := r.explain(ctx, err)
		if ctx.Err() != nil || isUnreachable(err) || errors.Is(explained, sdk.ErrTryAgain) {
			return explained
		}
		return nil // Servers refuse a name that they lack in many ways.
	})
	return answers, err
}

// listRefsAt gives up on a server that does not list its refs in time.
func listRefsAt[S transport.Session](ctx context.Context, url string, auth transport.AuthMethod, open opener[S]) (S, *packp.AdvRefs, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, longestSilence, errSilent)
	defer cancel()
	// go-git dials and reads without a context, except over HTTP.
	greeted := make(chan greeting[S])
	go func() {
		got := askForRefs(ctx, url, auth, open)
		select {
		case greeted <- got:
		case <-ctx.Done():
			if got.err == nil {
				_ = got.session.Close()
			}
		}
	}()
	var got greeting[S]
	select {
	case got = <-greeted:
	case <-ctx.Done():
		got.err = ctx.Err()
	}
	if got.err != nil && ctx.Err() != nil {
		got.err = context.Cause(ctx)
	}
	return got.session, got.refs, got.err
}

// greeting is an open session and the server's refs, or why there are none.
type greeting[S transport.Session] struct {
	session S
	refs    *packp.AdvRefs
	err     error
}

func askForRefs[S transport.Session](ctx context.Context, url string, auth transport.AuthMethod, open opener[S]) greeting[S] {
	endpoint, err := transport.NewEndpoint(url)
	if err != nil {
		return greeting[S]{err: err}
	}
	opened, err := open(endpoint, auth)
	if err != nil {
		return greeting[S]{err: err}
	}
	advertised, err := opened.AdvertisedReferencesContext(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		advertised, err = packp.NewAdvRefs(), nil
	}
	if err != nil {
		_ = opened.Close()
	}
	return greeting[S]{opened, advertised, err}
}

func refsOf(advertised *packp.AdvRefs) refs {
	found := refs{byName: map[plumbing.ReferenceName]plumbing.Hash{}}
	if advertised.Head != nil {
		found.head = *advertised.Head
	}
	for name, hash := range advertised.References {
		found.byName[plumbing.ReferenceName(name)] = hash
	}
	for _, symbolic := range advertised.Capabilities.Get(capability.SymRef) {
		if branch, isHead := strings.CutPrefix(symbolic, "HEAD:refs/heads/"); isHead {
			found.headBranch = branch
		}
	}
	return found
}

func (s *session) close() { _ = s.upload.Close() }

func (s *session) fetch(ctx context.Context, store *objects, wants, haves []plumbing.Hash) error {
	request := packp.NewUploadPackRequestFromCapabilities(s.capabilities)
	request.Wants, request.Haves = wants, haves
	return s.download(ctx, store, request)
}

// fetchTip takes one commit, without its history if the server can leave that out.
func (s *session) fetchTip(ctx context.Context, store *objects, tip plumbing.Hash) error {
	request := packp.NewUploadPackRequestFromCapabilities(s.capabilities)
	request.Wants = []plumbing.Hash{tip}
	if s.capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return err
		}
	}
	return s.download(ctx, store, request)
}

func (s *session) download(ctx context.Context, store *objects, request *packp.UploadPackRequest) error {
	if s.remote.address.needsMultiACK() {
		// The server insists on it, and with no haves it changes nothing.
		if err := request.Capabilities.Set(capability.MultiACKDetailed); err != nil {
			return err
		}
	}
	watch := watchSilence(ctx)
	defer watch.stop()
	response, err := s.upload.UploadPack(watch.ctx, request)
	if err != nil {
		return s.remote.explain(ctx, watch.explain(err))
	}
	defer response.Close()
	pack := spool.Beating(ctx, watch.reader(response))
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
	err = watch.explain(err)
	defer keepBeating(ctx)() // Closing indexes the pack.
	if closeErr := writer.Close(); err == nil {
		err = closeErr
	}
	return s.remote.explain(ctx, err)
}
