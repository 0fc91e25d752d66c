package main

import release "cfgdrive/internal/version"

func version() string { return release.String() }
