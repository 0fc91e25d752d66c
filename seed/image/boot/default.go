package boot

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A menuItem is an entry of a GRUB menu, or a submenu.
type menuItem struct {
	names  []string // its title, and the other words before its block, among them its id
	kernel string
	items  []*menuItem
}

// DefaultKernel gives the path, as written, of the kernel that a GRUB menu starts if nobody chooses, or "".
// saved is the saved_entry of GRUB's environment. Conditions are not followed: the last `set default` counts.
func DefaultKernel(menu, saved string) string {
	item, choice := parseMenu(menu)
	if choice == "saved" || strings.Contains(choice, "saved_entry") {
		choice = saved
	}
	for step := range strings.SplitSeq(choice, ">") {
		item = item.pick(step)
	}
	for item.kernel == "" && len(item.items) > 0 {
		item = item.items[0]
	}
	return item.kernel
}

// pick takes an item by its number, title or id. As GRUB does, it falls back on the first.
func (m *menuItem) pick(name string) *menuItem {
	if len(m.items) == 0 {
		return m
	}
	i, err := strconv.Atoi(name)
	if err != nil {
		i = slices.IndexFunc(m.items, func(item *menuItem) bool { return slices.Contains(item.names, name) })
	}
	if i < 0 || i >= len(m.items) {
		i = 0
	}
	return m.items[i]
}

func parseMenu(text string) (top *menuItem, choice string) {
	top = &menuItem{}
	open := []*menuItem{top}
	var command []string
	for _, token := range grubToken().FindAllString(text+"\n", -1) {
		switch {
		case token[0] == '#' || token == "\\\n":
			continue
		case len(command) == 0 && slices.Contains([]string{"if", "then", "else", "elif", "do"}, token):
			continue
		case !strings.Contains(";\n{}", token):
			command = append(command, strings.NewReplacer(`"`, "", "'", "").Replace(token))
			continue
		}
		inner := open[len(open)-1]
		switch {
		case token == "{":
			block := &menuItem{names: command} // A function's is in no menu.
			if len(command) > 1 && (command[0] == "menuentry" || command[0] == "submenu") {
				inner.items = append(inner.items, block)
			}
			open = append(open, block)
		case len(command) > 1 && isLinuxCommand(command[0]):
			inner.kernel = cmp.Or(inner.kernel, command[1])
		case len(command) == 2 && command[0] == "set" && strings.HasPrefix(command[1], "default="):
			choice = strings.TrimPrefix(command[1], "default=")
		}
		if token == "}" && len(open) > 1 {
			open = open[:len(open)-1]
		}
		command = nil
	}
	return top, choice
}
