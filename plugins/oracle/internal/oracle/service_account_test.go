package oracle

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/oracletest"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

func TestTheServiceAccountOnlyReadsTools(t *testing.T) {
	const catalog = sdk.ToolFolder + "catalog.json"
	cloud, ctx := newTenancy(t), t.Context()
	write := func(as sdk.Bucket, key string) error {
		_, err := as.Put(ctx, key, strings.NewReader("{}"), sdk.Condition{})
		return err
	}
	admin := cloud.open("dev")
	expect.OK(t, admin.Prepare(ctx, sdk.Setup{}))
	expect.OK(t, write(admin, catalog))
	_, err := admin.SetServiceAccount(ctx, sdk.ServiceAccountSpec{Trust: oracletest.MachineGroup}, sdk.Setup{})
	expect.OK(t, err)

	ci := cloud.openWith("dev", settings{Auth: oci.InstancePrincipal})
	_, err = ci.Stat(ctx, catalog)
	expect.OK(t, err)
	expect.OK(t, write(ci, "state.yaml"))
	refused(t, write(ci, catalog), sdk.ErrDenied, catalog)
	_ = ci.Delete(ctx, catalog, sdk.Condition{}) // Oracle answers a denial as it does a missing object.
	_, err = admin.Stat(ctx, catalog)
	expect.OK(t, err)
}
