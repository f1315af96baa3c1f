// Package sqltext finds out what the driver must know about SQL text, in both
// of Spanner's dialects, without parsing its expressions.
//
// [Tokens] is the lexer. It knows every way to write a literal, a quoted name,
// a comment and a hint, so a "?" or ";" inside one is never mistaken for syntax.
//
// [Parse] makes one pass over the tokens. It splits a script into statements,
// tells queries from DML, DDL and the commands that the driver runs itself,
// and ties each parameter to an argument. Whether the SQL is valid is for
// Spanner to say, so the text is sent as written, apart from placeholders.
//
// The one statement whose shape matters is INSERT ... VALUES.
// [Statement.Split] cuts it to fit Spanner's limit on parameters, and
// [Statement.Pin] makes a replay store the keys that the first attempt generated.
//
// Time and memory are linear in the text, and nothing recurses. A Script and
// everything that it refers to are read-only, so they may be cached and shared.
package sqltext
