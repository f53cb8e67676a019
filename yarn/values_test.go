package yarn_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarnpb"
)

func TestContainerIDsKeepTheirEpoch(t *testing.T) {
	seen := map[yarn.ContainerID]bool{}
	for _, text := range []string{
		"container_1700000000000_0007_01_000005",
		"container_e03_1700000000000_0007_01_000005",
		"container_e123_1700000000000_123456_100_1099511627775",
	} {
		id, err := yarn.ParseContainerID(text)
		require.NoError(t, err)
		require.Equal(t, text, id.String())
		require.Equal(t, id, yarn.ContainerIDFromProto(id.Proto()))
		seen[id] = true
	}
	require.Len(t, seen, 3)
}

func TestIDsRoundTripThroughJSON(t *testing.T) {
	const text = `{"App":"application_1700000000000_0007","Attempt":"appattempt_1700000000000_0007_000002","Container":"container_e01_1700000000000_0007_02_000001"}`
	var ids struct {
		App       yarn.ApplicationID
		Attempt   yarn.AttemptID
		Container yarn.ContainerID
	}
	require.NoError(t, json.Unmarshal([]byte(text), &ids))
	require.Equal(t, ids.Attempt, ids.Container.Attempt)
	require.Equal(t, ids.App, ids.Attempt.Application)
	again, err := json.Marshal(ids)
	require.NoError(t, err)
	require.JSONEq(t, text, string(again))
}

func TestMalformedIDsAreRefused(t *testing.T) {
	for _, text := range []string{"", "7", "application_1", "application_1_2_3", "application_-1_2", "application_1_2147483648", "application_1_+2", "job_1_2"} {
		_, err := yarn.ParseApplicationID(text)
		require.ErrorContains(t, err, "such as application_", text)
	}
	for _, text := range []string{"container_e_1_2_3_4", "container_1_2_3", "container_1_2_3_1099511627776", "container_e9999999_1_2_3_4"} {
		_, err := yarn.ParseContainerID(text)
		require.Error(t, err, text)
	}
}

func TestResourcesParseWithYARNsUnits(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "memory-mb=0,vcores=0",
		"memory-mb=0512, vcores = 2,":     "memory-mb=512,vcores=2",
		"memory=2Gi":                      "memory-mb=2048,vcores=0",
		"memory-mb=2048 Ki,vcores=2000m":  "memory-mb=2,vcores=2",
		"a=500m,b=500M,c=1Ki,d=3k":        "memory-mb=0,vcores=0,a=500m,b=500000000,c=1024,d=3000",
		"yarn.io/gpu=2,yarn.io/fpga=1":    "memory-mb=0,vcores=0,yarn.io/fpga=1,yarn.io/gpu=2",
		"big=9223372036854775807,tiny=1p": "memory-mb=0,vcores=0,big=9223372036854775807,tiny=1p",
	} {
		r, err := yarn.ParseResources(text)
		require.NoError(t, err, text)
		require.Equal(t, want, r.String())
		require.NoError(t, r.Validate())
		require.Equal(t, r, yarn.ResourcesFromProto(r.Proto()))
		again, err := yarn.ParseResources(want)
		require.NoError(t, err)
		require.Equal(t, r, again)
	}
}

func TestAmbiguousResourcesAreRefusedAndChangeNothing(t *testing.T) {
	for text, want := range map[string]string{
		"x=1,disk=2g":        `unknown unit "g"`,
		"memory-mb=4096":     "already set",
		"memory=512m":        "Mi or Gi",
		"memory=2G":          "Mi or Gi",
		"vcores=500m":        "whole number of cores",
		"vcores=3G":          "too large",
		"x=1,x=2":            "already set",
		"x=9000000Pi":        "too large",
		"x=-1":               "NAME=AMOUNT",
		"x=1.5":              "whole amount",
		"yarn.io/gpu":        "NAME=AMOUNT",
		"yarn.io/gpu=1 cpu2": "NAME=AMOUNT",
	} {
		r := yarn.Resources{MemoryMB: 2048}
		require.ErrorContains(t, r.Set(text), want, text)
		require.Equal(t, yarn.Resources{MemoryMB: 2048}, r)
	}
	require.ErrorContains(t, yarn.Resources{MemoryMB: 2048, Custom: map[string]int64{"memory-mb": 1}}.Validate(), "MemoryMB")
	require.ErrorContains(t, yarn.Resources{Custom: map[string]int64{"x": -1}}.Validate(), "negative")
}

func TestResourcesFromAReplyAreInWholeUnitsWithoutEmptyTypes(t *testing.T) {
	info := func(name string, amount int64, unit string) *yarnpb.ResourceInformation {
		return &yarnpb.ResourceInformation{Key: &name, Value: &amount, Units: &unit}
	}
	r := yarn.ResourcesFromProto(&yarnpb.Resource{Memory: proto.Int64(512), ResourceValueMap: []*yarnpb.ResourceInformation{
		info("memory-mb", 512, "Mi"), info("yarn.io/gpu", 0, ""), info("disk", 2, "Gi"), info("unlimited", math.MaxInt64, "G"),
	}})
	require.Equal(t, yarn.Resources{MemoryMB: 512, Custom: map[string]int64{"disk": 2 << 30, "unlimited": math.MaxInt64}}, r)
}

func TestHoldsCountsByTheScarcestResource(t *testing.T) {
	node, err := yarn.ParseResources("memory=4Gi,vcores=8,share=2")
	require.NoError(t, err)
	for text, want := range map[string]int{"memory=1500": 2, "memory=1,vcores=2": 4, "share=600m": 3, "gpu=1": 0, "gpu=0": math.MaxInt} {
		size, err := yarn.ParseResources(text)
		require.NoError(t, err)
		require.Equal(t, want, yarn.Holds(node, size), text)
	}
}

func TestErrorsMatchByJavaClass(t *testing.T) {
	err := fmt.Errorf("report: %w", &yarn.Error{Class: "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException", Message: "no such id"})
	require.ErrorIs(t, err, yarn.ErrApplicationNotFound)
	require.False(t, errors.Is(err, yarn.ErrAttemptNotFound))
	require.EqualError(t, err, "report: ApplicationNotFoundException: no such id")
}

func TestProcessesThatCannotStartAreRefused(t *testing.T) {
	crowded := map[string]string{}
	for i := range 11 {
		crowded[fmt.Sprint("V", i)] = strings.Repeat("x", 100_000)
	}
	for want, p := range map[string]yarn.Process{
		"command is empty": {},
		"set one":          {Command: []string{"true"}, Script: "true"},
		"system's limit":   yarn.Self(strings.Repeat("x", 140_000)),
		`"a.b"`:            {Script: "true", Env: map[string]string{"a.b": ""}},
		"reserved":         {Script: "true", Env: map[string]string{"SPINDLE_MANIFEST": ""}},
		"environment is":   {Script: "true", Env: crowded},
	} {
		require.ErrorContains(t, p.Validate(), want)
	}
	require.NoError(t, yarn.Process{Template: &yarnpb.ContainerLaunchContext{Command: []string{"true"}}}.Validate())
}
