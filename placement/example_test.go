package placement_test

import (
	"flag"
	"fmt"
	"log"

	"github.com/spindle-yarn/spindle/placement"
)

// Hosts a and b have the same block, so only one of them is asked. No task needs the third container nearby.
func ExampleReplicaAware() {
	state := placement.State{
		Need:       3,
		Hosts:      []placement.Host{{Name: "a", Tasks: 1}, {Name: "b", Tasks: 1}, {Name: "c", Tasks: 1}},
		Tasks:      []placement.Task{{ID: 1, Hosts: []string{"a", "b"}}, {ID: 2, Hosts: []string{"c"}}},
		TotalTasks: 2,
	}
	plan, err := placement.ReplicaAware{}.Plan(state)
	if err != nil {
		log.Fatal(err)
	}
	for _, ask := range placement.Reconcile(state, plan).Add {
		fmt.Println(ask.Count, ask.Hosts)
	}
	// Output:
	// 2 map[a:1 c:1]
	// 1 map[]
}

// Ten any-host requests are pending when the target rises to eleven and the plan wants three on one host.
func ExampleReconcile() {
	state := placement.State{
		Need:    11,
		Hosts:   []placement.Host{{Name: "a", Tasks: 3}},
		Pending: []placement.Ask{{Count: 10}},
	}
	plan := placement.Plan{Asks: []placement.Ask{{Count: 3, Hosts: map[string]int{"a": 3}}}}
	changes := placement.Reconcile(state, plan)
	for _, c := range changes.Cancel {
		fmt.Printf("cancel %d %s: %s\n", c.Count, c.Class, c.Reason)
	}
	for _, ask := range changes.Add {
		fmt.Println("add", ask.Count, ask.Hosts)
	}
	// Output:
	// cancel 2 any-host: a located request takes its place
	// add 3 map[a:3]
}

func ExampleQueue() {
	queue := placement.NewQueue([]placement.Task{{ID: 1, Hosts: []string{"a", "b"}}, {ID: 2, Hosts: []string{"a"}}})
	queue.Join("a", 1)
	queue.Join("b", 1)
	for _, host := range []string{"a", "b"} {
		if task, local, ok := queue.Next(host); ok {
			fmt.Println(host, "runs task", task.ID, "locally:", local)
		}
	}
	// Output:
	// a runs task 2 locally: true
	// b runs task 1 locally: true
}

func ExampleJudge() {
	var tolerations placement.Tolerations
	flags := flag.NewFlagSet("job", flag.ContinueOnError)
	flags.Var(&tolerations, "tolerate", "a taint to tolerate; may repeat")
	if err := flags.Parse([]string{"-tolerate", "spot=true:NoSchedule"}); err != nil {
		log.Fatal(err)
	}

	attributes := map[string]string{"taint-NoSchedule-spot": "true", "taint-PreferNoSchedule-slow": ""}
	taints, err := placement.TaintsFromAttributes(attributes)
	if err != nil {
		log.Fatal(err)
	}
	verdict := placement.Judge(nil, tolerations, attributes, taints)
	fmt.Printf("%v: %s\n", verdict.Admission, verdict.Reason)
	// Output: avoided: its taint slow:PreferNoSchedule is not tolerated
}
