package ledger

import (
	"context"
	"io"
	"regexp"
	"time"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/sdk"
)

// All that concerns tools lies in one folder, their history too, so that one
// rule in a policy says who may change them.
const (
	toolCatalogKey     = sdk.ToolFolder + "catalog.json"
	toolKeysPrefix     = sdk.ToolFolder + "keys/"
	toolArchivesPrefix = sdk.ToolFolder + "archives/"
	toolLogsPrefix     = sdk.ToolFolder + "logs/"
	toolHistoryPrefix  = sdk.ToolFolder + "history/"
)

// Tools returns the tools' folder. Its writes need no lease.
func (l *Ledger) Tools() tools.Storage { return toolStorage{l} }

type toolStorage struct{ ledger *Ledger }

type catalogRecord struct {
	header
	tools.Catalog
}

type keyringRecord struct {
	header
	tools.Keyring
}

func (s toolStorage) Catalog(ctx context.Context) (tools.Catalog, string, error) {
	record, version, err := readRecord[catalogRecord](ctx, s.ledger, toolCatalogKey)
	if flaw := record.Check(); err == nil && flaw != nil {
		err = s.ledger.damaged(toolCatalogKey, flaw)
	}
	return record.Catalog, version, err
}

func (s toolStorage) SaveCatalog(ctx context.Context, catalog tools.Catalog, version string) error {
	_, err := writeRecord(ctx, s.ledger, toolCatalogKey, catalogRecord{current, catalog}, asRead(version))
	return err
}

func keyringKey(kind tools.Kind) string { return toolKeysPrefix + string(kind) + ".json" }

func (s toolStorage) Keyring(ctx context.Context, kind tools.Kind) (tools.Keyring, string, error) {
	record, version, err := readRecord[keyringRecord](ctx, s.ledger, keyringKey(kind))
	return record.Keyring, version, err
}

func (s toolStorage) SaveKeyring(ctx context.Context, kind tools.Kind, ring tools.Keyring, version string) error {
	_, err := writeRecord(ctx, s.ledger, keyringKey(kind), keyringRecord{current, ring}, asRead(version))
	return err
}

func (s toolStorage) NewID() string { return NewID(time.Now()) }

func (s toolStorage) Archive(download string) tools.Blob {
	return Blob{s.ledger, toolArchivesPrefix + download + ".zip"}
}

func (s toolStorage) Log(download string) tools.Blob {
	return Blob{s.ledger, toolLogsPrefix + download + ".log"}
}

func (s toolStorage) Note(ctx context.Context, change tools.Change) error {
	now := time.Now().UTC()
	entry := Entry{ID: NewID(now), Command: "tool " + string(change.Action), By: change.By, At: now, Status: event.Succeeded, Detail: change.Detail, Error: change.Error}
	if entry.Error != "" {
		entry.Status = event.Failed
	}
	return s.ledger.note(ctx, toolHistoryPrefix, entry)
}

var stateWriter = regexp.MustCompile(`"terraform_version":\s*"([0-9A-Za-z.+-]+)"`)

// StateWriter returns the version of the tool that wrote a state, or "" if that
// cannot be read. It stands at the start, so a large state costs no more.
func (l *Ledger) StateWriter(ctx context.Context, access sdk.StateAccess) string {
	state, _, err := l.bucket.Get(ctx, access.Key)
	if err != nil {
		return ""
	}
	defer state.Close()
	start, _ := io.ReadAll(io.LimitReader(state, 256))
	if match := stateWriter.FindSubmatch(start); match != nil {
		return string(match[1])
	}
	return ""
}
