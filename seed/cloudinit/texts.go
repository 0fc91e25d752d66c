package cloudinit

import "cfgdrive/internal/diag"

// Text is one decoded part of the user-data.
type Text struct {
	Body []byte
	At   func(offset int) diag.Pos // the place of a byte of Body
}

// Texts lists the parts of the user-data, for checks that know a particular script.
func (s *Seed) Texts() (texts []Text) {
	for _, file := range s.UserData {
		for _, p := range file.parts {
			texts = append(texts, Text{p.body, p.at})
		}
	}
	return texts
}
