package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// compile reads a pattern as grep does: a basic regular expression with the GNU extensions, or several on separate
// lines. What Go's engine lacks is refused, but for the two differences that the usage names.
func compile(pattern string) (*regexp.Regexp, error) {
	var alternatives []string
	for line := range strings.SplitSeq(pattern, "\n") {
		translated, err := translate(line)
		if err != nil {
			return nil, fmt.Errorf("pattern %q: %w", pattern, err)
		}
		alternatives = append(alternatives, translated)
	}
	re, err := regexp.Compile(strings.Join(alternatives, "|"))
	if err != nil {
		return nil, fmt.Errorf("pattern %q: %w", pattern, err)
	}
	return re, nil
}

var (
	// A token is a bracket expression, an interval, an escape or one character.
	patternToken  = regexp.MustCompile(`(?s)\[\^?\]?(?:\[:[a-z]+:\]|[^\]])*\]|\\\{(?:[0-9]+|[0-9]*,[0-9]*)\\\}|\\?.`)
	bracketToken  = regexp.MustCompile(`(?s)\[:[a-z]+:\]|.`)
	asciiWordChar = regexp.MustCompile(`^\w$`)
	wordChar      = regexp.MustCompile(`^[` + word + `]$`)
	bareClass     = regexp.MustCompile(`^\[\^?:[a-z]+:\]$`)
	// Go takes an interval for plain text if a number in it is padded.
	padding = regexp.MustCompile(`\b0+([0-9])`)
)

func translate(pattern string) (string, error) {
	tokens := patternToken.FindAllString(pattern, -1)
	var out []string // one element for each atom, so that a repeated repeat can be grouped
	var groups []int // where the open ones begin in out
	for i, t := range tokens {
		// Where an expression begins, ^ is an anchor and a repeat is an ordinary character.
		first := len(out) == 0 || out[len(out)-1] == "(?:" || out[len(out)-1] == "|"
		last := i == len(tokens)-1 || tokens[i+1] == `\)` || tokens[i+1] == `\|`
		repeat := isRepeat(t)
		switch {
		case repeat && !first && out[len(out)-1] != "^":
			count := strings.Replace(strings.ReplaceAll(t, `\`, ""), "{,", "{0,", 1)
			out[len(out)-1] = "(?:" + out[len(out)-1] + ")" + padding.ReplaceAllString(count, "$1")
		case repeat:
			for _, c := range strings.ReplaceAll(t, `\`, "") {
				out = append(out, regexp.QuoteMeta(string(c)))
			}
		case t == `\(`:
			groups, out = append(groups, len(out)), append(out, "(?:")
		case t == `\)` && len(groups) > 0:
			open := groups[len(groups)-1]
			groups, out = groups[:len(groups)-1], append(out[:open], strings.Join(out[open:], "")+")")
		case t == `\|`:
			out = append(out, "|")
		case t == "." || t == "^" && first || t == "$" && last:
			out = append(out, t)
		// Go's \b knows only ASCII. At either end of the pattern, the character beyond the word can be matched instead.
		case first && len(groups) == 0 && (t == `\<` || t == `\b`) && beginsWord(tokens[i+1:]):
			out = append(out, `(?:^|[^`+word+`])`)
		case last && len(groups) == 0 && (t == `\>` || t == `\b`) && i > 0 && wordChar.MatchString(tokens[i-1]):
			out = append(out, `(?:$|[^`+word+`])`)
		case t == `\<` && i+1 < len(tokens) && asciiWordChar.MatchString(tokens[i+1]), t == `\>` && i > 0 && asciiWordChar.MatchString(tokens[i-1]):
			out = append(out, `\b`)
		default:
			atom, err := translateAtom(t)
			if err != nil {
				return "", err
			}
			out = append(out, atom)
		}
	}
	if len(groups) > 0 {
		return "", errors.New(`\( has no \)`)
	}
	return strings.Join(out, ""), nil
}

func isRepeat(t string) bool {
	return t == "*" || t == `\+` || t == `\?` || strings.HasPrefix(t, `\{`) && len(t) > 2
}

// beginsWord tells whether all that the tokens match begins with a word's character.
func beginsWord(tokens []string) bool {
	return len(tokens) > 0 && wordChar.MatchString(tokens[0]) && (len(tokens) == 1 || tokens[1] == `\+` || !isRepeat(tokens[1]))
}

// The classes cover all of Unicode, as grep's do in a UTF-8 locale. A no-break space is punctuation there.
const (
	word  = `\pL\p{Nd}_`
	blank = `\t \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{205f}\x{3000}`
	space = blank + `\n\v\f\r\p{Zl}\p{Zp}`
	punct = `\pP\pS\pM\p{No}\p{Cf}\p{Co}\x{a0}\x{2007}\x{202f}`
)

var classes = map[string]string{
	"[:alpha:]": `\pL`, "[:alnum:]": `\pL\p{Nd}`, "[:upper:]": `\p{Lu}`, "[:lower:]": `\p{Ll}`,
	"[:blank:]": blank, "[:space:]": space, "[:punct:]": punct, "[:cntrl:]": `\p{Cc}\p{Zl}\p{Zp}`,
	"[:graph:]": `\pL\pN` + punct, "[:print:]": `\pL\pN\p{Zs}` + punct,
}

var escapes = map[string]string{
	`\w`: "[" + word + "]", `\W`: "[^" + word + "]", `\s`: "[" + space + "]", `\S`: "[^" + space + "]",
	`\b`: `\b`, `\B`: `\B`, "\\`": `\A`, `\'`: `\z`,
}

func translateAtom(t string) (string, error) {
	switch {
	case escapes[t] != "":
		return escapes[t], nil
	case t == "[" || t == "[]" || t == "[^]" || t == `\` || t == `\)` || t == `\{`:
		return "", fmt.Errorf("%s is not complete", t)
	case t == `\<` || t == `\>`:
		return "", fmt.Errorf(`%s must be next to a letter or digit; use \b`, t)
	case t[0] == '\\' && '1' <= t[1] && t[1] <= '9':
		return "", errors.New("back-references are not supported")
	case t[0] != '[':
		return regexp.QuoteMeta(strings.TrimPrefix(t, `\`)), nil
	case bareClass.MatchString(t):
		return "", errors.New("a class needs two pairs of brackets, as in [[:space:]]")
	case strings.Contains(t[1:], "[.") || strings.Contains(t[1:], "[="):
		return "", errors.New("collating symbols and equivalence classes are not supported")
	}
	return "[" + bracketToken.ReplaceAllStringFunc(t[1:len(t)-1], func(item string) string {
		if class := classes[item]; class != "" {
			return class
		}
		if item == `\` || item == "[" || item == "]" {
			return `\` + item
		}
		return item
	}) + "]", nil
}
