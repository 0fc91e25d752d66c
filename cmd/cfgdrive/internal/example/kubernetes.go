package example

import (
	"crypto/rand"
	"fmt"
	"strings"

	"cfgdrive/internal/firstboot/pki"
)

// clusterSecrets makes what all the drives of one cluster share: two CAs, a signing key and a token.
func clusterSecrets(all files) error {
	token := strings.ToLower(rand.Text()[:6] + "." + rand.Text()[:16])
	accountKey, err := pki.NewKey()
	if err != nil {
		return err
	}
	all["bin/"] = file{}
	all["secrets/join.env"] = file{fmt.Appendf(nil, "KUBE_JOIN_TOKEN=%s\n", token), true}
	all["secrets/service-account.key"] = file{accountKey, true}
	// etcd admits every certificate that its CA has signed, so kubelets get theirs from another CA.
	for _, name := range []string{"cluster-ca", "etcd-ca"} {
		key, err := pki.NewKey()
		if err != nil {
			return err
		}
		cert, err := pki.NewAuthority(name, pki.AuthorityDays, key)
		if err != nil {
			return err
		}
		all["secrets/"+name+".crt"] = file{cert, true}
		all["secrets/"+name+".key"] = file{key, true}
	}
	return nil
}
