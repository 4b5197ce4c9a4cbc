package cli

import "example.com/library"

var version string

func Main() { library.Print(version) }
