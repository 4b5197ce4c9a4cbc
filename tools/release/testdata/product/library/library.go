package library

func Print(text string) { println(text) }
