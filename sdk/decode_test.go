package sdk_test

import (
	"encoding/json"
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/sdk"
)

type common struct {
	Region string `json:"region"`
}

type target struct {
	Port uint16 `json:"port"`
}

type settings struct {
	common
	Channel string            `json:"channel_id,omitempty"`
	Retries int64             `json:"retries"`
	Ratio   float64           `json:"ratio"`
	Verify  bool              `json:"verify"`
	Headers map[string]string `json:"headers"`
	Targets []target          `json:"targets"`
	Proxy   *target           `json:"proxy"`
	Address netip.Addr        `json:"address"`
	Extra   json.RawMessage   `json:"extra"`
	Hidden  string            `json:"-"`
}

func TestDecode(t *testing.T) {
	for text, want := range map[string]settings{
		``:                     {},
		`{"region": null}`:     {},
		`{"channel_id": 1.10}`: {Channel: "1.10"},
		`{"headers": {"X-A.b": true, "n": 12345678901234567890}}`: {Headers: map[string]string{"X-A.b": "true", "n": "12345678901234567890"}},
		`{"retries": 9007199254740993, "ratio": 0.5}`:             {Retries: 9007199254740993, Ratio: 0.5},
		`{"retries": "3", "verify": "true"}`:                      {Retries: 3, Verify: true},
		`{"targets": [{"port": 1}], "proxy": {"port": 2}}`:        {Targets: []target{{1}}, Proxy: &target{2}},
		`{"address": "10.0.0.1", "extra": {"any":[1.0]}}`:         {Address: netip.MustParseAddr("10.0.0.1"), Extra: json.RawMessage(`{"any":[1.0]}`)},
	} {
		got := settings{common: common{Region: "default"}}
		want.Region = "default"
		if err := sdk.Settings(text).Decode(&got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Decode(%s) = %+v, %v", text, got, err)
		}
	}
}

func TestDecodeReportsEveryMistakeAndChangesNothing(t *testing.T) {
	var got settings
	err := sdk.Settings(`{
		"chanel_id": "x", "Region": "x", "region": "ok", "retries": "s3cret", "ratio": "NaN", "verify": 1, "address": "x",
		"headers": {"a": []}, "proxy": "s3cret", "targets": [{"port": 70000}, {"zzzzzz": 1}, {"port": 1.5}]}`).Decode(&got)
	problems, _ := errors.AsType[sdk.Problems](err)
	var lines []string
	for _, problem := range problems {
		lines = append(lines, strings.Join(problem.Path, "/")+": "+problem.Message+"; "+problem.Fix)
	}
	want := []string{
		`Region: unknown key "Region"; did you mean "region"?`,
		`address: ParseAddr("x"): unable to parse IP; `,
		`chanel_id: unknown key "chanel_id"; did you mean "channel_id"?`,
		`headers/a: must be text, not a list; `,
		`proxy: must be a map, not text; `,
		`ratio: must be a number, not text; `,
		`retries: must be a whole number, not text; `,
		`targets/0/port: is out of range; `,
		`targets/1/zzzzzz: unknown key "zzzzzz"; use one of: port`,
		`targets/2/port: must be a whole number from 0 up; `,
		`verify: must be true or false; `,
	}
	if !reflect.DeepEqual(lines, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(lines, "\n"), strings.Join(want, "\n"))
	}
	if !reflect.DeepEqual(got, settings{}) {
		t.Errorf("the target changed to %+v", got)
	}
}
