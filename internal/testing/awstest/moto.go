package awstest

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/jobtest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// moto is a moto_server process.
type moto struct {
	server *jobtest.Server
	client *http.Client
	// turn lets one request in at a time, since moto guards little of its state.
	turn sync.Mutex
}

// idleMotos wait for their next test, since a new one takes seconds to import its services.
var idleMotos = make(chan *moto, 16)

// borrowMoto returns an empty moto, which no other test uses until this one ends.
func borrowMoto(t testing.TB) *moto {
	t.Helper()
	program := testkit.Program(t, "moto_server")
	var m *moto
	select {
	case m = <-idleMotos:
	default:
		m = startMoto(t, program)
	}
	t.Cleanup(m.giveBack)
	return m
}

func startMoto(t testing.TB, program string) *moto {
	t.Helper()
	env := []string{"AWS_EC2_METADATA_DISABLED=true", "MOTO_IAM_LOAD_MANAGED_POLICIES=true", "MOTO_EC2_LOAD_DEFAULT_AMIS=false"}
	server, err := jobtest.Serve(env, "Running on ", program, "-H", "127.0.0.1", "-p", "0")
	check(t, err)
	return &moto{server: server, client: &http.Client{Transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true}}}
}

// giveBack empties moto for the next test, or else stops it.
func (m *moto) giveBack() {
	answer, err := m.send(http.MethodPost, "/moto-api/reset", http.Header{}, nil)
	if err != nil || !answer.ok() {
		m.server.Stop()
		return
	}
	select {
	case idleMotos <- m:
	default:
		m.server.Stop()
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m *moto) send(method, target string, header http.Header, body []byte) (reply, error) {
	outgoing, err := http.NewRequest(method, m.server.Announced+target, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	outgoing.Header = header
	m.turn.Lock()
	defer m.turn.Unlock()
	response, err := m.client.Do(outgoing)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, content}, err
}

// signed has all that moto reads of a signature: the key, region and service.
func (c *Cloud) signed(service string) http.Header {
	return http.Header{"Authorization": {
		"AWS4-HMAC-SHA256 Credential=" + adminKey + "/20200101/" + c.Region + "/" + service + "/aws4_request, SignedHeaders=host, Signature=0",
	}}
}

var errMissing = errors.New("moto found nothing")

// ask makes a request of the gateway's own, which is neither recorded nor checked.
func (c *Cloud) ask(method, target string, header http.Header, body []byte) ([]byte, error) {
	answer, err := c.moto.send(method, target, header, body)
	if answer.status == http.StatusNotFound {
		err = fmt.Errorf("%w for %s %s: %s", errMissing, method, target, answer.body)
	} else if err == nil && !answer.ok() {
		err = fmt.Errorf("moto answered %s %s with %d: %s", method, target, answer.status, answer.body)
	}
	return answer.body, err
}

var jsonTargets = map[string]string{
	"dynamodb": "DynamoDB_20120810", "kms": "TrentService", "logs": "Logs_20140328", "secretsmanager": "secretsmanager", "ssm": "AmazonSSM",
}

func askJSON[Out, In any](c *Cloud, service, operation string, input In) (output Out, err error) {
	header := c.signed(service)
	header.Set("X-Amz-Target", jsonTargets[service]+"."+operation)
	header.Set("Content-Type", "application/x-amz-json-1.1")
	body, err := json.Marshal(input)
	if err == nil {
		body, err = c.ask(http.MethodPost, "/", header, body)
	}
	if err == nil && len(body) > 0 {
		err = json.Unmarshal(body, &output)
	}
	return output, err
}

// askQuery calls IAM or STS, and decodes the element that holds the result.
func askQuery[Out any](c *Cloud, service, operation string, form url.Values) (output Out, err error) {
	header := c.signed(service)
	header.Set("Content-Type", "application/x-www-form-urlencoded")
	body, err := c.ask(http.MethodPost, "/", header, []byte("Action="+operation+"&"+form.Encode()))
	if err != nil {
		return output, err
	}
	return element[Out](body, operation+"Result")
}

// element decodes the first XML element of a name.
func element[Out any](document []byte, name string) (output Out, err error) {
	for decoder := xml.NewDecoder(bytes.NewReader(document)); ; {
		token, err := decoder.Token()
		if err != nil {
			return output, fmt.Errorf("look for <%s>: %w", name, err)
		}
		if start, is := token.(xml.StartElement); is && start.Name.Local == name {
			err := decoder.DecodeElement(&output, &start)
			return output, err
		}
	}
}
