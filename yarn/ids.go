package yarn

import (
	"fmt"
	"strconv"
	"strings"
)

// ApplicationID names an application, as in application_1700000000000_0007.
type ApplicationID struct {
	ClusterTimestamp int64 // when the ResourceManager that issued the id started, in Unix milliseconds
	Sequence         int32
}

// AttemptID names one run of an application's master, as in
// appattempt_1700000000000_0007_000001.
type AttemptID struct {
	Application ApplicationID
	Sequence    int32 // 1 for the first attempt
}

// ContainerID names a container, as in container_e03_1700000000000_0007_01_000005.
type ContainerID struct {
	Attempt AttemptID
	// Sequence has a counter in its low 40 bits. The bits above count the
	// ResourceManager's restarts, each of which starts the counter again.
	Sequence int64
}

const counterBits = 40

// String returns the id as YARN prints it.
func (id ApplicationID) String() string {
	return fmt.Sprintf("application_%d_%04d", id.ClusterTimestamp, id.Sequence)
}

// String returns the id as YARN prints it.
func (id AttemptID) String() string {
	return fmt.Sprintf("appattempt_%d_%04d_%06d", id.Application.ClusterTimestamp, id.Application.Sequence, id.Sequence)
}

// String returns the id as YARN prints it.
func (id ContainerID) String() string {
	var epoch string
	if e := id.Sequence >> counterBits; e > 0 {
		epoch = fmt.Sprintf("e%02d_", e)
	}
	app := id.Attempt.Application
	return fmt.Sprintf("container_%s%d_%04d_%02d_%06d", epoch, app.ClusterTimestamp, app.Sequence, id.Attempt.Sequence, id.Sequence&(1<<counterBits-1))
}

// ParseApplicationID reads an id as YARN prints it.
func ParseApplicationID(text string) (ApplicationID, error) {
	n, ok := idNumbers(text, "application_", 63, 31)
	if !ok {
		return ApplicationID{}, fmt.Errorf("%q is not an application id such as application_1700000000000_0007", text)
	}
	return ApplicationID{n[0], int32(n[1])}, nil
}

// ParseAttemptID reads an id as YARN prints it.
func ParseAttemptID(text string) (AttemptID, error) {
	n, ok := idNumbers(text, "appattempt_", 63, 31, 31)
	if !ok {
		return AttemptID{}, fmt.Errorf("%q is not an attempt id such as appattempt_1700000000000_0007_000001", text)
	}
	return AttemptID{ApplicationID{n[0], int32(n[1])}, int32(n[2])}, nil
}

// ParseContainerID reads an id as YARN prints it, with or without an epoch.
func ParseContainerID(text string) (ContainerID, error) {
	n, ok := idNumbers(text, "container_e", 63-counterBits, 63, 31, 31, counterBits)
	if !ok {
		n, ok = idNumbers(text, "container_", 63, 31, 31, counterBits)
		n = append([]int64{0}, n...)
	}
	if !ok {
		return ContainerID{}, fmt.Errorf("%q is not a container id such as container_1700000000000_0007_01_000005", text)
	}
	return ContainerID{AttemptID{ApplicationID{n[1], int32(n[2])}, int32(n[3])}, n[0]<<counterBits | n[4]}, nil
}

// idNumbers reads the numbers that follow prefix, each of at most the given bits.
func idNumbers(text, prefix string, bits ...int) ([]int64, bool) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), prefix)
	fields := strings.SplitN(rest, "_", len(bits))
	if !ok || len(fields) != len(bits) {
		return nil, false
	}
	numbers := make([]int64, len(bits))
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, bits[i])
		if err != nil {
			return nil, false
		}
		numbers[i] = int64(n)
	}
	return numbers, true
}

// MarshalText implements [encoding.TextMarshaler].
func (id ApplicationID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText implements [encoding.TextMarshaler].
func (id AttemptID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText implements [encoding.TextMarshaler].
func (id ContainerID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ApplicationID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseApplicationID(string(text))
	return err
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *AttemptID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseAttemptID(string(text))
	return err
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ContainerID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseContainerID(string(text))
	return err
}
