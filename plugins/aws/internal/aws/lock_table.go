package aws

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

var errTableBusy = errors.New("the lock table is still being created or deleted")

func tableIsBusy(err error) bool { return errors.Is(err, errTableBusy) }

// lockTableStatus is empty for a missing table.
func (e *environment) lockTableStatus(ctx context.Context) (dbtypes.TableStatus, error) {
	described, err := e.dynamodb.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: new(e.lockTable())})
	if err != nil {
		return "", e.explain(unless(err, noResource), "dynamodb:DescribeTable", e.lockTableARN())
	}
	return described.Table.TableStatus, nil
}

func (e *environment) lockTableIsReady(ctx context.Context) (bool, error) {
	status, err := e.lockTableStatus(ctx)
	return status != "" && !inPassage(status), err
}

func inPassage(status dbtypes.TableStatus) bool {
	return status == dbtypes.TableStatusCreating || status == dbtypes.TableStatusDeleting
}

// lockTableExists waits out a creation or deletion that is under way.
func (e *environment) lockTableExists(ctx context.Context) (exists bool, err error) {
	err = settle.Retry(ctx, tableIsBusy, func() error {
		status, err := e.lockTableStatus(ctx)
		exists = status != ""
		if inPassage(status) {
			return fmt.Errorf("%s: %w", e.lockTable(), errTableBusy)
		}
		return err
	})
	return exists, err
}

func (e *environment) prepareLockTable(ctx context.Context, setup sdk.Setup) error {
	exists, err := e.lockTableExists(ctx)
	if err != nil {
		return err
	}
	if exists {
		return nil
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "lock table", Name: e.lockTable()}, func() error {
		_, err := e.dynamodb.CreateTable(ctx, &dynamodb.CreateTableInput{
			TableName:            new(e.lockTable()),
			BillingMode:          dbtypes.BillingModePayPerRequest,
			AttributeDefinitions: []dbtypes.AttributeDefinition{{AttributeName: new("LockID"), AttributeType: dbtypes.ScalarAttributeTypeS}},
			KeySchema:            []dbtypes.KeySchemaElement{{AttributeName: new("LockID"), KeyType: dbtypes.KeyTypeHash}},
			Tags:                 []dbtypes.Tag{{Key: new(creatorKey), Value: new(creatorValue)}},
		})
		if unless(err, "ResourceInUseException") != nil {
			return e.explain(err, "dynamodb:CreateTable", e.lockTableARN())
		}
		return settle.Retry(ctx, tableIsBusy, func() error {
			ready, err := e.lockTableIsReady(ctx)
			if err != nil {
				return err
			}
			if ready {
				return nil
			}
			return fmt.Errorf("%s: %w", e.lockTable(), errTableBusy)
		})
	})
}

func (e *environment) removeLockTable(ctx context.Context, withBucket bool, setup sdk.Setup) error {
	exists, err := e.lockTableExists(ctx)
	if err != nil {
		return err
	}
	if !exists {
		return nil
	}
	if !withBucket {
		setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: "lock table", Name: e.lockTable(), Note: "it guards the states in the bucket, and goes with --delete-bucket"})
		return nil
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "lock table", Name: e.lockTable()}, func() error {
		_, err := e.dynamodb.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: new(e.lockTable())})
		return e.explain(unless(err, noResource), "dynamodb:DeleteTable", e.lockTableARN())
	})
}
