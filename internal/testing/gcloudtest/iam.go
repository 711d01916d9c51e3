package gcloudtest

import (
	"encoding/base64"
	"net/http"
	"path"
	"regexp"
	"slices"
	"time"

	crm "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/iam/v1"
	"google.golang.org/api/iamcredentials/v1"
)

type account struct {
	policy *crm.Policy
	keys   []string
}

var isAccountID = regexp.MustCompile(`^[a-z][-a-z0-9]{4,28}[a-z0-9]$`).MatchString

// Email returns the address of an account in the project.
func Email(id string) string { return id + "@" + Project + ".iam.gserviceaccount.com" }

// AddAccount makes an account that works at once, with roles on the project.
func (c *Cloud) AddAccount(id string, roles ...string) {
	c.With(func(*State) {
		c.accounts[Email(id)] = &account{policy: &crm.Policy{}}
		for _, role := range roles {
			c.Policy.Bindings = append(c.Policy.Bindings, &crm.Binding{Role: role, Members: []string{"serviceAccount:" + Email(id)}})
		}
	})
}

func onAccount[Reply any](c *Cloud, serve func(*request, *account) (Reply, error)) func(*request) (Reply, error) {
	return func(r *request) (none Reply, _ error) {
		email := path.Base(r.name)
		if c.knows(email) {
			return serve(r, c.accounts[email])
		}
		// IAM denies calls about an account that is new or deleted, even to an owner.
		if _, wasCreated := c.lateAccounts[email]; wasCreated {
			return none, refuse(http.StatusForbidden, "Permission denied on resource (or it may not exist).")
		}
		return none, notFound(r.name)
	}
}

func (c *Cloud) iamRoutes() []route {
	const one = " /v1/(PROJECT/serviceAccounts/*)"
	return []route{
		on("POST /v1/PROJECT/serviceAccounts", "iam", "iam.serviceAccounts.create", c.createAccount),
		on("GET /v1/PROJECT/serviceAccounts", "iam", "iam.serviceAccounts.list", func(r *request) (found iam.ListServiceAccountsResponse, _ error) {
			emails, next := page(r, keys(c.accounts))
			for _, email := range emails {
				found.Accounts = append(found.Accounts, &iam.ServiceAccount{Email: email})
			}
			found.NextPageToken = next
			return found, nil
		}),
		on("GET"+one, "iam", "iam.serviceAccounts.get", onAccount(c, func(r *request, _ *account) (iam.ServiceAccount, error) {
			return iam.ServiceAccount{Name: r.name, Email: path.Base(r.name)}, nil
		})),
		on("DELETE"+one, "iam", "iam.serviceAccounts.delete", onAccount(c, func(r *request, _ *account) (empty, error) {
			delete(c.accounts, path.Base(r.name))
			return empty{}, nil
		})),
		on("POST"+one+":getIamPolicy", "iam", "iam.serviceAccounts.getIamPolicy", onAccount(c, func(r *request, a *account) (*crm.Policy, error) {
			return shown(a.policy, r.query("options.requestedPolicyVersion") == "3"), nil
		})),
		on("POST"+one+":setIamPolicy", "iam", "iam.serviceAccounts.setIamPolicy", onAccount(c, func(r *request, a *account) (*crm.Policy, error) {
			return a.policy, c.setPolicy(r, a.policy)
		})),
		on("POST"+one+"/keys", "iam", "iam.serviceAccountKeys.create", onAccount(c, func(r *request, _ *account) (iam.ServiceAccountKey, error) {
			return iam.ServiceAccountKey{PrivateKeyData: base64.StdEncoding.EncodeToString([]byte(c.newKey(path.Base(r.name))))}, nil
		})),
		on("GET"+one+"/keys", "iam", "iam.serviceAccountKeys.list", onAccount(c, func(r *request, a *account) (found iam.ListServiceAccountKeysResponse, _ error) {
			ids := a.keys
			if r.query("keyTypes") != "USER_MANAGED" {
				ids = append([]string{"googles-own"}, ids...)
			}
			for _, id := range ids {
				found.Keys = append(found.Keys, &iam.ServiceAccountKey{Name: r.name + "/keys/" + id})
			}
			return found, nil
		})),
		on("DELETE"+one+"/keys/*", "iam", "iam.serviceAccountKeys.delete", onAccount(c, func(r *request, a *account) (empty, error) {
			a.keys = slices.DeleteFunc(a.keys, func(id string) bool { return id == path.Base(r.URL.Path) })
			return empty{}, nil
		})),
		on("POST /v1/projects/-/serviceAccounts/(*):generateAccessToken", "iamcredentials", "iam.serviceAccounts.getAccessToken",
			onAccount(c, func(r *request, _ *account) (iamcredentials.GenerateAccessTokenResponse, error) {
				return iamcredentials.GenerateAccessTokenResponse{AccessToken: c.issue(r.name).AccessToken, ExpireTime: time.Now().Add(time.Hour).Format(time.RFC3339)}, nil
			})),
	}
}

func (c *Cloud) createAccount(r *request) (made iam.ServiceAccount, _ error) {
	asked, err := decode[iam.CreateServiceAccountRequest](r)
	switch {
	case err != nil:
		return made, err
	case !isAccountID(asked.AccountId):
		return made, invalid("the account id %q is not valid", asked.AccountId)
	case c.accounts[Email(asked.AccountId)] != nil:
		return made, exists(asked.AccountId)
	}
	made.Email = Email(asked.AccountId)
	c.accounts[made.Email], c.lateAccounts[made.Email] = &account{policy: &crm.Policy{}}, 2
	return made, nil
}
