package yarn

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// The names that YARN gives its two built-in resource types.
const (
	memoryName = "memory-mb"
	coresName  = "vcores"
)

// Resources is the size of a container or a node. A pointer to it is a
// [flag.Value] that takes NAME=AMOUNT and may be repeated.
type Resources struct {
	MemoryMB int64 `json:"memoryMB"` // mebibytes
	VCores   int   `json:"vcores"`
	// Custom holds the amounts of other resource types, such as "yarn.io/gpu".
	Custom map[string]int64 `json:"custom,omitempty"`
	// Units is for the rare Custom amount that counts fractions: "m" makes 500
	// mean 500 thousandths. Without an entry, an amount counts whole units.
	Units map[string]string `json:"units,omitempty"`
}

// unitSize returns how many whole units one of YARN's units stands for.
func unitSize(unit string) (*big.Rat, bool) {
	power := func(base int64, n int) *big.Rat {
		return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(base), big.NewInt(int64(n)), nil))
	}
	if n := slices.Index([]string{"", "k", "M", "G", "T", "P"}, unit); n >= 0 {
		return power(1000, n), true
	}
	if n := slices.Index([]string{"Ki", "Mi", "Gi", "Ti", "Pi"}, unit); n >= 0 {
		return power(1024, n+1), true
	}
	if isFraction(unit) {
		return new(big.Rat).Inv(power(1000, strings.Index(fractions, unit)+1)), true
	}
	return big.NewRat(1, 1), false
}

const fractions = "munp"

func isFraction(unit string) bool { return len(unit) == 1 && strings.Contains(fractions, unit) }

// ParseResources reads a comma list of NAME=AMOUNT, such as
// "memory-mb=4Gi,vcores=2,yarn.io/gpu=1". See [Resources.Set].
func ParseResources(text string) (Resources, error) {
	var r Resources
	if err := r.Set(text); err != nil {
		return Resources{}, err
	}
	return r, nil
}

// Set adds a comma list of NAME=AMOUNT to r. An amount is a whole number with
// one of YARN's units, whose case matters: p, n, u and m are fractions, k, M,
// G, T and P powers of 1000, and Ki, Mi, Gi, Ti and Pi powers of 1024. Memory
// (memory-mb or memory) is in mebibytes if it has no unit, and must come to a
// whole number of them.
//
// A resource that r already has is an error, which leaves r as it was.
func (r *Resources) Set(text string) error {
	next := Resources{r.MemoryMB, r.VCores, maps.Clone(r.Custom), maps.Clone(r.Units)}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if err := next.setOne(item); err != nil {
			return fmt.Errorf("resource %q: %w", item, err)
		}
	}
	*r = next
	return nil
}

var resourceItem = regexp.MustCompile(`^([^\s=]+)\s*=\s*([0-9]{1,19})\s*([A-Za-z]*)$`)

func (r *Resources) setOne(item string) error {
	m := resourceItem.FindStringSubmatch(item)
	if m == nil {
		return fmt.Errorf("want NAME=AMOUNT with a whole amount, such as %s=2Gi or yarn.io/gpu=1", memoryName)
	}
	name, unit := m[1], m[3]
	size, ok := unitSize(unit)
	if !ok {
		return fmt.Errorf("unknown unit %q; YARN has p, n, u, m (fractions), k, M, G, T, P and Ki, Mi, Gi, Ti, Pi", unit)
	}
	memory := name == memoryName || name == "memory"
	fraction := isFraction(unit) && !memory && name != coresName
	amount, _ := new(big.Rat).SetString(m[2] + ".0") // the point keeps a leading zero from meaning octal
	if !fraction {
		amount.Mul(amount, size)
	}
	if memory && unit != "" {
		amount.Quo(amount, big.NewRat(1<<20, 1))
	}
	n := amount.Num().Int64()
	_, repeated := r.Custom[name]
	switch {
	case !amount.IsInt() && memory:
		return errors.New("that is not a whole number of mebibytes; use the unit Mi or Gi")
	case !amount.IsInt():
		return errors.New("that is not a whole number of cores")
	case !amount.Num().IsInt64(), name == coresName && n > math.MaxInt32:
		return errors.New("the amount is too large")
	case repeated, memory && r.MemoryMB != 0, name == coresName && r.VCores != 0:
		return fmt.Errorf("%s is already set; give it once", name)
	case memory:
		r.MemoryMB = n
	case name == coresName:
		r.VCores = int(n)
	default:
		r.setCustom(name, n, unit)
	}
	return nil
}

// setCustom records an amount, and its unit if that is a fraction.
func (r *Resources) setCustom(name string, amount int64, unit string) {
	if r.Custom == nil {
		r.Custom = map[string]int64{}
	}
	r.Custom[name] = amount
	if isFraction(unit) {
		if r.Units == nil {
			r.Units = map[string]string{}
		}
		r.Units[name] = unit
	}
}

// String returns r in the form that [ParseResources] reads.
func (r Resources) String() string {
	text := fmt.Sprintf("%s=%d,%s=%d", memoryName, r.MemoryMB, coresName, r.VCores)
	for _, name := range slices.Sorted(maps.Keys(r.Custom)) {
		text += fmt.Sprintf(",%s=%d%s", name, r.Custom[name], r.Units[name])
	}
	return text
}

// Validate reports what no cluster would grant as written: a negative amount,
// an unknown unit, or memory or cores under Custom, where YARN ignores them.
func (r Resources) Validate() error {
	if r.MemoryMB < 0 || r.VCores < 0 || r.VCores > math.MaxInt32 {
		return fmt.Errorf("resources %s: memory or cores are out of range", r)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Custom)) {
		switch unit := r.Units[name]; {
		case name == memoryName || name == "memory" || name == coresName:
			return fmt.Errorf("resource %q is not a custom one; use the MemoryMB and VCores fields", name)
		case r.Custom[name] < 0:
			return fmt.Errorf("resource %q: the amount %d is negative", name, r.Custom[name])
		case unit != "" && !isFraction(unit):
			return fmt.Errorf("resource %q: Units takes m, u, n or p, not %q; give a larger amount in whole units", name, unit)
		}
	}
	return nil
}

// holds returns how many containers of the given size fit in r, or
// [math.MaxInt] for a size of nothing.
func (r Resources) holds(size Resources) int {
	count := int64(math.MaxInt)
	limit := func(have, each int64) {
		if each > 0 {
			count = min(count, max(have, 0)/each)
		}
	}
	limit(r.MemoryMB, size.MemoryMB)
	limit(int64(r.VCores), int64(size.VCores))
	for name, each := range size.Custom {
		limit(convert(r.Custom[name], r.Units[name], size.Units[name]), each)
	}
	return int(count)
}

// convert changes an amount's unit, rounding down and stopping at the largest int64.
func convert(amount int64, from, to string) int64 {
	if from == to {
		return amount
	}
	fromSize, _ := unitSize(from)
	toSize, _ := unitSize(to)
	exact := big.NewRat(amount, 1)
	exact.Quo(exact.Mul(exact, fromSize), toSize)
	if whole := new(big.Int).Quo(exact.Num(), exact.Denom()); whole.IsInt64() {
		return whole.Int64()
	}
	return math.MaxInt64
}
