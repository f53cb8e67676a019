package yarn_test

import (
	"context"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
	"github.com/spindle-yarn/spindle/yarnpb"
)

func TestWatchTellsEachChangeOnceAndRemovesTheFolder(t *testing.T) {
	onCluster(t, yarntest.Options{}, func(t *testing.T, r rig) {
		app, master := r.unmanaged(t, yarn.Application{Files: oneFile(t)})
		go func() {
			time.Sleep(time.Minute)
			_, err := master.allocate(t.Context(), &yarnpb.AllocateRequest{Progress: proto.Float32(0.5)})
			assert.NoError(t, err)
			time.Sleep(time.Minute)
			assert.NoError(t, master.finish(t.Context(), yarnpb.FinalApplicationStatus_APP_SUCCEEDED, ""))
		}()
		var lines []string
		report, err := app.Watch(t.Context(), func(r yarn.Report) { lines = append(lines, r.String()) })
		require.NoError(t, err)
		require.Equal(t, yarn.FinalSucceeded, report.FinalStatus)
		id := app.ID().String()
		require.Equal(t, []string{id + " RUNNING 0%", id + " RUNNING 50%", id + " SUCCEEDED"}, lines)
		r.requireNothingLeft(t)
	})
}

func TestAcceptedApplicationSaysWhatItWaitsForAndOutlivesAnImpatientWait(t *testing.T) {
	onCluster(t, yarntest.Options{}, func(t *testing.T, r rig) {
		r.WithholdHeadroom()
		app := r.submit(t, yarn.Application{Files: oneFile(t)})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var lines []string
		report, err := app.Watch(ctx, func(r yarn.Report) { lines = append(lines, r.String()) })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, yarn.StateAccepted, report.State)
		require.Len(t, lines, 1)
		require.Contains(t, lines[0], "ACCEPTED: Application is")
		require.DirExists(t, localPath(app.Folder()))
		require.NoError(t, app.Discard())
		r.requireNothingLeft(t)
	})
}

func TestFinishingAsFailedIsAnErrorWithTheDiagnostics(t *testing.T) {
	onCluster(t, yarntest.Options{}, func(t *testing.T, r rig) {
		app, master := r.unmanaged(t, yarn.Application{})
		require.NoError(t, master.finish(t.Context(), yarnpb.FinalApplicationStatus_APP_FAILED, "input is corrupt"))
		_, err := app.Wait(t.Context())
		var failed *yarn.FailedError
		require.ErrorAs(t, err, &failed)
		require.Equal(t, yarn.StateFinished, failed.Report.State)
		require.EqualError(t, err, app.ID().String()+" FAILED: input is corrupt")
	})
}

func TestOnlyDiscardRemovesAKeptFolderWhoeverHoldsTheHandle(t *testing.T) {
	onCluster(t, yarntest.Options{}, func(t *testing.T, r rig) {
		plain := r.submit(t, yarn.Application{Files: oneFile(t)})
		kept := r.submit(t, yarn.Application{KeepFolder: true})
		var attached *yarn.App
		for _, app := range []*yarn.App{plain, kept} {
			var err error
			attached, err = r.client.Attach(t.Context(), app.ID())
			require.NoError(t, err)
			require.NoError(t, attached.Kill(t.Context()))
		}
		require.NoDirExists(t, localPath(plain.Folder()))
		_, err := kept.Wait(t.Context())
		require.ErrorContains(t, err, "KILLED")
		require.DirExists(t, localPath(kept.Folder()))
		require.NoError(t, attached.Discard())
		r.requireNothingLeft(t)
	})
}

func TestTagsSelectByAnyOrAllAndAKillNeedsAll(t *testing.T) {
	onCluster(t, yarntest.Options{Queues: []string{"batch"}}, func(t *testing.T, r rig) {
		both := r.submit(t, yarn.Application{Tags: []string{"nightly", "team-search"}}).ID()
		one := r.submit(t, yarn.Application{Tags: []string{"nightly"}, Queue: "batch"}).ID()
		none := r.submit(t, yarn.Application{}).ID()
		list := func(f yarn.Filter) (ids []yarn.ApplicationID) {
			reports, err := r.client.List(t.Context(), f)
			require.NoError(t, err)
			for _, report := range reports {
				ids = append(ids, report.ID)
			}
			return ids
		}
		tags := []string{"Nightly", "team-search"}
		require.Equal(t, []yarn.ApplicationID{both, one}, list(yarn.Filter{AnyTags: tags}))
		require.Equal(t, []yarn.ApplicationID{both}, list(yarn.Filter{AllTags: tags}))
		require.Equal(t, []yarn.ApplicationID{one}, list(yarn.Filter{Queues: []string{"batch"}}))
		_, err := r.client.List(t.Context(), yarn.Filter{States: []yarn.State{"SLEEPING"}})
		require.ErrorContains(t, err, "not an application state")
		_, err = r.client.List(t.Context(), yarn.Filter{AllTags: []string{" "}})
		require.ErrorContains(t, err, "blank")

		_, err = r.client.KillTagged(t.Context(), " , ")
		require.ErrorContains(t, err, "every application")
		killed, err := r.client.KillTagged(t.Context(), tags...)
		require.NoError(t, err)
		require.Equal(t, []yarn.ApplicationID{both}, killed)
		require.Equal(t, []yarn.ApplicationID{one, none}, list(yarn.Filter{States: []yarn.State{yarn.StateAccepted}}))
	})
}

func TestLogsAreReadWholeOrByTheirTailWhateverTheyHold(t *testing.T) {
	const text = "LogContents:\nEnd of LogType:stdout\nlast"
	main := func(ctx context.Context, p *yarntest.Process) int {
		_, _ = io.WriteString(p.Stdout, text)
		<-ctx.Done()
		return 0
	}
	onCluster(t, yarntest.Options{Main: main}, func(t *testing.T, r rig) {
		app := r.submit(t, yarn.Application{})
		time.Sleep(10 * time.Second)
		containers, err := app.Containers(t.Context())
		require.NoError(t, err)
		require.Len(t, containers, 1)
		for tail, want := range map[int64]string{0: text, 4: "last", 1 << 20: text} {
			log, err := r.client.Log(t.Context(), containers[0], "stdout", tail)
			require.NoError(t, err)
			got, err := io.ReadAll(log)
			require.NoError(t, err)
			require.NoError(t, log.Close())
			require.Equal(t, want, string(got))
		}
		_, err = r.client.Log(t.Context(), containers[0], "absent", 0)
		require.ErrorIs(t, err, fs.ErrNotExist)
		_, err = r.client.Log(t.Context(), containers[0], "../stdout", 0)
		require.ErrorContains(t, err, "plain file name")
	})
}

func TestAggregatedLogsFollowTheSitesLayout(t *testing.T) {
	onCluster(t, yarntest.Options{}, func(t *testing.T, r rig) {
		app := r.submit(t, yarn.Application{})
		_, err := app.AggregatedLogs(t.Context())
		require.ErrorContains(t, err, "yarn.log-aggregation-enable")

		r.Intercept(func(_ context.Context, call *yarntest.Call) (proto.Message, error) {
			reply, err := call.Serve()
			if report, ok := reply.(*yarnpb.GetApplicationReportResponse); ok {
				report.ApplicationReport.LogAggregationStatus = yarnpb.LogAggregationStatus_LOG_SUCCEEDED.Enum()
			}
			return reply, err
		})
		site := map[string]string{"fs.defaultFS": "hdfs://warehouse", "yarn.log-aggregation.file-formats": "IFile, TFile"}
		attached, err := yarn.NewClient(newSession(t, r.Cluster, site), nil).Attach(t.Context(), app.ID())
		require.NoError(t, err)
		folder, err := attached.AggregatedLogs(t.Context())
		require.NoError(t, err)
		require.Equal(t, "hdfs://warehouse/tmp/logs/etl/bucket-logs-ifile/0001/"+app.ID().String(), folder)
	})
}

func TestTrackingURLNamesTheResourceManagerThatCallsItselfLocalhost(t *testing.T) {
	onCluster(t, yarntest.Options{HA: true}, func(t *testing.T, r rig) {
		app := r.submit(t, yarn.Application{})
		require.NoError(t, r.FailOver(time.Second))
		for reported, want := range map[string]string{
			"http://localhost:8088/proxy/x/":         "http://rm2:8088/proxy/x/",
			"http://localhost:9046/proxy/x/":         "http://localhost:9046/proxy/x/",
			"http://proxy.example.test:8088/proxy/x": "http://proxy.example.test:8088/proxy/x",
			"N/A":                                    "",
		} {
			r.Intercept(func(context.Context, *yarntest.Call) (proto.Message, error) {
				return &yarnpb.GetApplicationReportResponse{ApplicationReport: &yarnpb.ApplicationReport{TrackingUrl: &reported}}, nil
			})
			report, err := app.Report(t.Context())
			require.NoError(t, err)
			require.Equal(t, want, report.TrackingURL)
		}
	})
}

func TestFolderOfAForgottenApplicationIsRemoved(t *testing.T) {
	onCluster(t, yarntest.Options{}, func(t *testing.T, r rig) {
		app := r.submit(t, yarn.Application{Files: oneFile(t)})
		r.Intercept(func(context.Context, *yarntest.Call) (proto.Message, error) { return nil, yarn.ErrApplicationNotFound })
		_, err := app.Wait(t.Context())
		require.ErrorIs(t, err, yarn.ErrApplicationNotFound)
		require.NoDirExists(t, localPath(app.Folder()))
	})
}

func TestWhatTheClusterLowersIsLogged(t *testing.T) {
	onCluster(t, yarntest.Options{Settings: map[string]string{"yarn.resourcemanager.am.max-attempts": "2"}}, func(t *testing.T, r rig) {
		var log strings.Builder
		s, err := yarn.NewSession(r.Context(t.Context()), yarn.SessionOptions{Config: r.Config(), Logger: slog.New(slog.NewTextHandler(&log, nil))})
		require.NoError(t, err)
		defer s.Close()
		r.client = yarn.NewClient(s, nil)
		allowed, huge := 10, 99
		r.submit(t, yarn.Application{Priority: &allowed, Attempts: 2})
		require.Empty(t, log.String())
		r.submit(t, yarn.Application{Priority: &huge, Attempts: 3})
		require.Contains(t, log.String(), "asked=99 priority=10")
		require.Contains(t, log.String(), "asked=3 attempts=2")
	})
}
