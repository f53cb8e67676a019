package shell

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// launch runs a command as a NodeManager does, with the variable VALUE set,
// and returns the container's stdout and stderr files.
func launch(t *testing.T, command, value string) (stdout, stderr string) {
	t.Helper()
	logs := filepath.Join(t.TempDir(), "log folder")
	require.NoError(t, os.Mkdir(logs, 0o700))
	edit := func(text string) string {
		for _, pair := range [][2]string{{"<LOG_DIR>", logs}, {"<CPS>", ":"}, {"<ADD_OPENS>", "--add-opens"}, {"{{", "$"}, {"}}", ""}} {
			text = strings.ReplaceAll(text, pair[0], pair[1])
		}
		return text
	}
	script := filepath.Join(logs, "launch_container.sh")
	text := "set -o pipefail -e\nexport VALUE=\"" + edit(value) + "\"\nexec /bin/bash -c \"" + edit(command) + "\"\n"
	require.NoError(t, os.WriteFile(script, []byte(text), 0o600))
	prelaunch, err := exec.CommandContext(t.Context(), "/bin/bash", script).CombinedOutput()
	require.NoError(t, err, "%s", prelaunch)
	require.Empty(t, prelaunch)
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(logs, name))
		require.NoError(t, err)
		return string(data)
	}
	return read("stdout"), read("stderr")
}

func awkward() []string {
	return []string{
		"two words", "it's", `say "hi"`, "cost$5", "", "\n", "line\n\nbreaks\n", `trailing\`, "\\\n", `\\`, "`id`", "$(id)", "${HOME}",
		`{"a":{"b":1}}`, "{{HOME}}", "{{{", "}}}", "<LOG_DIR>", "<CPS>", "<ADD_OPENS>", "*", "~", "!!", "#", ";", "&", "a,{b,c}", "é", "\x01\x7f", "-n",
	}
}

func TestArgumentsAndValuesArriveIntact(t *testing.T) {
	texts := awkward()
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		pick := func() string { return awkward()[random.IntN(len(awkward()))] }
		texts = append(texts, pick()+pick()+pick())
	}
	want := strings.Join(texts, "\x00") + "\x00"
	command, err := Command(append([]string{"printf", `%s\0`}, texts...))
	require.NoError(t, err)
	stdout, _ := launch(t, command, "")
	require.Equal(t, want, stdout)

	for _, text := range append(awkward(), strings.Join(texts, "")) {
		value, err := Env("VALUE", text)
		require.NoError(t, err)
		command, err := Command([]string{"printenv", "VALUE"})
		require.NoError(t, err)
		stdout, _ := launch(t, command, value)
		require.Equal(t, text+"\n", stdout)
	}
}

func TestScriptIsExpandedByBashAlone(t *testing.T) {
	command, err := Script("x=2; echo \"${VALUE}-$((x+1))\" '{{x}}'\necho oops >&2 # a comment")
	require.NoError(t, err)
	stdout, stderr := launch(t, command, "v")
	require.Equal(t, "v-3 {{x}}\n", stdout)
	require.Equal(t, "oops\n", stderr)
}

func TestTheLargestAllowedTextStillStarts(t *testing.T) {
	text := strings.Repeat("<", MaxLen-len("VALUE="))
	value, err := Env("VALUE", text)
	require.NoError(t, err)
	script := "printenv VALUE #"
	command, err := Script(script + strings.Repeat("$", MaxLen-logDirRoom-len(script)))
	require.NoError(t, err)
	stdout, _ := launch(t, command, value)
	require.Len(t, stdout, len(text)+1)
}

func TestWhatCannotStartIsRefused(t *testing.T) {
	fails := func(_ string, err error) error { return err }
	long := strings.Repeat("x", 140_000)
	require.ErrorContains(t, fails(Command(nil)), "empty")
	require.ErrorContains(t, fails(Command([]string{"", "x"})), "empty")
	require.ErrorContains(t, fails(Script(" \n")), "empty")
	require.ErrorContains(t, fails(Command([]string{"echo", long})), "system's limit")
	require.ErrorContains(t, fails(Command([]string{"echo", long[:70_000], long[:70_000]})), "system's limit")
	require.ErrorContains(t, fails(Command([]string{"echo", "a\x00"})), "NUL")
	require.ErrorContains(t, fails(Env("A", long)), "system's limit")
	require.ErrorContains(t, fails(Env("A", "\x00")), "NUL")
	require.ErrorContains(t, fails(Command([]string{"echo", "caf\xe9"})), "not UTF-8")
	require.ErrorContains(t, fails(Env("A", "caf\xe9")), "not UTF-8")
	for _, name := range []string{"a.b", "", "1a", "A=B", "A;id", "A\n"} {
		require.ErrorContains(t, fails(Env(name, "x")), "use only letters")
	}
}
