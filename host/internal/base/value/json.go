package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
)

// ParseJSON reads JSON, keeping every digit. Its error quotes none of the input.
func ParseJSON(content []byte) (*Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return nil, errors.New("not valid JSON")
	}
	return fromJSON(decoded), nil
}

func fromJSON(decoded any) *Value {
	switch decoded := decoded.(type) {
	case string:
		return Of(decoded)
	case json.Number:
		return &Value{Kind: Number, Text: decoded.String()}
	case bool:
		return &Value{Kind: Bool, Text: strconv.FormatBool(decoded)}
	case []any:
		list := &Value{Kind: List}
		for _, item := range decoded {
			list.Items = append(list.Items, fromJSON(item))
		}
		return list
	case map[string]any:
		object := &Value{Kind: Map}
		for _, key := range slices.Sorted(maps.Keys(decoded)) {
			object.Entries = append(object.Entries, Entry{Key: key, Value: fromJSON(decoded[key])})
		}
		return object
	default:
		return &Value{}
	}
}

// JSON writes v compactly, with sorted keys and numbers as written.
func (v *Value) JSON() []byte {
	var out bytes.Buffer
	v.writeJSON(&out)
	return out.Bytes()
}

func (v *Value) writeJSON(out *bytes.Buffer) {
	switch v.Kind {
	case String, Expression:
		writeJSONString(out, v.Text)
	case Number, Bool:
		out.WriteString(v.AsText())
	case List:
		out.WriteByte('[')
		for i, item := range v.Items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.writeJSON(out)
		}
		out.WriteByte(']')
	case Map:
		out.WriteByte('{')
		for i, entry := range v.sorted() {
			if i > 0 {
				out.WriteByte(',')
			}
			writeJSONString(out, entry.Key)
			out.WriteByte(':')
			entry.Value.writeJSON(out)
		}
		out.WriteByte('}')
	default:
		out.WriteString("null")
	}
}

func writeJSONString(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Neither a string nor a buffer can fail.
	out.Truncate(out.Len() - len("\n"))
}
