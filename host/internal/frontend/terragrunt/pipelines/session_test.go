package pipelines

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

func TestASessionIsRenewedInTimeAndOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var mu sync.Mutex
		var renewed []time.Duration
		var warnings []string
		s := &session{role: "a-role", warn: func(text string) {
			mu.Lock()
			defer mu.Unlock()
			warnings = append(warnings, text)
		}}
		s.exchange = func(context.Context) (sdk.Credentials, error) {
			mu.Lock()
			defer mu.Unlock()
			now := time.Since(began)
			if now >= 55*time.Minute && now < 80*time.Minute || now > 2*time.Hour {
				return sdk.Credentials{}, errors.New("an outage")
			}
			renewed = append(renewed, now)
			return sdk.Credentials{Expires: time.Now().Add(time.Hour)}, nil
		}
		_, err := s.current(t.Context())
		expect.OK(t, err)
		go s.keepRenewed(t.Context())

		for range 120 {
			time.Sleep(time.Minute)
			synctest.Wait()
			credentials, err := s.current(t.Context())
			if err != nil || time.Until(credentials.Expires) < 10*time.Minute {
				t.Fatalf("after %s the credentials last until %s: %v", time.Since(began), credentials.Expires, err)
			}
		}
		mu.Lock()
		expect.Equal(t, "the renewals", renewed, []time.Duration{0, 30 * time.Minute, 80 * time.Minute, 110 * time.Minute})
		expect.Equal(t, "the warnings", len(warnings), 1)
		expect.Text(t, "the warning", warnings[0], "a-role", "an outage")
		mu.Unlock()

		time.Sleep(time.Hour)
		_, err = s.current(t.Context())
		expect.Error(t, err, "an outage")
	})
}
