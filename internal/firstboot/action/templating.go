package action

// templatingKinds are the steps that configure and start daemons.
func templatingKinds() []Kind {
	return []Kind{
		{Name: "template", New: fresh[Template]},
		{Name: "patch", New: fresh[Patch]},
		{Name: "ca", New: fresh[CA]},
		{Name: "certificate", New: fresh[Certificate]},
		{Name: "kubeconfig", New: fresh[Kubeconfig]},
		{Name: "daemon", New: fresh[Daemon]},
	}
}
