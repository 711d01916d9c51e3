package gcloudtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/terrace-iac/terrace/internal/testing/jobtest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// store is a fake-gcs-server process.
type store struct {
	client *storage.Service
	proxy  *httputil.ReverseProxy
	// turns maps an object to its *turn.
	turns sync.Map
}

type turn struct {
	sync.Mutex
	written time.Time
}

var errPrecondition = refuse(http.StatusPreconditionFailed, "At least one of the pre-conditions you specified did not hold.")

func startStore(t testing.TB, publicHost string) *store {
	t.Helper()
	var address string
	// It cannot choose a port, and another process may take the one that was free.
	for try := 1; address == ""; try++ {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		free.Close()
		server, err := jobtest.Serve(nil, "server started at", testkit.Program(t, "fake-gcs-server"), "-scheme", "http", "-backend", "memory",
			"-host", "127.0.0.1", "-port", fmt.Sprint(free.Addr().(*net.TCPAddr).Port), "-public-host", publicHost)
		if err == nil {
			t.Cleanup(server.Stop)
			address = free.Addr().String()
		} else if try == 3 {
			t.Fatal(err)
		}
	}
	client, err := storage.NewService(t.Context(), option.WithHTTPClient(&http.Client{}), option.WithEndpoint("http://"+address+"/storage/v1/"))
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return &store{client: client, proxy: proxy}
}

var (
	// objectPath takes the JSON API's paths, and else the XML API's, by which OpenTofu reads.
	objectPath = regexp.MustCompile(`^(?:(?:/upload)?/storage/v1/b/([^/]+)/o/?|/([^/]+)/)(.*)$`)
	nameField  = regexp.MustCompile(`"name":("(?:[^"\\]|\\.)*")`)

	objectPermissions = map[string]string{http.MethodGet: "storage.objects.get", http.MethodPost: "storage.objects.create", http.MethodDelete: "storage.objects.delete"}
)

func (c *Cloud) serveObject(w http.ResponseWriter, r *http.Request) {
	match, permission := objectPath.FindStringSubmatch(r.URL.Path), objectPermissions[r.Method]
	if match == nil || permission == "" || match[2] == "v1" || match[2] == "v2" {
		c.t.Errorf("the test project does not serve %s %s", r.Method, r.URL.Path)
		reply(w, nil, refuse(http.StatusNotImplemented, "no such method"))
		return
	}
	bucket, key := match[1]+match[2], match[3]
	if r.Method == http.MethodPost {
		key = cmp.Or(key, uploadedKey(r))
	}
	var err error
	c.With(func(*State) { _, err = c.admit(r, "storage", permission, bucket+"/objects/"+key) })
	switch {
	case err != nil:
		_, _ = io.Copy(io.Discard, r.Body)
		reply(w, nil, err)
	case r.Method == http.MethodGet, r.URL.Query().Has("generation"):
		c.store.proxy.ServeHTTP(w, r)
	default:
		answer := httptest.NewRecorder()
		err = c.store.write(answer, r, bucket, key)
		c.With(func(*State) { err = cmp.Or(err, c.takeFault(permission, true)) })
		_, _ = io.Copy(io.Discard, r.Body)
		if err != nil {
			reply(w, nil, err)
			return
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}
}

// uploadedKey looks into the first part of an upload, and leaves the body whole.
func uploadedKey(r *http.Request) (key string) {
	start, _ := io.ReadAll(io.LimitReader(r.Body, 4<<10))
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
	if match := nameField.FindSubmatch(start); match != nil {
		_ = json.Unmarshal(match[1], &key) // The pattern matches only a string.
	}
	return key
}

// write adds preconditions on deletes, and the limit of one write a second.
// OpenTofu's own objects are spared that: it relies on Google's leeway for bursts.
func (s *store) write(answer *httptest.ResponseRecorder, r *http.Request, bucket, key string) error {
	stored, _ := s.turns.LoadOrStore(bucket+"/"+key, &turn{})
	object := stored.(*turn)
	object.Lock()
	defer object.Unlock()
	var generation int64
	current, err := s.client.Objects.Get(bucket, key).Do()
	if err == nil {
		generation = current.Generation
	}
	switch expected := r.URL.Query().Get("ifGenerationMatch"); {
	case err != nil && r.Method == http.MethodDelete:
		return notFound(key)
	case expected != "" && expected != fmt.Sprint(generation):
		return errPrecondition
	case time.Since(object.written) < time.Second && !strings.Contains(key, "/terraform.tfstate/"):
		return refuse(http.StatusTooManyRequests, "The object %s exceeded the rate limit for object mutation operations", key)
	}
	s.proxy.ServeHTTP(answer, r)
	if answer.Code < http.StatusMultipleChoices {
		object.written = time.Now()
	}
	return nil
}

// Put stores an object, past every check.
func (c *Cloud) Put(bucket, key, content string) {
	c.t.Helper()
	_, err := c.store.client.Objects.Insert(bucket, &storage.Object{Name: key}).Media(strings.NewReader(content)).Do()
	check(c.t, err)
}

// Objects returns a bucket's content by key. That of programs is left empty.
func (c *Cloud) Objects(bucket string) map[string]string {
	c.t.Helper()
	listed, err := c.store.client.Objects.List(bucket).Do()
	check(c.t, err)
	objects := map[string]string{}
	for _, object := range listed.Items {
		objects[object.Name] = ""
		if object.Size > 1<<20 {
			continue
		}
		download, err := c.store.client.Objects.Get(bucket, object.Name).Generation(object.Generation).Download()
		check(c.t, err)
		content, err := io.ReadAll(download.Body)
		download.Body.Close()
		check(c.t, err)
		objects[object.Name] = string(content)
	}
	return objects
}
