package gcloudtest

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/secretmanager/v1"
)

const secretsPath = "projects/" + Project + "/secrets/"

type secret struct {
	*secretmanager.Secret
	// versions are in base64.
	versions []string
}

var isSecretID = regexp.MustCompile(`^[\w-]{1,255}$`).MatchString

// AddSecret makes a secret without labels, which has these versions. An empty one is destroyed.
func (c *Cloud) AddSecret(id string, values ...string) {
	added := &secret{Secret: &secretmanager.Secret{Name: secretsPath + id}}
	for _, value := range values {
		added.versions = append(added.versions, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	c.With(func(*State) { c.secrets[added.Name] = added })
}

func (c *Cloud) secretRoutes() []route {
	const api, one = "secretmanager", " /v1/(PROJECT/secrets/*)"
	get := getter(c.secrets)
	return []route{
		on("GET"+one, api, "secretmanager.secrets.get", get),
		on("POST /v1/PROJECT/secrets", api, "secretmanager.secrets.create", c.createSecret),
		on("DELETE"+one, api, "secretmanager.secrets.delete", func(r *request) (empty, error) {
			_, err := get(r)
			delete(c.secrets, r.name)
			return empty{}, err
		}),
		on("GET /v1/PROJECT/secrets", api, "secretmanager.secrets.list", func(r *request) (found secretmanager.ListSecretsResponse, _ error) {
			label, value, _ := strings.Cut(strings.TrimPrefix(r.query("filter"), "labels."), "=")
			listed, next := page(r, slices.DeleteFunc(below(c.secrets, ""), func(s *secret) bool { return s.Labels[label] != value }))
			for _, s := range listed {
				found.Secrets = append(found.Secrets, s.Secret)
			}
			found.NextPageToken = next
			return found, nil
		}),
		on("POST"+one+":addVersion", api, "secretmanager.versions.add", func(r *request) (empty, error) {
			asked, err := decode[secretmanager.AddSecretVersionRequest](r)
			if err != nil || asked.Payload.Data == "" || len(asked.Payload.Data) > base64.StdEncoding.EncodedLen(64<<10) {
				return empty{}, invalid("the payload must have 1 to 65536 bytes")
			}
			found, err := get(r)
			if err == nil {
				found.versions = append(found.versions, asked.Payload.Data)
			}
			return empty{}, err
		}),
		on("GET"+one+"/versions/latest:access", api, "secretmanager.versions.access", func(r *request) (*secretmanager.AccessSecretVersionResponse, error) {
			found, err := get(r)
			if err != nil || len(found.versions) == 0 {
				return nil, notFound(r.name + " or its version")
			}
			if found.versions[len(found.versions)-1] == "" {
				return nil, &apiError{Code: http.StatusBadRequest, Message: "the version is in DESTROYED state", Status: "FAILED_PRECONDITION"}
			}
			return &secretmanager.AccessSecretVersionResponse{Payload: &secretmanager.SecretPayload{Data: found.versions[len(found.versions)-1]}}, nil
		}),
	}
}

func (c *Cloud) createSecret(r *request) (*secretmanager.Secret, error) {
	made, err := decode[secretmanager.Secret](r)
	if err != nil || made.Replication == nil || !isSecretID(r.query("secretId")) {
		return nil, invalid("a secret needs a valid id and a replication")
	}
	made.Name = secretsPath + r.query("secretId")
	if c.secrets[made.Name] != nil {
		return nil, exists(made.Name)
	}
	c.secrets[made.Name] = &secret{Secret: made}
	return made, nil
}
