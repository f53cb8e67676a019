// Package yarnpb holds the messages of YARN's three RPC protocols: client, master and container management.
//
// Most programs never import it. It is there for what the typed API does not cover.
//
// # Setting a field that has no option
//
// A submission accepts an [ApplicationSubmissionContext] and a process a [ContainerLaunchContext] as a template.
// Both messages have every field of Hadoop 3.4.
//
// # Calling a method by name
//
// A session can send any request here and decode its response. Each request's comment names its method.
//
// # Reading messages
//
// A message has Hadoop's name without the suffix "Proto". Numbers, types and defaults are Hadoop's, so the two are the
// same on the wire; fields that are not declared here survive as unknown fields. Use the Get methods, which accept nil and
// apply defaults. A newer cluster may send enum values that have no constant here.
//
// Printing a message prints all of it, including the passwords of any [Token] inside.
package yarnpb

//go:generate go -C ../tools run ./protogen
