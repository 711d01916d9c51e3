package notifytest

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is protobuf that is read without its description.
type message []field

type field struct {
	number protowire.Number
	varint uint64
	bytes  []byte
}

// parse panics on what is neither a varint nor bytes, and so fails the test.
func parse(encoded []byte) (fields message) {
	for len(encoded) > 0 {
		number, kind, length := protowire.ConsumeTag(encoded)
		f := field{number: number}
		encoded = encoded[length:]
		if kind == protowire.VarintType {
			f.varint, length = protowire.ConsumeVarint(encoded)
		} else {
			f.bytes, length = protowire.ConsumeBytes(encoded)
		}
		fields, encoded = append(fields, f), encoded[length:]
	}
	return fields
}

func (m message) texts(number protowire.Number) (texts []string) {
	for _, f := range m {
		if f.number == number {
			texts = append(texts, string(f.bytes))
		}
	}
	return texts
}

func (m message) text(number protowire.Number) string { return strings.Join(m.texts(number), "") }

func (m message) integer(number protowire.Number) int {
	for _, f := range m {
		if f.number == number {
			return int(int32(f.varint))
		}
	}
	return 0
}
