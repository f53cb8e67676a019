package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/examples/internal/sitetest"
)

func TestMain(m *testing.M) { sitetest.Main(m, main) }

func TestGPUStageFollowsCPUStageOnTheGPUNode(t *testing.T) {
	result := sitetest.Run(t, "-gpu-workers", "3")
	require.Zero(t, result.Code, result.Stderr)
	assert.Regexp(t, `^(prepare on \S+ with \S+vcores=2\n){4}(train on gpu1\.localhost with \S+yarn\.io/gpu=1\n){3}$`, result.Stdout)
}
