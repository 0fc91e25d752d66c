package heat

import (
	"cmp"
	"crypto"
	_ "crypto/md5" // For digest.
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/python/pyyaml"
)

// A replacer is str_replace. If strict, every param must be used. If filled, none may be empty.
type replacer struct{ strict, filled bool }

func (r replacer) call(s *stack, args *node) (*node, error) {
	template := args.Get("template")
	params := args.Get("params")
	if template == nil || params == nil || template.Kind != pyyaml.String || params.Kind != pyyaml.Map {
		return nil, errors.New("it takes a template, which is text, and params, which is a map")
	}
	// The longest keys go first. The text is cut into pieces, of which those at odd
	// indexes are values that were put in, and are not searched again.
	pairs := slices.SortedFunc(slices.Values(params.Pairs), func(a, b pyyaml.Pair) int {
		return cmp.Or(utf8.RuneCountInString(b.Key.Text)-utf8.RuneCountInString(a.Key.Text),
			cmp.Compare(a.Key.Text, b.Key.Text))
	})
	pieces, size := []string{template.Text}, len(template.Text)
	for _, pair := range pairs {
		key, value := pair.Key.Text, pair.Value.StrOrEmpty()
		switch {
		case pair.Key.Kind != pyyaml.String || key == "":
			return nil, errors.New("the keys of params must be text that is not empty")
		case !pair.Value.IsScalar() && s.version < liberty:
			return nil, fmt.Errorf("the param %s is %s, which needs heat_template_version %s", key, pair.Value.Kind, liberty)
		case r.filled && (value == "" || !pair.Value.IsScalar() && !pair.Value.Truth()):
			return nil, fmt.Errorf("the param %s is empty", key)
		case !pair.Value.IsScalar():
			value = pythonJSON(pair.Value)
		}
		next := make([]string, 0, len(pieces))
		for i, piece := range pieces {
			for i%2 == 0 && size <= maxValue {
				before, after, found := strings.Cut(piece, key)
				if !found {
					break
				}
				next = append(next, before, value)
				piece = after
				size += len(value)
			}
			next = append(next, piece)
		}
		if size > maxValue {
			return nil, errTooLarge
		}
		if r.strict && len(next) == len(pieces) {
			return nil, fmt.Errorf("the param %s is not in the template", key)
		}
		pieces = next
	}
	return pyyaml.NewString(strings.Join(pieces, "")), nil
}

func listJoin(s *stack, args *node) (*node, error) {
	if len(args.Items) < 2 || args.Items[0].Kind != pyyaml.String || len(args.Items) > 2 && s.version < liberty {
		return nil, fmt.Errorf("it takes [delimiter, list], and from heat_template_version %s further lists", liberty)
	}
	var texts []string
	for _, list := range args.Items[1:] {
		if list.Kind != pyyaml.List && list.Truth() {
			return nil, fmt.Errorf("it joins lists, not %s", list.Kind)
		}
		for _, item := range list.Items {
			switch {
			case item.IsNull() || item.Kind == pyyaml.String:
				texts = append(texts, item.StrOrEmpty())
			case !item.IsScalar() && s.version >= liberty:
				texts = append(texts, pythonJSON(item))
			default:
				return nil, fmt.Errorf("items to join must be text, not %s; str_replace takes numbers", item.Kind)
			}
		}
	}
	if len(texts)*len(args.Items[0].Text) > maxValue {
		return nil, errTooLarge
	}
	return pyyaml.NewString(strings.Join(texts, args.Items[0].Text)), nil
}

func strSplit(_ *stack, args *node) (*node, error) {
	if len(args.Items) >= 2 && args.Items[1].IsNull() {
		return args.Items[1], nil
	}
	if len(args.Items) < 2 || args.Items[0].Text == "" || args.Items[1].Kind != pyyaml.String {
		return nil, errors.New("it takes [delimiter, text] or [delimiter, text, index]")
	}
	parts := pyyaml.NewStrings(strings.Split(args.Items[1].Text, args.Items[0].Text)...)
	if len(args.Items) == 2 {
		return parts, nil
	}
	if part := itemAt(parts.Items, args.Items[2]); part != nil {
		return part, nil
	}
	return nil, fmt.Errorf("the index must be between 0 and %d", len(parts.Items)-1)
}

func digest(_ *stack, args *node) (*node, error) {
	if len(args.Items) != 2 || args.Items[1].Kind != pyyaml.String {
		return nil, errors.New("it takes [algorithm, text]")
	}
	algorithm, known := map[string]crypto.Hash{
		"md5": crypto.MD5, "sha1": crypto.SHA1, "sha224": crypto.SHA224, "sha256": crypto.SHA256, "sha384": crypto.SHA384,
		"sha512": crypto.SHA512,
	}[strings.ToLower(args.Items[0].Text)]
	if !known {
		return nil, errors.New("the algorithms are md5, sha1, sha224, sha256, sha384 and sha512")
	}
	var latin1 []byte
	for _, r := range args.Items[1].Text {
		latin1 = append(latin1, byte(r))
		if r > 0xff {
			return nil, errors.New("the text must fit Latin-1")
		}
	}
	hash := algorithm.New()
	hash.Write(latin1)
	return pyyaml.NewString(hex.EncodeToString(hash.Sum(nil))), nil
}

func makeURL(s *stack, args *node) (*node, error) {
	if !checkKeys(args, "make_url", "scheme username password host port path query fragment", &s.problems) {
		return s.unknown(""), nil
	}
	// quote is Python's, which keeps only letters, digits, _.-~ and what it is told is safe.
	quote := func(key, safe string) string {
		return strings.NewReplacer("+", "%20", url.QueryEscape(safe), safe).Replace(url.QueryEscape(args.Get(key).StrOrEmpty()))
	}
	after := func(mark, text string) string {
		if text == "" {
			return ""
		}
		return mark + text
	}
	place := strings.TrimSuffix(strings.TrimPrefix(quote("host", ":"), "%5B"), "%5D")
	if strings.Contains(place, ":") {
		place = "[" + place + "]"
	}
	if user := quote("username", "~") + after(":", quote("password", "~")); user != "" {
		place = user + "@" + place
	}
	if port := args.Get("port"); port != nil && (math.IsNaN(floatOf(port)) || floatOf(port) < 1 || floatOf(port) > 65535) {
		return nil, errors.New("the port must be between 1 and 65535")
	}
	place += after(":", args.Get("port").StrOrEmpty())
	scheme := args.Get("scheme").StrOrEmpty()
	text := quote("path", "/")
	if place != "" || slices.Contains([]string{"http", "https", "file", "ftp"}, scheme) {
		if !strings.HasPrefix(text, "/") {
			text = after("/", text)
		}
		text = "//" + place + text
	}
	if scheme != "" {
		text = scheme + ":" + text
	}
	var query []string
	for _, pair := range args.Get("query").Entries() {
		query = append(query, strings.ReplaceAll(url.QueryEscape(pair.Key.Str())+"="+url.QueryEscape(pair.Value.Str()),
			"%2F", "/"))
	}
	return pyyaml.NewString(text + after("?", strings.Join(query, "&")) + after("#", quote("fragment", "/"))), nil
}
