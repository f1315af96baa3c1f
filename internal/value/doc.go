// Package value converts Go values to and from Spanner values.
//
// On the way in, [Bind] reduces any Go value to an [Arg], once, and gives it a
// natural [Type]. [Arg.Append] encodes it as that type, or as the one that the
// statement turns out to need. On the way out, [Scan] parses a cell straight
// into the caller's variable, and [Driver] gives the value that an any holds.
//
// One rule covers both directions: a conversion keeps the value or fails. A
// float stands for the shortest decimal that identifies it, so 0.1 fits a
// NUMERIC and a FLOAT32, and 0.1+0.2 fits neither. Errors name the two types
// and the cause but never the value, which may be a secret.
package value
