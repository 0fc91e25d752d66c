package guest

import _ "embed"

// Routes starts the boothook that adds the routes which a guest without net-tools loses.
//
//go:embed routes.sh
var Routes string
