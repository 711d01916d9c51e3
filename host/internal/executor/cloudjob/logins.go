package cloudjob

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/executor"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/sdk"
)

// A login's secrets have the Infralib agent's names. They hold no prefix, so
// all environments of an account share them.
const (
	partSource   = "source"
	partUsername = "username"
	partPassword = "password"
	// partLogin stands instead of those two for a token or an SSH login.
	partLogin = "login"
	// partUsers lists the prefixes that stored the login, so that the last one deletes it.
	partUsers = "users"
	// unknownUser stands for whoever stored a login before terrace did.
	unknownUser = "?"
)

// loginRecord is what partLogin holds.
type loginRecord struct {
	Format        int    `json:"format"`
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	BearerToken   string `json:"bearer_token,omitempty"`
	SSHKey        string `json:"ssh_key,omitempty"`
	KnownHosts    string `json:"known_hosts,omitempty"`
	IgnoreHostKey bool   `json:"ignore_host_key,omitempty"`
}

func secretName(url, part string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(url)) // It cannot fail.
	return fmt.Sprintf("entigo-infralib-source-%x-%s", hash.Sum32(), part)
}

// storeLogin puts a source's login where jobs read it.
func (r *Runner) storeLogin(ctx context.Context, login sdk.Login) error {
	users, err := usersOf(ctx, r.jobs(), login.URL)
	if err != nil {
		return err
	}
	users = slices.Compact(slices.Sorted(slices.Values(append(users, r.env.Prefix))))
	secrets := [][2]string{{partUsers, strings.Join(users, " ")}, {partSource, login.URL}}
	basic := login.BearerToken == "" && login.SSH == sdk.SSHLogin{}
	if basic {
		secrets = append(secrets, [2]string{partUsername, login.Username}, [2]string{partPassword, login.Password})
	} else {
		record, _ := json.Marshal(loginRecord{ // It cannot fail.
			format, login.Username, login.Password, login.BearerToken, login.SSH.Key, login.SSH.KnownHosts, login.SSH.IgnoreHostKey,
		})
		secrets = append(secrets, [2]string{partLogin, string(record)})
	}
	for _, secret := range secrets {
		if err := r.jobs().SetSecret(ctx, secretName(login.URL, secret[0]), secret[1]); err != nil {
			return fmt.Errorf("store the login of %s for the jobs: %w", login.URL, err)
		}
	}
	if basic {
		return r.dropSecret(ctx, secretName(login.URL, partLogin), sdk.Setup{})
	}
	return nil
}

func usersOf(ctx context.Context, secrets sdk.Secrets, url string) ([]string, error) {
	listed, err := secrets.Secret(ctx, secretName(url, partUsers))
	if errors.Is(err, sdk.ErrNotFound) {
		_, err = secrets.Secret(ctx, secretName(url, partPassword))
		if errors.Is(err, sdk.ErrNotFound) {
			return nil, nil
		}
		listed = unknownUser
	}
	return strings.Fields(listed), err
}

// DropSecrets deletes the environment's own secrets, and the logins of these
// URLs unless another environment may use them.
func (r *Runner) DropSecrets(ctx context.Context, urls []string, setup sdk.Setup) error {
	for _, url := range urls {
		if err := r.dropLogin(ctx, url, setup); err != nil {
			return err
		}
	}
	return r.dropSecret(ctx, "entigo-infralib-"+r.env.Prefix+"-wrapper-config", setup)
}

func (r *Runner) dropLogin(ctx context.Context, url string, setup sdk.Setup) error {
	users, err := usersOf(ctx, r.jobs(), url)
	if err != nil {
		return err
	}
	if len(users) == 0 {
		return nil
	}
	if others := slices.DeleteFunc(slices.Clone(users), func(user string) bool { return user == r.env.Prefix }); len(others) > 0 {
		note := "it is shared with " + strings.Join(others, ", ")
		if slices.Contains(others, unknownUser) {
			note = "the Infralib agent stored it, and other environments may use it"
		}
		return setup.Do(sdk.Operation{Verb: sdk.VerbKeep, Kind: "secrets", Name: secretName(url, "*"), Note: note}, func() error {
			if len(others) == len(users) {
				return nil
			}
			return r.jobs().SetSecret(ctx, secretName(url, partUsers), strings.Join(others, " "))
		})
	}
	for _, part := range []string{partLogin, partPassword, partUsername, partSource, partUsers} {
		if err := r.dropSecret(ctx, secretName(url, part), setup); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) dropSecret(ctx context.Context, name string, setup sdk.Setup) error {
	if _, err := r.jobs().Secret(ctx, name); errors.Is(err, sdk.ErrNotFound) {
		return nil
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "secret", Name: name}, func() error { return r.jobs().DeleteSecret(ctx, name) })
}

// readLogins leaves out a login that no run has stored yet, as for a plan of a new source.
func readLogins(ctx context.Context, secrets sdk.Secrets, urls []string) (logins []sdk.Login, missing []string, err error) {
	for _, url := range urls {
		switch login, err := readLogin(ctx, secrets, url); {
		case errors.Is(err, sdk.ErrNotFound):
			missing = append(missing, url)
		case err != nil:
			return nil, nil, fmt.Errorf("read the login of %s: %w", url, err)
		default:
			logins = append(logins, login)
		}
	}
	return logins, missing, nil
}

func readLogin(ctx context.Context, secrets sdk.Secrets, url string) (login sdk.Login, err error) {
	login.URL = url
	stored, err := secrets.Secret(ctx, secretName(url, partLogin))
	if errors.Is(err, sdk.ErrNotFound) {
		login.Username, err = secrets.Secret(ctx, secretName(url, partUsername))
		if err == nil {
			login.Password, err = secrets.Secret(ctx, secretName(url, partPassword))
		}
		return login, err
	} else if err != nil {
		return login, err
	}
	var record loginRecord
	if json.Unmarshal([]byte(stored), &record) != nil || record.Format != format {
		return login, fmt.Errorf("the secret %s is damaged, or from another version of terrace; `terrace run` stores it anew", secretName(url, partLogin))
	}
	login.Username, login.Password, login.BearerToken = record.Username, record.Password, record.BearerToken
	login.SSH = sdk.SSHLogin{Key: record.SSHKey, KnownHosts: record.KnownHosts, IgnoreHostKey: record.IgnoreHostKey}
	return login, nil
}

// storeLogins does nothing without the lease: other environments share these secrets.
func (r *Runner) storeLogins(ctx context.Context, work executor.Work) error {
	if work.Writer == nil {
		return nil
	}
	for _, login := range work.Logins {
		_, err := r.storedLogins.Get(login.URL, func() (none struct{}, err error) {
			err = work.Writer.UpdateInstallation(ctx, func(next *ledger.Installation) {
				next.Logins = slices.Compact(slices.Sorted(slices.Values(append([]string{login.URL}, next.Logins...))))
			})
			if err != nil {
				return none, err
			}
			return none, r.storeLogin(ctx, login)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
