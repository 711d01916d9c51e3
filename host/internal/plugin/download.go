package plugin

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/terrace-iac/terrace/internal/protocol"
	"github.com/terrace-iac/terrace/internal/retry"
)

const (
	// largestPlugin bounds a download, and each binary in an archive.
	largestPlugin = 1 << 30
	maxRedirects  = 10
)

var errStalled = errors.New("the server stopped answering")

// read copies what is at from, up to limit bytes. report, if set, is told how
// far a download has come, and its size or -1.
func (in *Installs) read(ctx context.Context, from location, to io.Writer, limit int64, report func(done, size int64)) error {
	var done int64
	return retry.Do(ctx, func() error {
		err := in.readFrom(ctx, from, &done, to, limit, report)
		if !from.isFile() && retry.Broken(err) {
			return retry.Unanswered(err)
		}
		return err
	})
}

// readFrom makes one attempt. It skips the bytes that earlier ones have copied, which done counts.
func (in *Installs) readFrom(ctx context.Context, from location, done *int64, to io.Writer, limit int64, report func(done, size int64)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(in.options.Timeout, func() { cancel(errStalled) })
	defer stall.Stop()

	content, size, err := in.open(ctx, from)
	if err == nil {
		defer content.Close()
		skip := *done
		_, err = io.Copy(protocol.ChunkWriter(func(chunk []byte) error {
			stall.Reset(in.options.Timeout)
			known := min(skip, int64(len(chunk)))
			chunk, skip = chunk[known:], skip-known
			*done += int64(len(chunk))
			if *done > limit {
				return fmt.Errorf("it is larger than %d MiB", limit>>20)
			}
			if report != nil && !from.isFile() {
				report(*done, size)
			}
			_, err := to.Write(chunk)
			return errors.Join(err, ctx.Err())
		}), content)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	// Both of these repeat the location, and a url.Error does so with its query.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	} else if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Path == from.url.Path {
		err = failed.Err
	}
	return fmt.Errorf("read %s: %w", from, err)
}

func (in *Installs) open(ctx context.Context, from location) (content io.ReadCloser, size int64, err error) {
	if from.isFile() {
		content, err = os.Open(from.url.Path)
		return content, -1, err
	}
	transport, err := protocol.Transport(in.options.CACertificates)
	if err != nil {
		return nil, 0, err
	}
	// An archive must arrive as it was published, or its checksum fails.
	transport.DisableCompression, transport.DisableKeepAlives = true, true
	client := &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) >= maxRedirects {
			return errors.New("too many redirects")
		}
		if from.isSecure() && !(location{next.URL}).isSecure() {
			return errors.New("it redirects to plain HTTP")
		}
		return nil
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.url.String(), nil)
	if err != nil {
		return nil, 0, err
	}
	response, err := client.Do(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, 0, fmt.Errorf("%w; put the server's CA in ca-certificates/ beside the config, or name it in SSL_CERT_FILE", err)
	} else if err != nil {
		return nil, 0, err
	}
	if retry.Busy(response.StatusCode) {
		response.Body.Close()
		return nil, 0, retry.Later(&retry.StatusError{Host: request.URL.Host, Code: response.StatusCode}, retry.After(response.Header))
	}
	if response.StatusCode != http.StatusOK {
		return nil, 0, errors.Join(fmt.Errorf("the server answered %s", response.Status), response.Body.Close())
	}
	return response.Body, response.ContentLength, nil
}

// progress reports a download in plain lines: its start, and then about one a
// second, which suits a terminal and a CI log alike.
type progress struct {
	to       io.Writer
	from     location
	lastLine time.Time
	done     int64
}

func (p *progress) report(done, size int64) {
	p.done = done
	switch {
	case p.lastLine.IsZero():
		fmt.Fprintf(p.to, "downloading %s\n", p.from)
	case time.Since(p.lastLine) < time.Second:
		return
	case size > 0:
		fmt.Fprintf(p.to, "  %.1f of %.1f MB (%d%%)\n", float64(done)/1e6, float64(size)/1e6, 100*done/size)
	default:
		fmt.Fprintf(p.to, "  %.1f MB\n", float64(done)/1e6)
	}
	p.lastLine = time.Now()
}

func (p *progress) finish() {
	if p.done > 0 {
		fmt.Fprintf(p.to, "  %.1f MB, done\n", float64(p.done)/1e6)
	}
}
