package main

import "github.com/tidyscale/tidyscale/internal/cli"

func main() { cli.Main() }
