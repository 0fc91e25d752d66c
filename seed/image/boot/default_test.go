package boot

import "testing"

const debianMenu = `
function load_video { insmod all_video; }
menuentry 'Debian GNU/Linux' --class debian $menuentry_id_option 'gnulinux-simple' {
	if [ x$grub_platform = xxen ]; then insmod xzio; fi
	# linux /commented
	linux	/boot/vmlinuz-new root=UUID=1 ro ${extra}
}
submenu 'Advanced options' $menuentry_id_option 'gnulinux-advanced' {
	menuentry 'Linux new' { linux /boot/vmlinuz-new; }
	menuentry "Linux old" --id old { linuxefi /boot/vmlinuz-old }
}
`

func TestDefaultKernel(t *testing.T) {
	const once = "if [ \"${next_entry}\" ]; then\n set default=\"${next_entry}\"\nelse\n set default=\"1>1\"\nfi"
	for _, test := range []struct{ start, saved, want string }{
		{"", "", "new"},
		{`set default="0"`, "1>1", "new"},
		{"set default=1", "", "new"},
		{"set default=7", "", "new"},
		{once, "", "old"},
		{`set default="Advanced options>Linux old"`, "", "old"},
		{`set default="${saved_entry}"`, "gnulinux-advanced>old", "old"},
		{`set default="${saved_entry}"`, "", "new"},
	} {
		if got := DefaultKernel(test.start+debianMenu, test.saved); got != "/boot/vmlinuz-"+test.want {
			t.Errorf("%q with %q saved: got %q, want the %s one", test.start, test.saved, got, test.want)
		}
	}
}

func FuzzDefaultKernel(f *testing.F) {
	f.Add(debianMenu, "1>1")
	f.Add("} } { set default=-1>", "")
	f.Fuzz(func(_ *testing.T, menu, saved string) { DefaultKernel(menu, saved) })
}
