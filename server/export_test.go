package server

import "net"

// MoveTo swaps the socket for a listener that works in a synctest bubble.
func (s *Server) MoveTo(listener net.Listener) {
	_ = s.Close()
	s.listener = listener
}
