package yarn

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/spindle-yarn/spindle/internal/conf"
)

const platformKey = "spindle.cluster.platform"

// program returns the path of the binary to stage for Self, once it is known
// to suit the cluster. One that is dynamically linked passes: go run makes such
// binaries, and whether the nodes have its C library cannot be told from here.
func (a Application) program(config *conf.Config) (string, error) {
	usual := "linux/amd64"
	if runtime.GOOS == "linux" {
		usual = "linux/" + runtime.GOARCH
	}
	configured, err := config.Get(platformKey)
	if err != nil {
		return "", err
	}
	want := cmp.Or(a.Platform, configured, usual)
	goos, goarch, ok := strings.Cut(want, "/")
	if !ok {
		return "", fmt.Errorf("the cluster's platform is given as %q; write GOOS/GOARCH, such as linux/arm64", want)
	}
	path := a.Binary
	if path == "" {
		if path, err = os.Executable(); err != nil {
			return "", fmt.Errorf("find this program: %w; name it in Application.Binary", err)
		}
	}
	got, err := platformOf(path)
	if err != nil {
		return "", err
	}
	if got != want && (got != "linux/386" || want != "linux/amd64") {
		return "", fmt.Errorf("%s is built for %s and cannot run on a %s cluster; build it with CGO_ENABLED=0 GOOS=%s GOARCH=%s and name the result in Application.Binary, or state the cluster's platform in Application.Platform or %s",
			path, got, want, goos, goarch, platformKey)
	}
	return path, nil
}

// platformOf reads an executable's header. Package debug/elf and its kin would
// link a DWARF reader into every master for the sake of these few bytes.
func platformOf(path string) (string, error) {
	if err := checkLocalFile(path); err != nil {
		return "", err
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var header [20]byte
	_, err = io.ReadFull(f, header[:])
	switch {
	case err != nil:
		return "", fmt.Errorf("%s is not a compiled program: %w", path, err)
	case bytes.HasPrefix(header[:], []byte("\x7fELF")):
		return elfPlatform(header), nil
	case bytes.HasPrefix(header[:], []byte("\xcf\xfa\xed\xfe")):
		return "darwin/" + cmp.Or(map[byte]string{7: "amd64", 12: "arm64"}[header[4]], "unknown"), nil
	case bytes.HasPrefix(header[:], []byte("MZ")):
		return "windows", nil
	}
	return "", fmt.Errorf("%s is not a compiled program; stage a script with Application.Files, and run it with Process.Command", path)
}

func elfPlatform(header [20]byte) string {
	const bigEndian = 2
	machine := binary.LittleEndian.Uint16(header[18:])
	machines := map[uint16]string{3: "386", 21: "ppc64le", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64", 258: "loong64"}
	if header[5] == bigEndian {
		machine = binary.BigEndian.Uint16(header[18:])
		machines = map[uint16]string{21: "ppc64", 22: "s390x"}
	}
	systems := map[byte]string{0: "linux", 2: "netbsd", 3: "linux", 9: "freebsd", 12: "openbsd"}
	return cmp.Or(systems[header[7]], "unknown") + "/" + cmp.Or(machines[machine], "unknown")
}
