package git

import (
	"context"
	"errors"
	"io"
	"time"
)

// longestSilence is how long a server may send nothing. One that prepares a pack sends a sign of life every five seconds.
var longestSilence = 25 * time.Second

var errSilent = errors.New("the server sent nothing for 25 seconds; check its address, and any proxy on the way")

// silenceWatch ends its context when a server has been silent for too long.
type silenceWatch struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func watchSilence(ctx context.Context) *silenceWatch {
	w := &silenceWatch{}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(longestSilence, func() { w.cancel(errSilent) })
	return w
}

func (w *silenceWatch) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// explain returns errSilent in place of the error that the silence caused.
func (w *silenceWatch) explain(err error) error {
	if err != nil && errors.Is(context.Cause(w.ctx), errSilent) {
		return errSilent
	}
	return err
}

// reader counts only the time that is spent waiting for the server.
func (w *silenceWatch) reader(from io.Reader) io.Reader { return watchedReader{from, w.timer} }

type watchedReader struct {
	from  io.Reader
	timer *time.Timer
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.timer.Reset(longestSilence)
	defer r.timer.Stop()
	return r.from.Read(p)
}
