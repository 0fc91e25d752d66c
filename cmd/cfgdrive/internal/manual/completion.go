package manual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/ondrive/envfile"
)

// Completion returns the completion script for bash, zsh or fish.
func Completion(app *cli.App, shell string) (script string, known bool) {
	switch shell {
	case "bash":
		return bash(app.Name, flatten(app)), true
	case "zsh":
		return zsh(app.Name, flatten(app)), true
	case "fish":
		return fish(app.Name, flatten(app)), true
	}
	return "", false
}

// bash offers commands and flags; for all else, -o default completes file names.
func bash(program string, commands []command) string {
	var cases strings.Builder
	for _, c := range slices.Backward(commands) { // The longest match comes first.
		var names, flags []string
		for _, child := range c.children {
			names = append(names, child.Name)
		}
		for _, o := range c.options {
			flags = append(flags, o.names...)
		}
		fmt.Fprintf(&cases, "\t%s*) depth=%d commands='%s' flags='%s' ;;\n", envfile.Quote(c.typed()),
			len(c.path), strings.Join(names, " "), strings.Join(append(flags, "--help"), " "))
	}
	return fmt.Sprintf(`_%[1]s() {
	local word=${COMP_WORDS[COMP_CWORD]} depth commands flags candidate
	case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in
%[2]s	esac
	[[ $COMP_CWORD == "$depth" ]] || commands=
	[[ $word != -* ]] || commands=$flags
	COMPREPLY=()
	for candidate in $commands; do
		[[ $candidate != "$word"* ]] || COMPREPLY+=("$candidate")
	done
}
complete -o default -F _%[1]s %[1]s
`, program, &cases)
}

func zsh(program string, commands []command) string {
	var script strings.Builder
	fmt.Fprintf(&script, "#compdef %s\n", program)
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	for _, c := range commands {
		function := "_" + strings.Join(c.path, "_")
		fmt.Fprintf(&script, "\n%s() {\n\tlocal context state state_descr line\n\t_arguments '--help[show help]'", function)
		for _, o := range c.options {
			for _, name := range o.names {
				spec := "*" + name + "[" + escape(o.usage) + "]"
				if o.placeholder != "" {
					spec = "*" + name + "=[" + escape(o.usage) + "]:" + escape(o.placeholder) + ":_files"
				}
				script.WriteString(" \\\n\t\t" + envfile.Quote(spec))
			}
		}
		if len(c.children) == 0 {
			script.WriteString(" \\\n\t\t'*:file:_files'\n}\n")
			continue
		}
		script.WriteString(" \\\n\t\t'1:command:->command' '*::argument:->argument'\n\tlocal -a names=(\n")
		for _, child := range c.children {
			script.WriteString("\t\t" + envfile.Quote(child.Name+":"+child.Usage) + "\n")
		}
		fmt.Fprintf(&script, "\t)\n\tcase $state in\n\tcommand) _describe command names ;;\n"+
			"\targument) (( $+functions[%[1]s_$words[1]] )) && %[1]s_$words[1] ;;\n\tesac\n}\n", function)
	}
	// The file works both from fpath and when sourced.
	fmt.Fprintf(&script, "\nif [[ $funcstack[1] == _%[1]s ]]; then _%[1]s \"$@\"; else compdef _%[1]s %[1]s; fi\n", program)
	return script.String()
}

func fish(program string, commands []command) string {
	var script strings.Builder
	// string match takes the pattern of the words before the cursor.
	fmt.Fprintf(&script, "function __%s_after\n\tstring match -q -- \"$argv\" (string join ' ' -- (commandline -opc)[2..] '')\nend\n", program)
	quote := func(text string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'" }
	for _, c := range commands {
		words := c.typed()
		for _, child := range c.children {
			fmt.Fprintf(&script, "complete -c %[1]s -n '__%[1]s_after \"%s\"' -f -a %s -d %s\n", program, words, child.Name, quote(child.Usage))
		}
		if len(c.children) == 0 {
			words += "*"
		}
		for _, o := range c.options {
			fmt.Fprintf(&script, "complete -c %[1]s -n '__%[1]s_after \"%s\"'", program, words)
			for _, name := range o.names {
				if long, ok := strings.CutPrefix(name, "--"); ok {
					script.WriteString(" -l " + long)
				} else {
					script.WriteString(" -s " + name[1:])
				}
			}
			if o.placeholder != "" {
				script.WriteString(" -r")
			}
			script.WriteString(" -d " + quote(o.usage) + "\n")
		}
	}
	return script.String()
}
