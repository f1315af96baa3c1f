package spandreltest

import (
	"crypto/sha256"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// translate returns a client's request as the emulator needs it: with its
// session and transaction id, and nothing that concerns multiplexed sessions.
func (t *transaction) translate(request proto.Message) proto.Message {
	request = without(request, "precommit_token", "mutation_key")
	m := request.ProtoReflect()
	m.Set(m.Descriptor().Fields().ByName("session"), protoreflect.ValueOfString(t.emulatorSession))

	var options *spannerpb.TransactionOptions
	switch r := request.(type) {
	case *spannerpb.BeginTransactionRequest:
		options = r.GetOptions()
	case *spannerpb.CommitRequest:
		if t.id != nil {
			r.Transaction = &spannerpb.CommitRequest_TransactionId{TransactionId: t.emulatorID}
		}
	case statement:
		if options = r.GetTransaction().GetBegin(); r.GetTransaction().GetId() != nil {
			r.GetTransaction().Selector = &spannerpb.TransactionSelector_Id{Id: t.emulatorID}
		}
	}
	if rw := options.GetReadWrite(); rw != nil {
		rw.MultiplexedSessionPreviousTransactionId = nil
	}
	return request
}

// adopt notes the emulator's id for t, if the reply has it, and puts the
// proxy's id in its place.
func (t *transaction) adopt(reply proto.Message) {
	var begun *spannerpb.Transaction
	switch r := reply.(type) {
	case *spannerpb.Transaction:
		begun = r
	case *spannerpb.PartitionResponse:
		begun = r.GetTransaction()
	case *spannerpb.ResultSet:
		begun = r.GetMetadata().GetTransaction()
	case *spannerpb.PartialResultSet:
		begun = r.GetMetadata().GetTransaction()
	case *spannerpb.ExecuteBatchDmlResponse:
		for _, set := range r.GetResultSets() {
			t.adopt(set)
		}
	}
	if len(begun.GetId()) > 0 {
		t.emulatorID, begun.Id = begun.Id, t.id
	}
}

// without returns a copy of m that lacks the named fields.
func without(m proto.Message, fields ...protoreflect.Name) proto.Message {
	copied := proto.Clone(m).ProtoReflect()
	for _, name := range fields {
		if field := copied.Descriptor().Fields().ByName(name); field != nil {
			copied.Clear(field)
		}
	}
	return copied.Interface()
}

// A fingerprint tells whether a request is the same as an earlier one.
type fingerprint [sha256.Size]byte

func fingerprintOf(m proto.Message, ignored ...protoreflect.Name) fingerprint {
	b, _ := proto.MarshalOptions{Deterministic: true}.Marshal(without(m, ignored...)) // it has just been decoded
	return sha256.Sum256(b)
}
