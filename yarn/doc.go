// Package yarn submits and controls YARN applications, and holds what their
// masters and workers share. It speaks Hadoop's RPC itself, with no JVM.
//
// # Submitting
//
// yarnhdfs.Connect returns a [Client] of the site's cluster. [Client.Submit]
// takes an [Application], whose master is usually [Self]: this same program,
// staged once. It returns an [App], which can be waited for ([App.Wait]),
// followed ([App.Watch]) or thrown away ([App.Discard]).
//
// # Finding and controlling applications
//
// [Client.List] selects by tags, user, queue and state, and [Client.Attach] by
// id. Then come [App.Report], [App.SetPriority] and [App.Kill], or
// [Client.KillTagged]. [App.Containers] and [Client.Log] read a running
// application's output, and [Client.Nodes] describes the cluster.
//
// # Inside a container
//
// [NewSession] with no options finds the configuration and credentials that
// the submitter passed on. A worker reaches its master with
// [Session.DialMaster]. A master normally leaves its session to package
// allocator; one that speaks the protocol itself uses [Session.Call],
// [Session.LaunchContext], [Session.CallNode] and [Session.Listen].
//
// # What has no field or method here
//
// [Application.Template] and [Process.Template] take the protocol's own
// messages, and [Session.Call] calls any method by name.
//
// # Errors
//
// An exception from a daemon is an [*Error] with its Java class, which
// [errors.Is] matches against variables such as [ErrApplicationNotFound]. An
// application that did not succeed is a [*FailedError] with its last [Report].
package yarn
