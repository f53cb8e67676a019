package placement_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/placement"
)

func tolerations(t *testing.T, text string) placement.Tolerations {
	t.Helper()
	var ts placement.Tolerations
	require.NoError(t, ts.Set(text))
	return ts
}

func seconds(n int64) *int64 { return &n }

func TestTolerationsMatchAsInKubernetes(t *testing.T) {
	taint := placement.Taint{Key: "spot", Value: "true", Effect: placement.NoSchedule}
	for text, want := range map[string]bool{
		"spot=true:NoSchedule": true, "spot=true": true, "spot:NoSchedule": true, "spot": true, "*:NoSchedule": true, "*": true,
		"spot=false": false, "spot=": false, "Spot": false, "gpu": false, "spot:NoExecute": false, "*:PreferNoSchedule": false,
	} {
		require.Equal(t, want, tolerations(t, text)[0].Tolerates(taint), text)
	}
	require.True(t, placement.Toleration{Key: "spot", Value: "true"}.Tolerates(taint), "the operator is Equal by default")
	require.False(t, placement.Toleration{Key: "spot", Operator: "Like", Value: "true"}.Tolerates(taint))
}

func TestTolerationTextIsReadAsPeopleTypeIt(t *testing.T) {
	want := placement.Tolerations{
		{Key: "spot", Operator: placement.Equal, Value: "true", Effect: placement.NoExecute, Seconds: seconds(300)},
		{Key: "example.com/gpu", Operator: placement.Exists},
	}
	require.Equal(t, want, tolerations(t, " spot = true : noexecute : 300 , example.com/gpu,\r\n"))
	require.Equal(t, "spot=true:NoExecute:300,example.com/gpu", want.String())
}

func TestBadTolerationTextNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"spot=true:NoShedule":     `unknown effect "NoShedule"`,
		"spot:NoSchedule:30":      "seconds need the effect NoExecute",
		"spot:NoExecute:5m":       `whole number, not "5m"`,
		"=true":                   "write KEY[=VALUE]",
		":NoSchedule":             "write KEY[=VALUE]",
		"*=true":                  "write KEY[=VALUE]",
		"a:NoExecute:1:2":         "write KEY[=VALUE]",
		"spot==true":              `the value "=true" must not contain`,
		"ok,spot true:NoSchedule": `the key "spot true" must not contain`,
	} {
		var ts placement.Tolerations
		require.ErrorContains(t, ts.Set(text), want)
		require.Empty(t, ts)
	}
}

func FuzzTolerationTextRoundTrips(f *testing.F) {
	for _, seed := range []string{"*", "a=", "a=b:NoExecute:-1", "a::", "*:noschedule"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := placement.ParseToleration(text)
		if err != nil {
			require.ErrorContains(t, err, "toleration ")
			return
		}
		again, err := placement.ParseToleration(first.String())
		require.NoError(t, err)
		require.Equal(t, first, again)
	})
}

func TestTolerationsComeFromPropertiesInIndexOrder(t *testing.T) {
	properties := map[string]string{
		"worker.10.operator": "exists",
		"worker.2.key":       "spot", "worker.2.value": " true ", "worker.2.effect": "NoExecute", "worker.2.seconds": "60",
		"master.0.key": "gpu", "workers": "8",
	}
	for _, prefix := range []string{"worker", "worker."} {
		got, err := placement.TolerationsFromProperties(properties, prefix)
		require.NoError(t, err)
		require.Equal(t, "spot=true:NoExecute:60,*", got.String())
	}
}

func TestBadTolerationPropertiesAreNamed(t *testing.T) {
	for want, properties := range map[string]map[string]string{
		`property p.0.efect: unknown field "efect"`:            {"p.0.key": "a", "p.0.efect": "NoSchedule"},
		`property p.key: "key" is not an index`:                {"p.key": "a"},
		`property p.01.key: "01" is not an index`:              {"p.01.key": "a"},
		"properties p.1.*: the key is empty":                   {"p.1.value": "a"},
		`properties p.0.*: unknown operator "In"`:              {"p.0.key": "a", "p.0.operator": "In"},
		"properties p.0.*: the operator Exists takes no value": {"p.0.key": "a", "p.0.operator": "Exists", "p.0.value": "b"},
	} {
		_, err := placement.TolerationsFromProperties(properties, "p")
		require.ErrorContains(t, err, want)
	}
}

func TestTaintsComeFromAttributes(t *testing.T) {
	taints, err := placement.TaintsFromAttributes(map[string]string{
		"taint-NoSchedule-spot": "true", "nm.yarn.io/taint-noexecute-bad-disk": "", "os": "linux",
		"taint-NoShedule-gpu": "x", "taint-NoSchedule": "",
	})
	require.Equal(t, []placement.Taint{
		{Key: "bad-disk", Effect: placement.NoExecute}, {Key: "spot", Value: "true", Effect: placement.NoSchedule},
	}, taints)
	require.ErrorContains(t, err, `"taint-NoShedule-gpu" is not of the form`)
	require.ErrorContains(t, err, "has no key")
}

func TestJudgeAppliesEachEffect(t *testing.T) {
	prefer := placement.Taint{Key: "slow", Effect: placement.PreferNoSchedule}
	spot := placement.Taint{Key: "spot", Value: "true", Effect: placement.NoSchedule}
	disk, heat := placement.Taint{Key: "disk", Effect: placement.NoExecute}, placement.Taint{Key: "heat", Effect: placement.NoExecute}
	const noDisk = "its taint disk:NoExecute is not tolerated"
	for name, c := range map[string]struct {
		tolerate string
		taints   []placement.Taint
		want     placement.Verdict
	}{
		"a toleration never requires": {tolerate: "spot"},
		"all tolerated":               {tolerate: "*", taints: []placement.Taint{prefer, spot, disk}},
		"avoided": {taints: []placement.Taint{prefer},
			want: placement.Verdict{Admission: placement.Avoided, Reason: "its taint slow:PreferNoSchedule is not tolerated"}},
		"the worst counts": {taints: []placement.Taint{prefer, spot},
			want: placement.Verdict{Admission: placement.Barred, Reason: "its taint spot=true:NoSchedule is not tolerated"}},
		"evicted at once": {tolerate: "heat:NoExecute:60", taints: []placement.Taint{heat, disk},
			want: placement.Verdict{Admission: placement.Barred, Reason: noDisk, Evict: true, EvictReason: noDisk}},
		"no seconds at all": {tolerate: "disk:NoExecute:-5", taints: []placement.Taint{disk},
			want: placement.Verdict{Admission: placement.Barred, Reason: noDisk, Evict: true, EvictReason: noDisk}},
		"the shortest of the first matches": {tolerate: "disk:NoExecute:90,heat:NoExecute:60,*:NoExecute:1", taints: []placement.Taint{disk, heat},
			want: placement.Verdict{Evict: true, EvictAfter: time.Minute, EvictReason: "its taint heat:NoExecute is tolerated for only 1m0s"}},
	} {
		require.Equal(t, c.want, placement.Judge(nil, tolerations(t, c.tolerate), nil, c.taints), name)
	}
	endless := []placement.Toleration{{Operator: placement.Exists, Effect: placement.NoExecute, Seconds: seconds(math.MaxInt64)}}
	require.Zero(t, placement.Judge(nil, endless, nil, []placement.Taint{disk}))
}

func TestSelectorRequiresEveryAttributeAndNeverEvicts(t *testing.T) {
	var s placement.Selector
	require.NoError(t, s.Set("os = linux, ssd"))
	require.Equal(t, "os=linux,ssd=", s.String())
	require.Zero(t, placement.Judge(s, nil, map[string]string{"os": "linux", "ssd": "", "zone": "a"}, nil))
	require.Equal(t, placement.Verdict{Admission: placement.Barred, Reason: "it lacks the attribute ssd="},
		placement.Judge(s, nil, map[string]string{"os": "linux"}, nil))
	require.Equal(t, `its attribute os is "bsd", not "linux"`, placement.Judge(s, nil, map[string]string{"os": "bsd"}, nil).Reason)

	require.ErrorContains(t, s.Set("os=bsd"), "both os=linux and os=bsd")
	require.ErrorContains(t, s.Set("zone!=a"), "write NAME=VALUE")
	require.Equal(t, "os=linux,ssd=", s.String())
}
