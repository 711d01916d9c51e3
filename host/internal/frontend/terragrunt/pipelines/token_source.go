package pipelines

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"net"
	"net/http"
)

// tokenSource is where a provider gets fresh tokens. It answers as GitHub's service does, but
// only for one audience, so the unit does not get the means to ask for any other.
type tokenSource struct{ url, bearer string }

// tokenSource starts one on the loopback interface, which lasts as long as the broker.
func (b *broker) tokenSource(use purpose) (tokenSource, error) {
	if err := b.access.Tokens.check(use); err != nil {
		return tokenSource{}, err
	}
	return b.sources.Get(use, func() (tokenSource, error) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return tokenSource{}, err
		}
		source := tokenSource{url: "http://" + listener.Addr().String() + "/token", bearer: rand.Text()}
		b.access.Secrets.Add(source.bearer)
		server := &http.Server{Handler: source.handler(b.access, use), ReadHeaderTimeout: tokenTimeout}
		context.AfterFunc(b.serving, func() { _ = server.Close() })
		b.group.Go(func() { _ = server.Serve(listener) }) // It returns an error when it is closed.
		return source, nil
	})
}

func (s tokenSource) handler(access Access, use purpose) http.HandlerFunc {
	return func(reply http.ResponseWriter, request *http.Request) {
		if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte("Bearer "+s.bearer)) != 1 {
			http.Error(reply, "terrace gives tokens only to the units that it runs", http.StatusUnauthorized)
			return
		}
		token, err := access.token(request.Context(), use)
		if err != nil {
			http.Error(reply, err.Error(), http.StatusBadGateway)
			return
		}
		reply.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(reply).Encode(tokenReply{Value: token}) // The provider reports an answer that does not come.
	}
}
