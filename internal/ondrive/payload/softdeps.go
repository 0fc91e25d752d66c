package payload

// SoftDependencies reads a kernel module's "pre: a b post: c". Like modprobe, it passes over names before the first label.
func SoftDependencies(words []string) (before, after []string) {
	list := new([]string)
	for _, word := range words {
		switch word {
		case "pre:":
			list = &before
		case "post:":
			list = &after
		default:
			*list = append(*list, word)
		}
	}
	return before, after
}
