package pipelines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// shortestRenewal keeps a wrong clock from making a loop of exchanges.
	shortestRenewal = time.Second
	// renewalRetry is the wait after a renewal that failed.
	renewalRetry = 30 * time.Second
)

// session is a role's credentials. It renews them when half their time is over,
// which leaves the other half for an outage to pass.
type session struct {
	role     string
	exchange func(ctx context.Context) (sdk.Credentials, error)
	warn     func(string)

	mu          sync.Mutex
	credentials *sdk.Credentials
	renewAt     time.Time
	failing     bool
}

// current renews the credentials if that is due. If it cannot, it returns the old ones for as long as they last.
func (s *session) current(ctx context.Context) (sdk.Credentials, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lasts() && (s.credentials.Expires.IsZero() || time.Now().Before(s.renewAt)) {
		return *s.credentials, nil
	}
	fresh, err := s.exchange(ctx)
	if err == nil {
		s.credentials, s.failing = &fresh, false
		s.renewAt = time.Now().Add(max(time.Until(fresh.Expires)/2, shortestRenewal))
		return fresh, nil
	}
	if ctx.Err() != nil {
		return sdk.Credentials{}, err
	}
	s.renewAt = time.Now().Add(renewalRetry)
	if !s.lasts() {
		return sdk.Credentials{}, err
	}
	if !s.failing {
		s.failing = true
		s.warn(fmt.Sprintf("the session of %s ends at %s, and could not be renewed yet: %v", s.role, s.credentials.Expires.UTC().Format(time.RFC3339), err))
	}
	return *s.credentials, nil
}

func (s *session) lasts() bool {
	return s.credentials != nil && (s.credentials.Expires.IsZero() || time.Now().Before(s.credentials.Expires))
}

// keepRenewed renews the credentials, and so the plugin's files, until ctx ends. Call current first.
func (s *session) keepRenewed(ctx context.Context) {
	for {
		s.mu.Lock()
		forever, wait := s.credentials.Expires.IsZero(), time.Until(s.renewAt)
		s.mu.Unlock()
		if forever {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			_, _ = s.current(ctx) // It has warned, and OpenTofu reports credentials that ran out.
		}
	}
}

// assume returns the session of an aws_oidc block, which all units with the same role share.
func (p *Project) assume(ctx context.Context, auth *Authentication, access Access) (*session, sdk.Credentials, error) {
	if err := access.Tokens.check(purposeOf(auth)); err != nil {
		return nil, sdk.Credentials{}, err
	}
	plugin, err := p.rolePlugin(ctx, access)
	if err != nil {
		return nil, sdk.Credentials{}, err
	}
	role := auth.identity(p.Apply)
	request := sdk.RoleRequest{
		Role: role.Value, Region: auth.AWS.Region.Value, Duration: time.Duration(auth.AWS.Seconds.Value) * time.Second, Session: p.request.Trigger.Session,
	}
	shared, err := p.signIn.sessions.Get(request, func() (*session, error) {
		// Close removes this folder, and so does the next command after a kill.
		dir, err := os.MkdirTemp(p.WorkDir, "session-")
		request.Dir = dir
		return &session{warn: access.Warn, role: role.Value, exchange: func(ctx context.Context) (sdk.Credentials, error) {
			return access.exchange(ctx, plugin.Roles, request, purposeOf(auth))
		}}, err
	})
	if err != nil {
		return nil, sdk.Credentials{}, err
	}
	credentials, err := shared.current(ctx)
	if err != nil {
		return nil, sdk.Credentials{}, diag.Errorf(*role.From, "", "cannot authenticate: %v", err)
	}
	return shared, credentials, checkAccount(auth.AWS, credentials.Env[plugin.SignIn.AccountVariable])
}

func (a Access) exchange(ctx context.Context, roles sdk.Roles, request sdk.RoleRequest, use purpose) (credentials sdk.Credentials, err error) {
	request.Token, err = a.token(ctx, use)
	if err != nil {
		return credentials, err
	}
	credentials, err = roles.AssumeRole(ctx, request)
	a.Secrets.Add(slices.Collect(maps.Values(credentials.SecretEnv))...)
	if errors.Is(err, sdk.ErrDenied) {
		return credentials, fmt.Errorf("%w%s", err, describeToken(request.Token))
	}
	return credentials, err
}

func checkAccount(oidc *AWSOIDC, got string) error {
	if got == oidc.Account.Value {
		return nil
	}
	return diag.Errorf(*oidc.Account.From, "use credentials of that account, or correct account_id",
		"account_id is %s, but the credentials are for %s", oidc.Account.Value, cmp.Or(got, "an account that the "+OIDCPlugin()+" plugin does not name"))
}
