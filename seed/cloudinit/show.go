package cloudinit

import "unicode/utf8"

// PartText is the content of the part that Parts lists at index i, or "" if that is not text.
func (u *UserData) PartText(i int, showSecrets bool) string {
	switch p := u.parts[i]; {
	case !utf8.Valid(p.body):
		return ""
	case showSecrets:
		return string(p.body)
	default:
		return p.redacted()
	}
}

// AsUserData gives the parts of all of v's texts, for showing.
func (v *VendorData) AsUserData() *UserData { return &UserData{parts: v.parts()} }
