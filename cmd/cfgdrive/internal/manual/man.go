package manual

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// Man returns the man page, in roff. closing is roff for the sections after the commands.
func Man(app *cli.App, closing string) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH %s 1 \"\" \"%s %s\" \"User Commands\"\n.nh\n.ad l\n", strings.ToUpper(app.Name), app.Name, app.Version)
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n", app.Name, roff(app.Usage))
	fmt.Fprintf(&page, ".SH SYNOPSIS\n.B %[1]s\n.I COMMAND\n[\\fIARGUMENT\\fR...] [\\fIFLAG\\fR...]\n.br\n.B %[1]s\n\\-\\-help | \\-\\-version\n", app.Name)
	page.WriteString(".SH COMMANDS\n")
	for _, c := range flatten(app)[1:] {
		fmt.Fprintf(&page, ".SS %s\n", roff(strings.TrimSpace(c.name()+" "+c.ArgsUsage)))
		if c.Usage != "" {
			page.WriteString(roff(strings.ToUpper(c.Usage[:1])+c.Usage[1:]) + ".\n")
		}
		if c.Description != "" {
			page.WriteString(".PP\n.nf\n" + roff(strings.TrimSpace(c.Description)) + "\n.fi\n")
		}
		for _, o := range c.options {
			fmt.Fprintf(&page, ".TP\n\\fB%s\\fR", roff(strings.Join(o.names, ", ")))
			if o.placeholder != "" {
				fmt.Fprintf(&page, " \\fI%s\\fR", roff(o.placeholder))
			}
			page.WriteString("\n" + roff(o.usage) + "\n")
		}
	}
	return page.String() + closing
}

// roff keeps text from being read as requests or escapes.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, `"`, `\(dq`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "\n.", "\n\\&.").Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}
