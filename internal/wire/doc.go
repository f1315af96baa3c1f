// Package wire reads and writes the protobuf bytes of Spanner's hot messages,
// without building a tree of structpb.Value for each row.
//
// Readers return views of their input and check every length, so malformed
// bytes give an error, never a panic. Writers append to a buffer. Rare
// messages use the generated code.
package wire
