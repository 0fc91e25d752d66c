package pyyaml

import "strings"

// scalar reads a plain or quoted scalar that ends on its line.
func (r *commonReader) scalar(inFlow bool) *Node {
	switch c := r.peek(0); c {
	case '\'', '"':
		return r.quoted(c)
	case '?', ':', ',', '[', ']', '{', '}', '#', '&', '*', '!', '|', '>', '%', '@', '`', '\n':
		return r.giveUp()
	}
	if r.sees('-') {
		return r.giveUp()
	}
	node := r.newNode(String)
	rest := r.text[r.at:]
	end := 0
	for ; end < len(rest); end++ {
		c := rest[end]
		if c == '\n' || c == ':' && (end+1 == len(rest) || rest[end+1] <= ' ') || c == '#' && rest[end-1] == ' ' ||
			inFlow && strings.IndexByte(",?[]{}", c) >= 0 {
			break
		}
	}
	node.Text = strings.TrimRight(rest[:end], " ")
	node.Plain = true
	node.Kind = KindOf(node.Text)
	r.at += end
	if r.failed || node.Text == "=" || node.Text == "<<" || inFlow && strings.HasSuffix(node.Text, ":") ||
		checkScalar(node) != nil {
		return r.giveUp()
	}
	return node
}

func (r *commonReader) quoted(quote byte) *Node {
	node := r.newNode(String)
	line := r.restOfLine()
	var unescaped []byte
	start := 1
	for i := 1; i+1 <= len(line); i++ {
		switch next := r.peek(i + 1); {
		case quote == '"' && line[i] == '\\':
			at := strings.IndexByte(`\"nt`, next)
			if at < 0 {
				return r.giveUp()
			}
			unescaped = append(append(unescaped, line[start:i]...), "\\\"\n\t"[at])
		case line[i] != quote:
			continue
		case quote == '\'' && next == quote:
			unescaped = append(unescaped, line[start:i+1]...)
		default:
			node.Text = string(unescaped) + line[start:i]
			r.at += i + 1
			return node
		}
		i++
		start = i + 1
	}
	return r.giveUp()
}

// blockText reads a | or > scalar inside a map or list indented by outer.
func (r *commonReader) blockText(outer int) *Node {
	node := r.newNode(String)
	folded := r.peek(0) == '>'
	chomp := r.peek(1)
	r.at++
	if chomp == '-' || chomp == '+' {
		r.at++
	}
	if r.failed || !r.endsLine() {
		return r.giveUp()
	}
	r.passLine()
	first := r.restOfLine()
	indent := len(first) - len(strings.TrimLeft(first, " "))
	if indent <= max(outer, 0) || indent == len(first) {
		return r.giveUp()
	}
	var text []byte
	breaks, foldable := 0, false
	for ; r.at < len(r.text); r.passLine() {
		line := r.restOfLine()
		margin := min(indent, len(line))
		if line[:margin] != first[:margin] {
			break
		}
		r.line++
		if len(line) > indent {
			flush := folded && line[indent] != ' '
			if foldable && flush {
				breaks--
				if breaks == 0 {
					text = append(text, ' ')
				}
			}
			text = append(append(text, strings.Repeat("\n", breaks)...), line[indent:]...)
			breaks = 0
			foldable = flush
		}
		if r.at+len(line) < len(r.text) {
			breaks++
		}
	}
	if chomp == '-' {
		breaks = 0
	} else if chomp != '+' {
		breaks = min(breaks, 1)
	}
	node.Text = string(text) + strings.Repeat("\n", breaks)
	r.nextLine()
	return node
}
