// Package allocator is the ApplicationMaster's side of YARN. You say how many workers you want and where their data
// is; it asks, launches, hands back surplus, replaces losses and rides out failovers.
//
// # Running a master
//
// Call [Run] in the program that [yarn.Application.Master] starts. It registers, calls your function with a [Master],
// and unregisters according to what that returns. [Final] marks an error that another attempt would not cure.
//
// # Getting workers
//
// [Master.NewPool] makes a [Pool] from a [Profile]. [Pool.Resize] sets how many workers it wants, [Pool.Stop] ends one,
// and [Pool.Wait] waits until they have all finished. Pools of different shapes can come and go ([Pool.Close]).
//
// # Placing them
//
// [Pool.Prefer] gives a pool its tasks with their hosts, and [Pool.AddTasks] and [Pool.FinishTasks] keep them current.
// The profile chooses the strategy and the locality deadline, and limits the nodes by partition, selector and
// tolerations. Package placement has the strategies, and the means to hand tasks to the workers that you get.
//
// # Talking to them
//
// Serve any protocol on [Master.Listener]. Workers connect with [yarn.Session.DialMaster].
//
// # Following what happens
//
// [Master.Events] delivers starts, exits with their [Cause], and warnings that a worker is about to be taken away.
// [Master.Status] is a snapshot with each pool's reason for waiting, and [StatusPage] serves it behind the
// application's tracking URL.
//
// # Surviving faults
//
// A ResourceManager restart or failover needs nothing from you. With [yarn.Application.KeepContainers], a restarted
// master gets its workers back by creating pools of the same names. Failed workers are replaced within
// [Profile.MaxFailures], and hosts on which they keep failing are left alone for a time.
//
// # Testing
//
// Package yarntest runs a master and its workers as Go functions on virtual time, and causes faults by name.
package allocator
