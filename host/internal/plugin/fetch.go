package plugin

import (
	"context"
	"io"
)

// Fetch copies what is at a URL or a path as it would a plugin: with the
// config's certificates, a limit and progress. It returns the place without any credentials.
func (in *Installs) Fetch(ctx context.Context, from string, to io.Writer, limit int64, lines io.Writer) (origin string, err error) {
	at, err := parseLocation(from)
	if err != nil {
		return "", err
	}
	meter := &progress{to: lines, from: at}
	err = in.read(ctx, at, to, limit, meter.report)
	if err == nil {
		meter.finish()
	}
	return at.String(), err
}
