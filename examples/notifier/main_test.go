package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func TestConformance(t *testing.T) {
	var mu sync.Mutex
	var posts []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		mu.Lock()
		defer mu.Unlock()
		posts = append(posts, string(body))
	}))
	defer server.Close()

	plugintest.Notifier(t, plugin, fmt.Appendf(nil, `{"webhook_url": %q}`, server.URL), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(posts)
	})
}
