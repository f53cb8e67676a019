package allocator_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

const scaleNodes, scaleWorkers = 2000, 10_000

// scale is a master that holds 10,000 workers on 2,000 nodes, and reads its events.
type scale struct {
	*yarntest.Cluster
	am   *allocator.Master
	pool *allocator.Pool
}

func startScale(t testing.TB) scale {
	// Node reports at their default pace would take most of the run, nearly all of it in the fake.
	opts := allocator.Options{Logger: slog.New(slog.DiscardHandler), NodeRefresh: 5 * time.Minute}
	ready := make(chan scale)
	master := func(ctx context.Context, am *allocator.Master) error {
		pool, err := am.NewPool(allocator.Profile{Name: "workers", Launch: running("workers"), Restart: allocator.RestartAlways})
		if err != nil {
			return err
		}
		pool.Resize(scaleWorkers)
		started := 0
		for e := range am.Events() {
			if _, ok := e.(allocator.Started); ok {
				if started++; started == scaleWorkers {
					ready <- scale{am: am, pool: pool}
				}
			}
		}
		return ctx.Err()
	}
	cluster := yarntest.New(t, yarntest.Options{
		Nodes: yarntest.Nodes(scaleNodes, 50), History: -1, HA: true,
		Main: func(ctx context.Context, p *yarntest.Process) int {
			if p.Master {
				_ = allocator.Run(ctx, opts, master)
				return 1
			}
			return work(ctx, p)
		},
	})
	_, err := cluster.Client().Submit(t.Context(), yarn.Application{Master: yarn.Process{Command: []string{"master"}}})
	require.NoError(t, err)
	s := <-ready
	s.Cluster = cluster
	return s
}

var churnDays = flag.Int("days", 7, "how long BenchmarkChurn runs, in virtual time")

// BenchmarkChurn holds the workers for a week of virtual time. Every ten minutes 50 of them end, every hour a node is
// lost and another stalls its launches, and every day all launches stall for a while and the ResourceManager fails over.
// It reports the master's live heap after the first day and the last, and the longest gap between heartbeats.
func BenchmarkChurn(b *testing.B) {
	// synctest takes only a *testing.T, so the benchmark runs it as a test of its own.
	var heaps []float64
	var process float64
	var gap time.Duration
	week := func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := startScale(t)
			pace := s.watchPace()
			random := rand.New(rand.NewPCG(1, 1))
			for range *churnDays {
				gap = max(gap, s.churnDay(t, random, pace))
				require.Equal(t, scaleWorkers, s.pool.Status().Running)
				master, all := liveHeapMB()
				heaps, process = append(heaps, master), max(process, all)
			}
		})
	}
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 16 << 10
	require.True(b, testing.RunTests(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "week", F: week}}))
	b.Logf("the master's heap by day: %.1f MB", heaps)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(heaps[0], "first-day-MB")
	b.ReportMetric(heaps[len(heaps)-1], "last-day-MB")
	b.ReportMetric(process, "with-cluster-MB")
	b.ReportMetric(gap.Seconds(), "longest-gap-s")
}

// churnDay returns the longest gap between heartbeats, the failover aside.
func (s scale) churnDay(t *testing.T, random *rand.Rand, pace func() time.Duration) time.Duration {
	require.NoError(t, s.FailOver(10*time.Second))
	pass(5 * time.Minute)
	pace()
	master := s.am.Session().Container()
	masterHost := ""
	for _, c := range s.Containers() {
		if c.ID == master {
			masterHost = c.Host
		}
	}
	for hour := range 24 {
		workers := s.Workers()
		lost, stalled := workers[random.IntN(len(workers))].Host, fmt.Sprint("node", 1+random.IntN(scaleNodes))
		if lost != masterHost {
			require.NoError(t, s.LoseNode(lost))
		}
		resume, err := s.StallLaunches(stalled)
		require.NoError(t, err)
		for step := range 6 {
			for range 50 {
				_ = s.KillContainer(workers[random.IntN(len(workers))].ID, []int{0, 1, -102}[random.IntN(3)]) // it may have ended
			}
			if hour == 0 && step == 0 {
				resumeAll, _ := s.StallLaunches("")
				time.AfterFunc(2*time.Minute, resumeAll)
			}
			pass(10 * time.Minute)
		}
		resume()
		_ = s.RestoreNode(lost) // unless it was spared
	}
	pass(5 * time.Minute)
	return pace()
}

// watchPace returns a function that gives the longest gap between heartbeats since it was last called.
func (s scale) watchPace() func() time.Duration {
	var mu sync.Mutex
	last, longest := time.Now(), time.Duration(0)
	s.Intercept(func(_ context.Context, call *yarntest.Call) (proto.Message, error) {
		if call.Method == "allocate" {
			mu.Lock()
			last, longest = time.Now(), max(longest, time.Since(last))
			mu.Unlock()
		}
		return call.Serve()
	})
	return func() time.Duration {
		mu.Lock()
		defer mu.Unlock()
		gap := max(longest, time.Since(last))
		longest = 0
		return gap
	}
}

// liveHeapMB returns the heap that the library allocated outside the fake cluster, by the sampled profile, and the
// whole process's.
func liveHeapMB() (master, all float64) {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	n, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, 2*n)
	n, _ = runtime.MemProfile(records, false)
	for _, r := range records[:n] {
		if r.InUseObjects() > 0 && !inCluster(r.Stack()) {
			size := float64(r.InUseBytes()) / float64(r.InUseObjects())
			master += float64(r.InUseBytes()) / (1 - math.Exp(-size/float64(runtime.MemProfileRate)))
		}
	}
	return master / 1e6, float64(stats.HeapAlloc) / 1e6
}

// inCluster goes by the innermost frame that is the allocator's or the fake's. With neither, the master answers for it.
func inCluster(stack []uintptr) bool {
	frames := runtime.CallersFrames(stack)
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.Contains(frame.Function, "/spindle/allocator.") {
			return false
		}
		if strings.Contains(frame.Function, "/yarntest.") || strings.Contains(frame.Function, "/rpc.(*Server)") {
			return true
		}
	}
	return false
}

// BenchmarkStatusPage serves the status of 10,000 containers on 2,000 hosts.
func BenchmarkStatusPage(b *testing.B) {
	page := allocator.StatusPage(startScale(b).am)
	for name, path := range map[string]string{"html": "/", "json": "/status.json"} {
		b.Run(name, func(b *testing.B) {
			var response *httptest.ResponseRecorder
			for b.Loop() {
				response = httptest.NewRecorder()
				page.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
			}
			assert.Equal(b, http.StatusOK, response.Code)
			b.ReportMetric(float64(response.Body.Len())/1e3, "kB")
		})
	}
}
